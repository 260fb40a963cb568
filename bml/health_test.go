package bml

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml/internal/health"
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
			s.pass(health.MaxProbeInterval + TickInterval)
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
	s.owner("rank 1 timed out")
}

func TestWaitingForARankCountsEvenIfNoFrameEverPassed(t *testing.T) {
	s := tell(t, network("a", 1))
	s.interest, s.stopped = Waiting, true
	s.pass(storyTimeout)
	s.owner("rank 1 timed out")
}

func TestAStoppedObserverTimesNobodyOut(t *testing.T) {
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

// On a busy machine shm's handshake can take longer than tcp's.
func TestADurablePathThatIsSlowToOpenIsGivenTime(t *testing.T) {
	a := network("a", 2)
	a.info.Delivery = btl.Durable
	a.result = btl.Full
	s := tell(t, a, network("b", 1))
	s.interest = Sending
	s.pass(longGrace)
	s.owner()
	s.pass(longGrace)
	s.owner("path down a")
}

func TestAnAlertMakesARankThatOnlyWaitsFailOverAsFastAsASender(t *testing.T) {
	a := network("a", 2)
	s := tell(t, a, network("b", 1))
	s.interest = Waiting
	s.pass(200 * time.Millisecond)

	a.deaf = true
	s.pass(300 * time.Millisecond)
	s.owner()
	s.route().Alert()
	s.pass(300 * time.Millisecond)
	s.owner("path down a")
}

func TestAWaitOnSharedMemoryIsProbedOnlyWithNoLauncher(t *testing.T) {
	shm := network("shm", 1)
	shm.info.SharesMemory, shm.info.Delivery = true, btl.Durable
	s := tell(t, shm)
	s.route().Best().Send(&btl.Frame{})
	s.interest = Waiting
	s.pass(storyTimeout)
	if shm.sent != 1 {
		t.Errorf("under a launcher, %d probes were sent", shm.sent-1)
	}
	s.SetUnsupervised()
	s.pass(storyTimeout)
	if shm.sent == 1 {
		t.Error("with no launcher, no probe was sent")
	}
}

func TestASilentConnectionToAPeerThatCannotTimeOutIsReset(t *testing.T) {
	s := tell(t, network("tcp", 1), sharedMemory("xpmem"))
	s.interest, s.stopped = Sending, true
	s.pass(storyTimeout / 2)
	s.owner()
	s.pass(time.Second)
	s.owner("path down tcp")
	s.pass(2 * storyTimeout)
	s.owner()
}

func TestAStandbyThatHasCarriedAFrameIsCheckedOnlyOnRequest(t *testing.T) {
	b := network("b", 1)
	s := tell(t, network("a", 2), b)
	s.route().Paths()[1].Send(&btl.Frame{})
	s.interest, b.deaf = Sending, true
	s.pass(time.Second)
	s.owner()
	for range time.Second / TickInterval {
		s.route().CheckAllPaths()
		s.pass(TickInterval)
	}
	s.owner("path down b")
}

func TestARequestedProbeIsDueAtOnce(t *testing.T) {
	s := tell(t, network("a", 1))
	s.route().RequestProbe()
	if probe := s.route().Best().ProbeDue(); probe != PlainProbe || s.ready != 1 {
		t.Errorf("probe %d is due, after %d calls of Ready", probe, s.ready)
	}
}

func TestSilenceIsNotHeldAgainstAPeerWhileThisRankHasNoDescriptors(t *testing.T) {
	a := network("a", 1)
	a.err = syscall.EMFILE
	s := tell(t, a)
	s.interest = Sending
	s.pass(storyTimeout + time.Second)
	s.owner("path down a", "rank 1 out of resources")
	if reason := s.PathStates(1)[0].Reason; !s.route().SilenceExcused() || !strings.Contains(reason.Error(), "raise ulimit -n") {
		t.Errorf("the silence is not excused, or the reason lacks the remedy: %v", reason)
	}

	a.err = nil
	s.pass(time.Second)
	s.owner("path up a")
}

func TestACopyThatNeverEndsResetsItsPathUnlessThePeerIsSilent(t *testing.T) {
	rdma := network("rdma", 2)
	rdma.memory = new(fakeMemory)
	s := tell(t, rdma, network("tcp", 1))
	s.interest = Sending
	p := s.route().Best()
	p.CopyStarted(1, 0)
	p.CopyEnded(1)
	s.pass(storyTimeout)
	s.owner()

	p.CopyStarted(1, 0)
	s.stopped = true
	s.pass(storyTimeout - time.Second)
	s.stopped = false
	s.pass(time.Second)
	s.owner()
	s.pass(storyTimeout / 4)
	s.owner("path down rdma")
}
