package bml

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// flap fails the only path of a story, and lets it heal, n times.
func (s *story) flap(n int) {
	for range n {
		s.fail("a", 1, btl.ScopePath)
		s.pass(TickInterval)
	}
}

func TestAFlappingPathIsSummedUpInTheLogButEveryChangeIsAnEvent(t *testing.T) {
	const down, up = "path down rail=a", "path up rail=a"
	s := tell(t, network("a", 1))
	s.flap(10)
	s.logged(down, up, down, up)
	if len(s.told) != 20 {
		t.Errorf("the events are %q", s.told)
	}
	s.pass(10 * time.Second)
	s.logged("path flapping rail=a failures=8 up=true")

	s.flap(1)
	s.pass(10 * time.Second)
	s.logged()
	s.pass(10 * time.Second)
	s.logged(down, up)

	s.flap(2)
	s.RemovePeer(1)
	s.logged("path flapping rail=a failures=2 up=true")
}

func TestADelayedFailureIsLoggedOnlyIfThePeerIsStillKnownAfterTheDelay(t *testing.T) {
	for _, removed := range []bool{false, true} {
		s := tell(t, network("a", 1))
		s.stopped = true
		s.route().DelayFailureLog()
		s.fail("a", 1, btl.ScopePath)
		s.pass(time.Second)
		s.logged()
		if removed {
			s.RemovePeer(1)
			s.logged()
			continue
		}
		s.pass(time.Second)
		s.logged("path down rail=a")
	}
}
