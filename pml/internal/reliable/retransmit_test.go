package reliable_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This is the package's invariant.
func TestWhateverTheRailsDoEachFrameIsActedOnOnceAndInOrder(t *testing.T) {
	kinds := rapid.SampledFrom([]conntest.Rail{conntest.Trusted(), conntest.Sound(), conntest.BestEffort()})
	rapid.Check(t, func(rt *rapid.T) {
		rails := rapid.SliceOfN(kinds, 1, 3).Draw(rt, "rails")
		p := newPair(t, rails...)
		var want strings.Builder
		for range 60 {
			held := p.Held()
			action := rapid.IntRange(0, 8).Draw(rt, "action")
			switch {
			case action < 3 || len(held) == 0:
				payload := fmt.Sprint(want.Len(), " ")
				want.WriteString(payload)
				p.sender.Conn.QueueWith(wire.Bare(data), []byte(payload))
				p.Progress()
			case action == 3:
				p.Pass(10 * time.Millisecond)
			default:
				f := held[rapid.IntRange(0, len(held)-1).Draw(rt, "frame")]
				mishandle(p, f, rails[f.Rail], action-4)
			}
			if !strings.HasPrefix(want.String(), p.received()) {
				rt.Fatalf("the receiver has %q of %q", p.received(), &want)
			}
		}
		p.Run(p.PeerTimeout() / 2)
		if p.received() != want.String() || p.sender.Conn.Busy() || p.sender.GivenUp != nil || len(p.sender.Faults)+len(p.receiver.Faults) > 0 {
			rt.Fatalf("the receiver has %q of %q; busy: %v; given up: %v; faults: %q, %q",
				p.received(), &want, p.sender.Conn.Busy(), p.sender.GivenUp, p.sender.Faults, p.receiver.Faults)
		}
	})
}

// mishandle does to a frame one of the things that its rail's promise allows, or else delivers it.
func mishandle(p *pair, f *conntest.Frame, rail conntest.Rail, how int) {
	switch {
	case how == 0:
		p.Ranks[f.From].Modules[f.Rail].Break(f.To)
	case how == 1 && !rail.Intact:
		f.Damage().Deliver()
	case how == 2 && rail.Delivery == btl.BestEffort:
		f.Drop()
	case how == 3 && rail.Delivery == btl.BestEffort:
		f.Deliver()
		f.Deliver()
	default:
		f.Deliver()
	}
}

func TestWhenAPathBreaksItsUnacknowledgedFramesGoAgainOnTheStandby(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	p.send("a", "b", "c")[0].Deliver()
	p.Ranks[0].Modules[0].Break(1)
	for i, f := range p.Held(data) {
		if f.Rail != 1 || f.Sequence != first+uint32(i) {
			t.Errorf("%v has the number %d", f, f.Sequence)
		}
	}
	p.Settle() // the last asks for an ack, so no tick is needed
	p.expectReceived("abc")
	p.expectStats(reliable.Stats{Retransmitted: 3, Duplicate: 1})
	p.expectIdle()
}

func TestARetransmissionHasThePayloadAsItWasFirstSent(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	buf := []byte("before")
	p.sender.Conn.Send(&reliable.Outgoing{Frame: wire.Bare(data), Payload: buf})
	copy(buf, "after!")
	p.Ranks[0].Modules[0].Break(1)
	p.Settle()
	p.expectReceived("before")
}

func TestNoNewFrameGoesWhileALostOneWaitsForRoom(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	p.send("a")
	standby := p.Ranks[0].Modules[1]
	standby.SetFull(true)
	p.Ranks[0].Modules[0].Break(1)
	standby.SetFull(false)
	if p.offer("b") {
		t.Error("a new frame has overtaken the lost one")
	}
	p.Settle()
	p.expectReceived("a")
}

func TestADamagedPayloadIsAskedForAgainButNotTheFramesBeforeIt(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.send("a", "b")[1].Damage()
	p.Settle()
	p.expectReceived("ab")
	p.expectStats(reliable.Stats{Retransmitted: 1, Corrupt: 1})
	p.expectIdle()
	if resets := p.Ranks[1].Modules[0].Resets; resets != 0 {
		t.Errorf("the path was reset %d times", resets)
	}
}

func TestADamagedHeaderResetsAStreamButNotABestEffortRail(t *testing.T) {
	for resets, rail := range []conntest.Rail{conntest.BestEffort(), conntest.Sound()} {
		p := newPair(t, rail)
		p.send("a")[0].Header[4] ^= 1
		p.Run(time.Second)
		p.expectReceived("a")
		p.expectStats(reliable.Stats{Retransmitted: 1, Corrupt: 1})
		p.expectIdle()
		if got := p.Ranks[1].Modules[0].Resets; got != resets {
			t.Errorf("a %v path was reset %d times", rail.Delivery, got)
		}
	}
}

