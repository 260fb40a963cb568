package bml

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// NoPathError returns an error that says, for each rail, why it does not get frames to the
// peer. trouble is the reason to give for the paths that are up. If the peer has never been
// heard, the error also lists the transports that this rank has left out, and why.
func (r *Route) NoPathError(trouble error) error {
	var reasons []string
	for _, s := range r.m.PathStates(r.rank) {
		switch {
		case s.Reason != nil:
			reasons = append(reasons, s.Rail+": "+s.Reason.Error())
		case s.Role != MemoryOnly:
			reasons = append(reasons, fmt.Sprint(s.Rail, ": ", trouble))
		case len(r.paths) == 0:
			reasons = append(reasons, s.Rail+": it offers only remote memory, and no frames")
		}
	}
	if !slices.ContainsFunc(r.paths, func(p *Path) bool { return p.evidence.EverHeard() }) {
		reasons = append(reasons, r.m.leftOut()...)
	}
	if len(reasons) == 0 {
		reasons = append(reasons, "this rank has no transport")
	}
	return fmt.Errorf("no path to rank %d (node %s): %s", r.rank, r.m.Node(r.rank), strings.Join(reasons, "; "))
}

// leftOut describes each transport that has no rail: first those that could not be opened,
// and then those that were never tried.
func (m *Manager) leftOut() (each []string) {
	const form = "%s was left out: %v"
	for _, t := range m.transports {
		if t.err != nil {
			each = append(each, fmt.Sprintf(form, t.name, t.err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.cfg.LeftOut)) {
		if !slices.ContainsFunc(m.transports, func(t *transport) bool { return t.name == name }) {
			each = append(each, fmt.Sprintf(form, name, m.cfg.LeftOut[name]))
		}
	}
	return each
}
