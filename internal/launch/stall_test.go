package launch

import (
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/pml"
)

func TestAStallIsReportedOnceAndEachFurtherOneLater(t *testing.T) {
	s := newStall(time.Minute, 4)
	stand := func(rounds int) (reports []int) {
		for round := 1; round <= rounds; round++ {
			if s.stood() {
				reports = append(reports, round)
			}
		}
		return reports
	}
	expect := func(got []int, want ...int) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("it reports in the rounds %v, want %v", got, want)
		}
	}
	expect(stand(11))
	s.busy()
	expect(stand(1000), 12)
	s.busy()
	expect(stand(1000))
	s.moved()
	expect(stand(1000), 24)
}

func TestALargeJobIsAskedLessOften(t *testing.T) {
	if s := newStall(DefaultPatience, MaxRanks); MaxRanks/s.interval.Seconds() > 200 || s.interval > DefaultPatience/2 {
		t.Errorf("it is asked every %v", s.interval)
	}
}

func TestARoundIsStillOnlyIfEveryRankOnlyWaits(t *testing.T) {
	waits := status.Pulse{Activity: pml.Activity{Waiting: true}}
	then := func(p status.Pulse) *rank {
		r, now := new(rank), time.Now()
		r.vitals.hear(waits, now)
		r.vitals.hear(p, now.Add(time.Second))
		return r
	}
	silent := then(waits)
	silent.vitals.owed = true
	dead := &Failure{}
	for name, c := range map[string]struct {
		other        *rank
		moved, still bool
	}{
		"waits":        {then(waits), false, true},
		"has left":     {&rank{left: true}, false, true},
		"has exited":   {&rank{exited: true}, false, true},
		"is replaced":  {&rank{exited: true, failure: dead}, false, false},
		"has no pulse": {new(rank), false, false},
		"is silent":    {silent, false, true},
		"is elsewhere": {then(status.Pulse{}), false, false},
		"computes too": {then(status.Pulse{Activity: waits.Activity, CPU: 200 * time.Millisecond}), false, false},
		"moves too":    {then(status.Pulse{Activity: pml.Activity{Waiting: true, Moves: 1}}), true, false},
	} {
		j := &job{ranks: []*rank{then(waits), c.other}, replays: replays{deaths: map[int]*Failure{0: dead}}}
		if moved, still := j.judgePulses(); moved != c.moved || still != c.still {
			t.Errorf("a rank that %s: moved %v, still %v", name, moved, still)
		}
	}
	if _, still := (&job{ranks: []*rank{{left: true}}}).judgePulses(); still {
		t.Error("a job in which all have left is stuck")
	}
}
