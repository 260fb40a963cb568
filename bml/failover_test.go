package bml

import (
	"errors"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml/internal/health"
	"github.com/railyard-mpi/railyard/btl"
)

func TestAnErrorBreaksOnlyWhatItsScopeSays(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest = Sending
	s.pass(TickInterval)

	s.fail("a", 1, btl.ScopeOperation)
	s.owner("send failed a")
	s.roles(1, "active, standby")

	s.fail("a", 1, btl.ScopePath)
	s.owner("path down a")
	s.roles(1, "down, active")
	s.roles(2, "active, unreachable")
	if s.lost != 1 {
		t.Errorf("the owner was told %d times to retransmit", s.lost)
	}

	s.fail("a", -1, btl.ScopeModule)
	s.pass(storyTimeout)
	s.owner("rail down a")
	s.roles(1, "down, active")
	s.roles(2, "down, unreachable")

	s.fail("b", 1, btl.ScopePeer)
	s.owner("rank 1 exited")
}

func TestTheExitOfAPeerNeverContactedCountsOnlyWhenItIsWaitedFor(t *testing.T) {
	s := tell(t, network("a", 1))
	s.fail("a", 1, btl.ScopePeer)
	s.pass(time.Second)
	s.owner()
	s.interest = Waiting
	s.pass(TickInterval)
	s.owner("rank 1 exited")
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
	s.pass(health.SteadyAfter + TickInterval)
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
		t.Errorf("told %d times to retransmit, and the stamp is %+v", s.lost, p.Stamp())
	}
}

var errTest = errors.New("trouble")

func TestAPathThatAnswersButDoesNotDeliverIsHeldDownForEightTimesWhatItWasted(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest = Sending
	s.pass(time.Second)

	if !s.route().Best().FailOver(errTest, time.Second) {
		t.Fatal("there is said to be no spare")
	}
	s.pass(8*time.Second - TickInterval)
	s.owner("path down a")
	s.pass(TickInterval)
	s.owner("path up a")
}

func TestTheLastPathIsKeptThoughItDoesNotDeliverAndTheOthersAreTriedAgain(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest = Sending
	s.pass(time.Second)
	s.route().Best().FailOver(errTest, time.Minute)
	s.pass(time.Second)
	s.owner("path down a")

	if s.route().Best().FailOver(errTest, time.Minute) {
		t.Fatal("there is said to be a spare")
	}
	s.pass(health.MinHoldDown)
	s.owner("path up a")
	s.roles(1, "active, standby")
}

func TestAPathToAStoppedPeerIsNotFailedForDeliveringNothing(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest = Sending
	s.pass(time.Second)
	s.stopped = true
	s.pass(time.Second)

	s.route().Best().FailOver(errTest, time.Second)
	s.pass(time.Second)
	s.owner()
}

func TestWhenTheStandbyFallsSilentTooAPathThatIsHeldDownIsTriedEarly(t *testing.T) {
	b := network("b", 1)
	s := tell(t, network("a", 2), b)
	s.interest = Sending
	s.pass(time.Second)
	s.route().Best().FailOver(errTest, time.Minute)
	s.pass(time.Second)
	s.owner("path down a")

	b.deaf = true
	s.pass(200 * time.Millisecond)
	s.owner("path up a")
}

func TestOnlyAPathThatHasBorrowedIsResetToRecallBuffers(t *testing.T) {
	a, b := network("a", 2), network("b", 1)
	a.result = btl.Borrowed
	s := tell(t, a, b)
	for _, p := range s.route().Paths() {
		p.Send(&btl.Frame{})
	}
	s.route().RecallBuffers()
	s.route().RecallBuffers()
	s.Poll()
	s.owner("path down a")
	if a.resets != 1 || b.resets != 0 {
		t.Errorf("the modules were reset %d and %d times", a.resets, b.resets)
	}
}

func TestAnAbandonedPeerLosesItsConnectionsAndIsNoLongerWatched(t *testing.T) {
	a, b := network("a", 2), network("b", 1)
	s := tell(t, a, b)
	s.interest = Sending
	s.pass(time.Second)

	s.route().Abandon()
	s.ReportPeerFailed(1, errTest)
	s.owner("peer failed ")
	s.logged("peer failed")
	if a.resets != 1 || b.resets != 0 {
		t.Errorf("the used module was reset %d times, and the unused one %d", a.resets, b.resets)
	}

	s.stopped = true
	s.fail("a", 1, btl.ScopePath)
	s.pass(2 * storyTimeout)
	s.owner()
}

func TestTheLossCountStartsAtTheFirstSequenceAndWraps(t *testing.T) {
	s := tell(t, network("a", 1))
	s.cfg.FirstSequence = 1<<32 - 1
	p := s.route().Best()
	p.Received(p.Stamp())
	p.RequestRetransmit()
	if s.lost != 0 || p.Stamp().Losses != 0 {
		t.Errorf("told %d times to retransmit, and the stamp is %+v", s.lost, p.Stamp())
	}
}
