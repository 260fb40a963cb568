package bml

import (
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestPollHotStaysOnARailInMemoryButStarvesNoOther(t *testing.T) {
	shm, tcp := network("shm", btl.PriorityNode), network("tcp", 1)
	shm.busy = true
	s := tell(t, shm, tcp)
	s.Poll()
	for range 2 * (maxHotPolls + 1) {
		s.PollHot()
	}
	if tcp.polls != 3 {
		t.Errorf("tcp was polled %d times, and shm %d", tcp.polls, shm.polls)
	}
}

func TestTheOwnerMaySleepOnlyIfNoRailHasWorkAndAnyRailWakesIt(t *testing.T) {
	a, b := network("a", 1), network("b", 1)
	s := tell(t, a, b)
	b.busy = true
	if !s.Arm() {
		t.Error("work was overlooked")
	}
	b.busy = false
	busy := s.Arm()
	a.sink.Wake()
	if busy || len(s.woken) != 1 {
		t.Errorf("busy %v, woken %d times", busy, len(s.woken))
	}
}

func TestEveryModuleHearsOfACheckpoint(t *testing.T) {
	a, b := network("a", 1), network("b", 1)
	s := tell(t, a, b)
	s.Quiesce()
	during := a.quiesced && b.quiesced
	s.Resume()
	if !during || a.quiesced || b.quiesced {
		t.Errorf("quiesced during it: %v; afterwards: %v and %v", during, a.quiesced, b.quiesced)
	}
}

func TestADumpNamesTheRailOfEachLine(t *testing.T) {
	s := tell(t, network("a", 1), network("b", 1))
	if got := s.Dump(); !slices.Equal(got, []string{"a: 0 sent", "b: 0 sent"}) {
		t.Errorf("got %q", got)
	}
}

func TestAClosingRankReportsNoPathAndClosesEachModuleOnce(t *testing.T) {
	a := network("a", 1)
	s := tell(t, a)
	s.BeginClose()
	s.fail("a", 1, btl.ScopePath)
	s.owner()
	for range 2 {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
	if a.closes != 1 {
		t.Errorf("the module was closed %d times", a.closes)
	}
}
