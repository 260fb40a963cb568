// Package contract holds the cases that try a transport's modules directly,
// with no stack above them.
package contract

import (
	"slices"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// A Case checks one sentence of package btl's documentation.
type Case struct {
	// Name never changes.
	Name string
	// Cites is the sentence, word for word.
	Cites string

	needs needs
	run   func(*rig)
}

// Cases returns every case, in the order in which they run.
func Cases() []Case {
	return slices.Concat(openCases(), peerCases(), frameCases(), wakeCases(), promiseCases(), failureCases(), memoryCases(), closeCases())
}

// needs is the set of things without which a case proves nothing.
type needs uint8

const (
	frames needs = 1 << iota
	memory
	peers
	polled
	eventDriven
	// opening marks the case that fails, where others skip, if the transport
	// does not open.
	opening
)

func (n needs) lacking(rail Rail) string {
	switch {
	case n&opening != 0:
	case rail.Span == Nobody:
		return "the rail reaches no rank"
	case n&frames != 0 && rail.Info.MaxPayload == 0:
		return "the rail carries no frames"
	case n&memory != 0 && !rail.Memory:
		return "the rail has no remote memory"
	case n&peers != 0 && rail.Span == OwnRank:
		return "the rail reaches only its own rank"
	case n&polled != 0 && !rail.Info.Polled:
		return "the rail is event-driven"
	case n&eventDriven != 0 && rail.Info.Polled:
		return "the rail is polled"
	}
	return ""
}

// Run runs the case on each rail of the transport. It is skipped if it is
// skipped on all of them.
func (c Case) Run(t *check.T, s Subject) {
	rails, err := Survey(t, s)
	switch {
	case err != nil && c.needs&opening != 0:
		t.Fatalf("%v", err)
	case err != nil:
		t.Skipf("%v", err)
	case c.needs&opening != 0 && !slices.ContainsFunc(rails, func(r Rail) bool { return r.Span != Nobody }):
		t.Fatalf("no rail reaches any rank: not its own, nor another on this node or elsewhere")
	}
	proved := false
	for i, rail := range rails {
		skipped := t.Scope(func() {
			if why := c.needs.lacking(rail); why != "" {
				t.Skipf("%s", why)
			}
			c.run(newRig(t, s, i, rail))
		})
		if t.Failed() {
			if len(rails) > 1 {
				t.Errorf("that was on rail %q", rail.Info.Rail)
			}
			return
		}
		proved = proved || skipped == ""
	}
	if proved {
		t.Unskip()
	}
}
