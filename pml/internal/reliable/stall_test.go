package reliable_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// These make the first rail carry every probe, and spoil every frame that has a payload.

func damagesPayloads(f *conntest.Frame) bool {
	if f.Rail == 0 && len(f.Payload) > 0 {
		f.Damage()
	}
	return false
}

func dropsPayloads(f *conntest.Frame) bool { return f.Rail == 0 && len(f.Payload) > 0 }

// expectGivenUp requires the receiver to be given up after the peer timeout and no sooner.
func (p *pair) expectGivenUp(cause string) {
	p.t.Helper()
	p.Run(p.PeerTimeout() - bml.TickInterval - p.Now())
	if p.sender.GivenUp != nil {
		p.t.Fatalf("the peer was given up early: %v", p.sender.GivenUp)
	}
	p.Run(2 * bml.TickInterval)
	if err := p.sender.GivenUp; err == nil || !strings.Contains(err.Error(), cause) {
		p.t.Fatalf("the peer is given up for %v; want %q", err, cause)
	}
}

func TestAPathThatAnswersButDoesNotDeliverIsLeftForTheStandby(t *testing.T) {
	for name, c := range map[string]struct {
		rail   conntest.Rail
		spoils func(*conntest.Frame) bool
		within time.Duration
	}{
		"a stream that damages":         {conntest.Sound(), damagesPayloads, 0},
		"a stream that swallows":        {conntest.Sound(), dropsPayloads, 800 * time.Millisecond},
		"a best-effort rail that drops": {conntest.BestEffort(), dropsPayloads, 700 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, c.rail, conntest.Sound())
			p.Loses = c.spoils
			p.send("abc")
			p.Run(c.within)
			p.expectReceived("abc")
			p.expectIdle()
			if !p.sender.Path(0).Down() {
				t.Error("the path is still in use")
			}
		})
	}
}

func TestOnTheOnlyPathAFrameThatIsAlwaysDamagedGoesOnceATickUntilThePeerIsGivenUp(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.Loses = damagesPayloads
	p.sender.Conn.Queue(wire.Bare(wire.KindAskRoom)) // it arrives, and must not be charged with the first loss
	p.Progress()
	p.send("abc")
	p.Settle()
	if !p.sender.Conn.Resting() || len(p.Sent(data)) != 6 {
		t.Fatalf("the frame went %d times; resting: %v", len(p.Sent(data)), p.sender.Conn.Resting())
	}
	p.Run(4 * bml.TickInterval)
	if sent := len(p.Sent(data)); sent != 10 {
		t.Fatalf("after four ticks the frame has gone %d times", sent)
	}
	p.expectGivenUp("has lost or damaged a frame of 3 bytes")
}

func TestTheOnlyPathIsResetWhenItHasSwallowedAFrame(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.send("a")[0].Drop()
	p.Run(p.PeerTimeout() / 4)
	p.expectReceived("")
	p.Run(p.PeerTimeout() / 4)
	p.expectReceived("a")
	p.expectIdle()
}

func TestWhileTheFrontIsHeldUpTheFramesBehindItAreNotRetransmittedWithoutEnd(t *testing.T) {
	p := newPair(t, conntest.Sound())
	c := &p.sender.Conn
	chunk := p.launchChunk()
	p.sender.Chunks = behindTheFront{chunk}
	losses := 0
	for ; !c.Resting() && losses < 100; losses++ {
		c.FramesLost(p.sender.Path(0))
		c.Launch(&chunk.flight, p.sender.Path(0), true)
	}
	if losses != 13 || p.offer("a") {
		t.Errorf("it rests after %d losses", losses)
	}
}

// behindTheFront has a chunk that is lost, but is not the front.
type behindTheFront struct{ *oneChunk }

func (behindTheFront) Front() (reliable.Front, bool) { return reliable.Front{}, false }

func TestAFrameThatTheOnlyPathKeepsRefusingEndsInGivingUp(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.Ranks[0].Modules[0].SendError = &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("no buffer space")}
	p.sender.Conn.QueueWith(wire.Bare(data), []byte("abc"))
	p.expectGivenUp("silent for 2s")
}

