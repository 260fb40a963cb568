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

func TestARankOutsideTheJobIsRefused(t *testing.T) {
	l := network("a", 1)
	s := tell(t, l)
	s.RemovePeer(2)
	larger := cardOf(0, "d", l)
	larger.Size++
	for name, card := range map[string]Card{
		"too high": cardOf(3, "d", l), "negative": cardOf(-1, "d", l), "of a larger job": larger, "added": cardOf(1, "d", l), "repeated": cardOf(2, "d", l),
	} {
		if err := s.AddPeers([]Card{cardOf(2, "d", l), card}); err == nil || s.Node(2) == "d" {
			t.Errorf("a card that is %s gave the error %v, and rank 2 is on node %q: want an error, and no rank added", name, err, s.Node(2))
		}
	}
	for _, rank := range []int{-1, 3} {
		s.RemovePeer(rank)
		if s.Node(rank) != "" || s.PathStates(rank) != nil || s.ReachingRails(rank).Any() {
			t.Errorf("the manager knows something of rank %d", rank)
		}
	}
}
