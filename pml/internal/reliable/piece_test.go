package reliable_test

import (
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

var long = strings.Repeat("0123456789", 100)

// newUnevenPair has a standby that needs eight pieces for a long frame.
func newUnevenPair(t *testing.T, standby conntest.Rail) *pair {
	standby.MaxPayload = btl.MinPayloadLimit
	return newPair(t, conntest.Sound(), standby)
}

func (p *pair) breakFirstRail() { p.Ranks[0].Modules[0].Break(1) }

func TestTheLimitsAreThoseOfTheActivePath(t *testing.T) {
	p := newUnevenPair(t, conntest.Sound())
	limits := p.sender.Conn.Limits()
	before := *limits
	p.breakFirstRail()
	if before.Eager != 1024 || limits.Payload != btl.MinPayloadLimit || limits.Eager != limits.Payload || limits.Pipeline != before.Pipeline {
		t.Errorf("the limits were %+v, and on the standby are %+v", before, *limits)
	}
	p.send("a")
	p.Run(p.PeerTimeout())
	p.send("b")
	p.Run(p.PeerTimeout())
	if *limits != before {
		t.Errorf("after the rail has healed they are %+v", *limits)
	}
}

func TestAFrameThatIsTooLongForAStandbyGoesInPieces(t *testing.T) {
	for _, standby := range []conntest.Rail{conntest.Trusted(), conntest.Sound(), conntest.BestEffort()} {
		p := newUnevenPair(t, standby)
		p.send("a", long, "b")
		p.breakFirstRail()
		p.sender.Conn.QueueWith(wire.Bare(data), []byte(long)) // as if it had been made before
		p.Run(p.PeerTimeout() / 8)
		p.expectReceived("a" + long + "b" + long)
		p.expectIdle()
	}
}

func TestPiecesAddUpThoughEveryFlightLosesSome(t *testing.T) {
	p := newUnevenPair(t, conntest.BestEffort())
	p.send(long)
	p.breakFirstRail()
	pieces := 0
	p.Loses = func(f *conntest.Frame) bool {
		if f.Kind == wire.KindPiece {
			pieces++
		}
		return f.Rail == 0 || f.Kind == wire.KindPiece && pieces%3 == 0
	}
	p.Run(p.PeerTimeout() / 4)
	p.expectReceived(long)
	p.expectIdle()
}

func TestPiecesAreDroppedOnceTheirFrameHasComeWhole(t *testing.T) {
	p := newUnevenPair(t, conntest.Sound())
	whole := p.send(long)[0]
	p.breakFirstRail()
	p.Held(wire.KindPiece)[0].Deliver()
	whole.Deliver()
	p.Run(p.PeerTimeout() / 8)
	p.expectReceived(long)
	p.expectIdle()
}

func TestAPieceThatFitsNoFrameIsAFault(t *testing.T) {
	for _, m := range []wire.Piece{
		{Size: 20, PieceSize: 0}, {Size: 21, PieceSize: 128}, {Size: 20, PieceSize: 128, Index: 1<<32 - 1},
		{Size: 1<<31 + 20, PieceSize: 1 << 31, Index: 1}, {Size: 20, PieceSize: 128}, // its kind is 0
	} {
		p := newPair(t, conntest.Sound())
		m.Sequence = first
		p.sender.Conn.SendOn(p.sender.Path(0), &reliable.Outgoing{Frame: m.Encode(), Payload: make([]byte, 20)})
		p.Settle()
		if len(p.receiver.Faults) != 1 || p.receiver.Conn.EarlyBytes() != 0 {
			t.Errorf("%+v: the faults are %q", m, p.receiver.Faults)
		}
	}
}

// A queue that holds six frames drops the end of any longer burst. The least window, of four, passes it.
func TestPiecesPassAShortQueue(t *testing.T) {
	p := newUnevenPair(t, conntest.BestEffort())
	p.send(long)
	p.breakFirstRail()
	var at time.Duration
	burst := 0
	p.Loses = func(f *conntest.Frame) bool {
		if f.Kind != wire.KindPiece {
			return f.Rail == 0
		}
		if now := p.sender.Conn.Now(); now != at {
			at, burst = now, 0
		}
		burst++
		return burst > 6
	}
	p.Run(p.PeerTimeout() / 4)
	p.expectReceived(long)
	p.expectIdle()
}

func TestAPieceAckThatFindsNoRoomIsSentLater(t *testing.T) {
	p := newUnevenPair(t, conntest.BestEffort())
	p.send(long)
	p.breakFirstRail()
	back := p.Ranks[1].Modules[1]
	back.SetFull(true)
	p.Held(wire.KindPiece)[0].Deliver()
	back.SetFull(false)
	p.Progress()
	if ack := wire.DecodePiece(p.Only(wire.KindPieceAck).Header); ack.Index != 1 {
		t.Errorf("it asks for piece %d", ack.Index)
	}
}
