package rails

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
)

// Transports describes the transports, in the order of the configuration.
func (m *Manager) Transports() []bml.TransportState {
	states := make([]bml.TransportState, len(m.transports))
	for i, t := range m.transports {
		states[i] = bml.TransportState{Name: t.name, Summary: t.summary, Err: t.err}
		for _, r := range t.rails {
			info := r.info
			info.Notes = slices.Clone(info.Notes)
			states[i].Rails = append(states[i].Rails, bml.RailState{Name: r.name, Info: info, Failed: r.failed, Refused: r.refused.Load()})
		}
	}
	return states
}

// Dump returns the lines of each module's Dump, after the name of its rail.
func (m *Manager) Dump() (lines []string) {
	for _, r := range m.rails {
		for _, line := range r.module.Dump() {
			lines = append(lines, r.name+": "+line)
		}
	}
	return lines
}

// Paths describes what each rail does for a rank. It opens nothing.
func (m *Manager) Paths(rank int) []bml.PathState {
	route := m.routes[rank]
	if route == nil {
		route = m.plan(rank)
	}
	all := slices.Concat(route.paths, route.memory)
	var states []bml.PathState
	for _, r := range m.rails {
		i := slices.IndexFunc(all, func(p *Path) bool { return p.rail == r })
		if i < 0 {
			states = append(states, bml.PathState{Rail: r.name, Reason: r.whyNot(rank)})
			continue
		}
		p := all[i]
		states = append(states, bml.PathState{Rail: r.name, Role: p.role(), Reason: p.down, FramesSent: p.frames, BytesSent: p.bytes})
	}
	return states
}

func (p *Path) role() bml.Role {
	switch {
	case p.down != nil:
		return bml.Down
	case p.rail.info.MaxPayload == 0:
		return bml.MemoryOnly
	case slices.Contains(p.route.active, p):
		return bml.Active
	}
	return bml.Standby
}
