package bml

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

func TestASilentPathFailsWhileAnotherAnswersAndReturnsWhenItHeals(t *testing.T) {
	for name, cut := range map[string]struct{ mute, deaf bool }{"out": {true, false}, "in": {false, true}, "both ways": {true, true}} {
		t.Run(name, func(t *testing.T) {
			a := network("a", 2)
			s := tell(t, a, network("b", 1))
			s.interest = Sending
			s.pass(time.Second)

			a.mute, a.deaf = cut.mute, cut.deaf
			s.pass(150 * time.Millisecond)
			s.owner()
			s.pass(150 * time.Millisecond)
			s.owner("path down a")
			if a.resets != 1 {
				t.Errorf("the module was reset %d times", a.resets)
			}
			s.pass(2 * storyTimeout)
			s.owner()

			a.mute, a.deaf = false, false
			s.pass(maxRetry + TickInterval)
			s.owner("path up a")
			s.roles(1, "active, standby")
		})
	}
}

func TestAStoppedPeerLosesNoPathAndFailsOnlyAtTheTimeout(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest, s.stopped = Sending, true
	s.pass(storyTimeout - time.Second)
	s.stopped = false
	s.pass(time.Second)
	s.owner()

	s.stopped = true
	s.pass(storyTimeout)
	s.owner()
	s.pass(time.Second)
	s.owner("rank 1 dead, proof false")
}

func TestWaitingForARankCountsEvenIfNoFrameEverPassed(t *testing.T) {
	s := tell(t, network("a", 1))
	s.interest, s.stopped = Waiting, true
	s.pass(storyTimeout)
	s.owner("rank 1 dead, proof false")
}

func TestAStoppedObserverCondemnsNobody(t *testing.T) {
	s := tell(t, network("a", 2), network("b", 1))
	s.interest = Sending
	s.pass(time.Second)
	for range 3 {
		s.Tick(time.Hour)
	}
	s.pass(time.Second)
	s.owner()
}

func TestAPeerThatSharesMemoryFailsOnProofAlone(t *testing.T) {
	shm := network("shm", 1)
	shm.info.SharesMemory, shm.info.Delivery = true, btl.Durable
	s := tell(t, shm)
	s.interest, s.stopped = Sending, true
	s.pass(3 * storyTimeout)
	s.owner()
}

func TestOnlyAPathThatMattersIsProbed(t *testing.T) {
	a, b := network("a", 2), network("b", 1)
	s := tell(t, a, b)
	s.pass(2 * storyTimeout)
	if a.sent != 0 || s.Tick(TickInterval) {
		t.Errorf("an idle peer got %d probes, or keeps the clock running", a.sent)
	}
	s.interest = Waiting
	s.pass(time.Minute)
	s.owner()
	if a.sent < 50 || a.sent > 61 || b.sent != 0 {
		t.Errorf("a minute's wait took %d probes, and %d on the standby", a.sent, b.sent)
	}
}
