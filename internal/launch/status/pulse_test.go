package status

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml"
)

func TestWorkLeavesOutWhatTestingCosts(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		tests                uint64
		between, cpu, system time.Duration
		works                bool
	}{
		"asleep":                    {0, 0, 2 * ms, 0, false},
		"computing":                 {0, 0, 300 * ms, 0, true},
		"only testing":              {3e6, 20 * ms, 1100 * ms, 0, false},
		"sleeping between tests":    {900, 990 * ms, 90 * ms, 0, false},
		"yielding between tests":    {1e5, 400 * ms, 1000 * ms, 400 * ms, false},
		"writing between tests":     {1e3, 990 * ms, 1000 * ms, 990 * ms, true},
		"short work between tests":  {1e5, 950 * ms, 1000 * ms, 0, true},
		"long work between tests":   {10, 990 * ms, 150 * ms, 0, true},
		"computing beside a loop":   {3e6, 20 * ms, 2000 * ms, 0, true},
		"the same on one processor": {100, 0, 1000 * ms, 0, true},
	} {
		sent := Pulse{pml.Activity{Waiting: true, Moves: 3, FailedTests: c.tests, BetweenTests: c.between}, c.cpu, c.system}
		p := DecodePulse(sent.Encode())
		if work := p.Work(Pulse{}, time.Second); p != sent || work > 0.05 != c.works {
			t.Errorf("%s: %+v gives %v", name, p, work)
		}
	}
	if p := DecodePulse([]byte{1}); p.Waiting {
		t.Error("half a pulse was taken")
	}
}
