package root

import (
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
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
	if s := newStall(time.Minute, 4096); 4096/s.interval.Seconds() > 200 || s.interval > time.Minute/2 {
		t.Errorf("it is asked every %v", s.interval)
	}
}

func TestAJobIsStillOnlyIfEveryMachineIs(t *testing.T) {
	says := func(p protocol.Pulsed) *site { return &site{member: new(member), pulse: &p} }
	for name, c := range map[string]struct {
		other        *site
		moved, still bool
	}{
		"waits":             {says(protocol.Pulsed{Waiting: true}), false, true},
		"has no ranks left": {says(protocol.Pulsed{}), false, true},
		"is silent":         {&site{member: new(member)}, false, true},
		"is replaced":       {new(site), false, false},
		"computes":          {says(protocol.Pulsed{Waiting: true, Busy: true}), false, false},
		"moves":             {says(protocol.Pulsed{Waiting: true, Moved: true}), true, false},
	} {
		j := &run{Root: New(Config{Recover: protocol.RecoverReplay}), sites: []*site{says(protocol.Pulsed{Waiting: true}), c.other}}
		if moved, still := j.judgePulses(); moved != c.moved || still != c.still {
			t.Errorf("a machine that %s: moved %v, still %v", name, moved, still)
		}
	}
}