func TestAPeerThatStopsIsGivenUpForItsSilence(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.Ranks[1].Stopped = true
	p.send("a")
	p.expectGivenUp("silent for 2s")
}

func TestAPeerThatCanReachThisRanksMemoryIsNotGivenUpForSilence(t *testing.T) {
	rail := conntest.Sound()
	rail.Delivery, rail.SharesMemory = btl.Durable, true
	p := newPair(t, rail)
	p.Ranks[1].Stopped = true
	p.send("a")
	p.Run(3 * p.PeerTimeout())
	if p.sender.GivenUp != nil {
		t.Errorf("it was given up: %v", p.sender.GivenUp)
	}
}

func TestAChunkThatStandsStillIsAStallUnlessItsBytesAreMoving(t *testing.T) {
	p := newPair(t, conntest.Sound())
	c := &p.sender.Conn
	chunk := p.launchChunk()
	expect := func(when string, want time.Duration) {
		t.Helper()
		if waited, size := c.TickStalls(time.Millisecond); waited != want || want > 0 && size != 999 {
			t.Errorf("%s, a front of %d bytes has waited for %v; want %v", when, size, waited, want)
		}
	}
	expect("after one tick", time.Millisecond)
	expect("after two", 2*time.Millisecond)
	c.Moving()
	expect("when bytes have moved", 0)
	expect("when they have stopped", time.Millisecond)
	c.Land(&chunk.flight)
	expect("when it has landed", 0)
}

func TestAFrameBehindAChunkIsNotStalledWhileThatLands(t *testing.T) {
	p := newPair(t, conntest.Sound())
	c := &p.sender.Conn
	var before, after reliable.Flight
	c.Launch(&before, p.sender.Path(0), false)
	p.send("a")
	c.Launch(&after, p.sender.Path(0), false)
	c.TickStalls(time.Millisecond)
	c.Land(&after)
	if waited, _ := c.TickStalls(time.Millisecond); waited != 2*time.Millisecond {
		t.Errorf("when a later flight has landed, it has waited for %v", waited)
	}
	c.Land(&before)
	if waited, _ := c.TickStalls(time.Millisecond); waited != 0 {
		t.Errorf("when an earlier flight has landed, it has waited for %v", waited)
	}
}

func TestARankNeverGivesItselfUp(t *testing.T) {
	p := newPair(t, conntest.Sound())
	self := p.Peer(0, 0)
	self.Conn.Send(&reliable.Outgoing{Frame: wire.Bare(data)})
	if waited, _ := self.Conn.TickStalls(time.Hour); waited != 0 || self.GivenUp != nil {
		t.Errorf("it has waited for %v, and is given up for %v", waited, self.GivenUp)
	}
}

func TestAPathThatDamagesEachFrameOnlyOnceIsNeverBlamed(t *testing.T) {
	p := newPair(t, conntest.Sound())
	for range 20 {
		p.send("x")[0].Damage()
		p.Settle()
	}
	p.expectReceived(strings.Repeat("x", 20))
	p.expectIdle()
}

func TestAFrameThatThePathRefusesWithErrorsCountsAsLost(t *testing.T) {
	p := newPair(t, conntest.Sound())
	c := &p.sender.Conn
	p.Ranks[0].Modules[0].SetFull(true)
	p.offer("a")
	failures := 0
	for ; !c.Resting() && failures < 100; failures++ {
		c.SendFailed(p.sender.Path(0))
	}
	if failures != 6 {
		t.Errorf("it rests after %d failures", failures)
	}
}

func TestBytesThatMoveDoNotExcuseAChunkThatKeepsBeingLost(t *testing.T) {
	p := newPair(t, conntest.Sound())
	c, chunk := &p.sender.Conn, p.launchChunk()
	for range 6 {
		c.FramesLost(p.sender.Path(0))
		c.Launch(&chunk.flight, p.sender.Path(0), true)
	}
	c.Moving()
	if waited, _ := c.TickStalls(time.Millisecond); waited != time.Millisecond {
		t.Errorf("it has waited for %v", waited)
	}
}
