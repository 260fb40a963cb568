package machine

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/pml"
)

func TestARoundIsStillOnlyIfEveryRankOnlyWaits(t *testing.T) {
	waits := status.Pulse{Activity: pml.Activity{Waiting: true}}
	then := func(p status.Pulse) *process {
		r, now := new(process), time.Now()
		r.vitals.hear(waits, now)
		r.vitals.hear(p, now.Add(time.Second))
		return r
	}
	silent := then(waits)
	silent.vitals.owed = true
	for name, c := range map[string]struct {
		other        *process
		moved, still bool
	}{
		"waits":        {then(waits), false, true},
		"has left":     {&process{left: true}, false, true},
		"has exited":   {&process{exited: true}, false, true},
		"has no pulse": {new(process), false, false},
		"is silent":    {silent, false, true},
		"is elsewhere": {then(status.Pulse{}), false, false},
		"computes too": {then(status.Pulse{Activity: waits.Activity, CPU: 200 * time.Millisecond}), false, false},
		"moves too":    {then(status.Pulse{Activity: pml.Activity{Waiting: true, Moves: 1}}), true, false},
	} {
		sum := (&Run{latest: []*process{then(waits), c.other}}).judgePulses()
		if still := sum.Waiting && !sum.Moved && !sum.Busy; sum.Moved != c.moved || still != c.still {
			t.Errorf("a rank that %s: %+v", name, sum)
		}
	}
	if (&Run{latest: []*process{{left: true}}}).judgePulses().Waiting {
		t.Error("a machine whose ranks have all left waits")
	}
}
