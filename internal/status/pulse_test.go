package status

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml"
)

func TestWorkLeavesOutWhatTestingCosts(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		tests        uint64
		between, cpu time.Duration
		works        bool
	}{
		"asleep":                    {0, 0, 2 * ms, false},
		"computing":                 {0, 0, 300 * ms, true},
		"only testing":              {3e6, 20 * ms, 1100 * ms, false},
		"sleeping between tests":    {900, 990 * ms, 90 * ms, false},
		"short work between tests":  {1e5, 950 * ms, 1000 * ms, true},
		"long work between tests":   {10, 990 * ms, 150 * ms, true},
		"computing beside a loop":   {3e6, 20 * ms, 2000 * ms, true},
		"the same on one processor": {100, 0, 1000 * ms, true},
	} {
		sent := Pulse{pml.Activity{Waiting: true, Moves: 3, FailedTests: c.tests, BetweenTests: c.between}, c.cpu}
		p := DecodePulse(sent.Encode())
		if work := p.Work(Pulse{}, time.Second); p != sent || work > 0.05 != c.works {
			t.Errorf("%s: %+v gives %v", name, p, work)
		}
	}
	if p := DecodePulse([]byte{1}); p.Waiting {
		t.Error("half a pulse was taken")
	}
}