func TestOnABestEffortRailOnlyTheFrameInTheGapGoesAgainAndBeforeItsTimeout(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	p.send("a")[0].Drop()
	p.Pass(time.Millisecond)
	p.send("b", "c")
	p.Settle()
	p.expectReceived("abc")
	p.expectStats(reliable.Stats{Retransmitted: 1})
	p.expectIdle()
}

func TestOnABestEffortRailTheLastFrameGoesAgainWhenItsTimeIsUp(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	// The second has as long as the first, since the ack of a retransmission measures no round trip.
	for _, before := range []string{"", "x"} {
		p.send("x")[0].Drop()
		p.Run(20 * time.Millisecond)
		p.expectReceived(before)
		p.Run(time.Millisecond)
		p.expectReceived(before + "x")
		p.expectIdle()
	}
}

func TestALostAckCostsADuplicateWhichIsAcknowledgedAgain(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	p.send("a")[0].Deliver()
	p.Only(wire.KindStatus).Drop()
	p.Run(21 * time.Millisecond)
	p.expectReceived("a")
	p.expectStats(reliable.Stats{Retransmitted: 1, Duplicate: 1})
	p.expectIdle()
}

func TestAnAckThatComesLateSparesTheRetransmission(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	p.send("a")[0].Deliver()
	module := p.Ranks[0].Modules[0]
	module.SetFull(true)
	p.Pass(21 * time.Millisecond)
	p.Only(wire.KindStatus).Deliver()
	module.SetFull(false)
	p.send("b")
	p.Settle()
	p.expectReceived("ab")
	p.expectStats(reliable.Stats{})
	p.expectIdle()
}

func TestTheCongestionWindowHoldsFramesBackUntilAcksCome(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	for range 40 {
		p.sender.Conn.QueueWith(wire.Bare(data), []byte("x"))
	}
	p.Progress()
	if sent := len(p.Sent(data)); sent != 16 {
		t.Errorf("%d frames went before any ack", sent)
	}
	p.Settle()
	p.expectReceived(strings.Repeat("x", 40))
	p.expectIdle()
}

func TestTimeoutsShrinkTheCongestionWindow(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	for _, f := range p.send(strings.Split("abcdefghijklmnop", "")...) {
		f.Drop()
	}
	p.Pass(21 * time.Millisecond)
	if again := len(p.Held(data)); again != 12 {
		t.Errorf("%d of 16 frames went again at once", again)
	}
	p.Settle()
	p.expectReceived("abcdefghijklmnop")
}

func TestAFrameLeftOnAStandbyIsStrandedAndThoseBehindItAreKeptButNeverRetransmitted(t *testing.T) {
	p := newPair(t, conntest.Trusted(), conntest.Sound())
	c := &p.sender.Conn
	p.sender.Interest = func() bml.Interest { return bml.Waiting }
	p.Ranks[0].Modules[0].Break(1)
	for c.Route().Best() != p.sender.Path(0) && p.Now() < time.Minute {
		p.Run(bml.TickInterval)
		if c.Route().Best() == p.sender.Path(1) && !c.Busy() {
			p.Loses = func(f *conntest.Frame) bool { return f.Rail == 1 && f.Kind == data }
			p.sender.OnTick = func(time.Duration) {} // so that the stall is not mended first
			p.send("a")
		}
	}
	f := p.send("b")[0]
	if _, inline := c.InlinePath(); f.Rail != 0 || !c.Stranded() || inline || p.Ranks[0].Endpoint.KeptBytes() != 2 {
		t.Fatalf("%v went; stranded: %v; %d bytes are kept", f, c.Stranded(), p.Ranks[0].Endpoint.KeptBytes())
	}
	c.FramesLost(p.sender.Path(0))
	c.FramesLost(p.sender.Path(1))
	p.Settle()
	p.expectReceived("ab")
	p.expectStats(reliable.Stats{Retransmitted: 1})
	p.expectIdle()
}

func TestAChunkIsLostWithItsPathOrByItsTimerButNeverOnATrustedRail(t *testing.T) {
	breakPath := func(p *pair) { p.Ranks[0].Modules[0].Break(1) }
	wait := func(p *pair) { p.Pass(21 * time.Millisecond) }
	for i, c := range []struct {
		rail  conntest.Rail
		event func(*pair)
		lost  bool
	}{
		{conntest.Trusted(), breakPath, false},
		{conntest.Sound(), breakPath, true},
		{conntest.Sound(), wait, false},
		{conntest.BestEffort(), wait, true},
	} {
		p := newPair(t, c.rail)
		chunk := p.launchChunk()
		c.event(p)
		if chunk.flight.Lost() != c.lost || chunk.losses > 0 != c.lost || chunk.flight.IsRetransmission() || p.Ranks[0].Endpoint.HasTimers() {
			t.Errorf("case %d: the chunk is %+v", i, chunk)
		}
	}
}
