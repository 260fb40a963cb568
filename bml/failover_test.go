package bml

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

func TestAnErrorBreaksOnlyWhatItsScopeSays(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest = Sending
	s.pass(TickInterval)

	s.fail("a", 1, btl.ScopeOperation)
	s.owner()
	s.roles(1, "active, standby")

	s.fail("a", 1, btl.ScopePath)
	s.owner("path down a")
	s.roles(1, "down, active")
	s.roles(2, "active, unreachable")
	if s.lost != 1 {
		t.Errorf("the owner was told %d times to resend", s.lost)
	}

	s.fail("a", -1, btl.ScopeModule)
	s.pass(storyTimeout)
	s.owner("rail down a")
	s.roles(1, "down, active")
	s.roles(2, "down, unreachable")

	s.fail("b", 1, btl.ScopePeer)
	s.owner("rank 1 dead, proof true")
}

func TestTheExitOfAPeerNeverContactedCountsOnlyWhenItIsWaitedFor(t *testing.T) {
	s := tell(t, network("a", 1))
	s.fail("a", 1, btl.ScopePeer)
	s.pass(time.Second)
	s.owner()
	s.interest = Waiting
	s.pass(TickInterval)
	s.owner("rank 1 dead, proof true")
}

func TestTheOnlyRailIsRedialledAtOnce(t *testing.T) {
	s := tell(t, network("a", 1))
	s.interest = Sending
	for range 10 {
		s.fail("a", 1, btl.ScopePath)
		if s.route().Paths()[0].ProbeDue() == NoProbe {
			t.Fatal("no probe is due")
		}
		s.pass(TickInterval)
		s.owner("path down a", "path up a")
	}
}

func TestAFlappingPathIsHeldDownLongerEachTimeUntilItIsSteady(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest = Sending
	flap := func(held time.Duration) {
		t.Helper()
		s.fail("a", 1, btl.ScopePath)
		s.pass(held - TickInterval)
		s.owner("path down a")
		s.pass(TickInterval)
		s.owner("path up a")
	}
	for _, ms := range []int{125, 250, 500, 1000, 2000, 4000, 4000} {
		flap(time.Duration(ms) * time.Millisecond)
	}
	s.pass(steadyAfter + TickInterval)
	flap(125 * time.Millisecond)
}

func TestAChangeInThePeersLossesAsksForOneResend(t *testing.T) {
	s := tell(t, network("a", 1))
	p := s.route().Best()
	for _, losses := range []uint16{0, 1, 1} {
		p.Received(Stamp{Losses: losses})
	}
	p.RequestRetransmit()
	if s.lost != 1 || p.Stamp() != (Stamp{Echo: true, Losses: 1}) {
		t.Errorf("told %d times to resend, and the stamp is %+v", s.lost, p.Stamp())
	}
}
