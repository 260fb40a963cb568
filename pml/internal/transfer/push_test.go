package transfer_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This is the package's invariant.
func TestWhateverTheRailsDoAMessageArrivesWholeAndEachEndHearsOnce(t *testing.T) {
	kinds := rapid.SampledFrom([]conntest.Rail{conntest.Trusted(), conntest.Sound(), conntest.BestEffort()})
	rapid.Check(t, func(rt *rapid.T) {
		rails := rapid.SliceOfN(kinds, 1, 3).Draw(rt, "rails")
		p := newPair(t, rails...)
		send, receive := p.start(rapid.IntRange(1, 20*chunk).Draw(rt, "size"))
		for range 60 {
			held, action := p.Held(), rapid.IntRange(0, 8).Draw(rt, "action")
			if action == 0 || len(held) == 0 {
				p.Pass(10 * time.Millisecond)
				continue
			}
			f := held[rapid.IntRange(0, len(held)-1).Draw(rt, "frame")]
			mishandle(p, f, rails[f.Rail], action)
		}
		p.Run(p.PeerTimeout() / 2)
		succeeded := []error{nil}
		if !slices.Equal(send.ends, succeeded) || !slices.Equal(receive.ends, succeeded) || !slices.Equal(send.buf, receive.buf) {
			rt.Fatalf("the send has ended with %v, and the receive with %v; faults: %q, %q", send.ends, receive.ends, p.sender.Faults, p.receiver.Faults)
		}
		if p.sender.transfers.Pushing() || p.Ranks[0].Endpoint.HasTimers() {
			rt.Fatal("a chunk is still in flight")
		}
	})
}

// mishandle does to a frame one of the things that its rail's promise allows, or else delivers it.
func mishandle(p *pair, f *conntest.Frame, rail conntest.Rail, how int) {
	switch {
	case how == 1:
		p.Ranks[f.From].Modules[f.Rail].Break(f.To)
	case how == 2 && !rail.Intact:
		f.Damage().Deliver()
	case how == 3 && rail.Delivery == btl.BestEffort:
		f.Drop()
	case how == 4 && rail.Delivery == btl.BestEffort:
		f.Deliver()
		f.Deliver()
	default:
		f.Deliver()
	}
}

func TestASenderRunsNoFurtherThanTheMaskPastTheFirstMissingChunk(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, receive, chunks := p.startChunks(200 * chunk)
	for _, f := range chunks[1:] {
		f.Deliver()
	}
	for _, f := range p.Held(wire.KindChunkAck) {
		f.Deliver()
	}
	p.expectSent(wire.KindChunk, 128)
	p.expectSent(wire.KindChunkAck, 3) // one for every 32
	p.Settle()
	p.expectMoved(send, receive)
	p.expectSent(wire.KindChunk, 200)
}

func TestNoMoreThanABurstIsPushedBetweenTwoPolls(t *testing.T) {
	const long = 256 << 10
	rail := conntest.Trusted()
	rail.MaxPayload, rail.ChunkSize = long, long
	p := newPair(t, rail)
	send, receive := p.start(6 * long)
	var pushed []int
	p.sender.OnPump = func() {
		p.sender.pump()
		pushed = append(pushed, len(p.Sent(wire.KindChunk)))
	}
	p.Only(wire.KindAccept).Deliver()
	if !slices.Equal(pushed, []int{4, 6}) {
		t.Errorf("after each round, %v chunks had gone", pushed)
	}
	p.Settle()
	p.expectMoved(send, receive)
}

func TestChunksAreStripedAndGoRoundARailThatIsFull(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	send, receive, chunks := p.startChunks(8 * chunk)
	if second := slices.DeleteFunc(chunks, func(f *conntest.Frame) bool { return f.Rail == 0 }); len(second) != 4 {
		t.Errorf("the second rail has %d of 8 chunks", len(second))
	}
	p.Settle()
	p.expectMoved(send, receive)
	p.expectSent(wire.KindChunkAck, 7) // each measures its rail

	p.sender.modules[1].SetFull(true)
	send, receive, chunks = p.startChunks(8 * chunk)
	if len(chunks) != 8 {
		t.Errorf("with one rail full, %d of 8 chunks went", len(chunks))
	}
	p.Settle()
	p.expectMoved(send, receive)
}

func TestChunksWaitForRoomAndAreLentFromTheProgramsBuffer(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	module := p.sender.modules[0]
	send, receive := p.start(3 * chunk)
	module.Borrows = true
	module.SetFull(true)
	p.Settle()
	p.expectSent(wire.KindChunk, 0)
	module.SetFull(false)
	p.Progress()
	if send.loan.Out != 3 {
		t.Errorf("%d loans are out", send.loan.Out)
	}
	p.Settle()
	p.expectMoved(send, receive)
}

func TestWhenARailBreaksOnlyTheChunksThatAreNotAcknowledgedGoAgain(t *testing.T) {
	p := newPair(t, conntest.Sound(), standby(conntest.Sound()))
	send, receive, chunks := p.startChunks(5 * chunk)
	chunks[0].Deliver()
	chunks[3].Deliver()
	p.Pass(bml.TickInterval)
	p.Only(wire.KindChunkAck).Deliver()
	p.sender.modules[0].Break(1)
	var again []uint64
	for _, f := range p.Held(wire.KindChunk) {
		again = append(again, wire.DecodeChunk(f.Header).Index)
		if f.Bulk {
			t.Errorf("%v may be placed piece by piece, beside its first copy", f)
		}
	}
	if !slices.Equal(again, []uint64{1, 2, 4}) || p.sender.endpoint.Stats().Retransmitted != 3 {
		t.Errorf("the chunks %v went again, and the counters are %+v", again, p.sender.endpoint.Stats())
	}
	p.Settle()
	p.expectMoved(send, receive)
}

func TestAChunkAckThatComesLateSparesTheRetransmission(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	send, receive, chunks := p.startChunks(2 * chunk)
	chunks[0].Deliver()
	chunks[1].Drop()
	p.sender.modules[0].SetFull(true)
	p.Pass(21 * time.Millisecond)
	p.Settle()
	p.sender.modules[0].SetFull(false)
	p.Settle()
	p.expectMoved(send, receive)
	p.expectSent(wire.KindChunk, 3)
}

func TestOnABestEffortRailChunksKeepWithinTheCongestionWindow(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	send, receive, chunks := p.startChunks(40 * chunk)
	if len(chunks) != 17 { // the announcement's ack has widened it by one
		t.Errorf("%d chunks went before any was acknowledged", len(chunks))
	}
	p.Settle()
	p.expectMoved(send, receive)
}

func TestAStreamThatDamagesEveryLongChunkGetsShorterOnes(t *testing.T) {
	p := newPair(t, conntest.Sound())
	send, receive, chunks := p.startChunks(3*chunk + 1)
	chunks[0].Deliver()
	p.Pass(bml.TickInterval) // so that it is acknowledged
	p.Loses = func(f *conntest.Frame) bool {
		if len(f.Payload) == chunk {
			f.Damage()
		}
		return false
	}
	p.Run(p.PeerTimeout() / 4)
	p.expectMoved(send, receive)
	for _, f := range p.Sent(wire.KindChunk) {
		if m := wire.DecodeChunk(f.Header); m.ChunkSize != chunk && (m.ChunkSize != chunk/4 || m.Index < 4) {
			t.Errorf("%+v was sent", m)
		}
	}
}

func TestOnABestEffortRailAChunkThatIsLostAgainKeepsItsLength(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	send, receive := p.start(chunk)
	p.Loses = func(f *conntest.Frame) bool { return f.Kind == wire.KindChunk && len(p.Sent(wire.KindChunk)) < 4 }
	p.Run(p.PeerTimeout() / 4)
	p.expectMoved(send, receive)
	p.expectSent(wire.KindChunk, 4)
}

func TestARailThatSwallowsChunksIsLeftUnlessTheReceiverSeesThemMove(t *testing.T) {
	p := newPair(t, conntest.Sound(), standby(conntest.Sound()))
	send, receive, chunks := p.startChunks(chunk)
	chunks[0].Drop()
	for stored := 1; p.Now() < 2*p.PeerTimeout(); stored++ {
		chunks[0].DeliverPart(stored)
		p.Run(2 * bml.TickInterval)
	}
	p.expectSent(wire.KindChunk, 1)
	p.Run(p.PeerTimeout() / 2)
	p.expectMoved(send, receive)
	if !p.sender.Path(0).Down() {
		t.Error("the rail is still in use")
	}
}

func TestAChunkAckOfAnotherTransferIsIgnored(t *testing.T) {
	for name, spoil := range map[string]func(*wire.ChunkAck){
		"a later handle":    func(m *wire.ChunkAck) { m.Handle++ },
		"an earlier handle": func(m *wire.ChunkAck) { m.Handle-- },
		"another division":  func(m *wire.ChunkAck) { m.Division++ },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, conntest.BestEffort())
			send, receive, chunks := p.startChunks(chunk)
			chunks[0].Drop()
			ack := wire.ChunkAck{Handle: wire.DecodeChunk(chunks[0].Header).Handle, Base: 1}
			spoil(&ack)
			p.receiver.sendUnsequenced(ack.Encode(), nil)
			p.Run(p.PeerTimeout() / 4)
			p.expectMoved(send, receive)
		})
	}
}

func TestAChunkAckOfChunksNeverSentSkipsNone(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, receive, chunks := p.startChunks(130 * chunk)
	ack := wire.ChunkAck{Handle: wire.DecodeChunk(chunks[0].Header).Handle, Base: 1 << 63}
	p.receiver.sendUnsequenced(ack.Encode(), ack.Spill(nil))
	p.Only(wire.KindChunkAck).Deliver()
	p.Settle()
	p.expectMoved(send, receive)
}

func TestAChunkAckThatLacksItsSpilledBaseIsAFault(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	p.receiver.sendUnsequenced(wire.ChunkAck{Base: 1 << 32}.Encode(), nil)
	p.Only(wire.KindChunkAck).Deliver()
	p.expectFault(p.sender, "cut short")
}

func TestTwoTransfersWithOneHandleAreAFault(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	_, _, chunks := p.startChunks(chunk)
	second, _ := p.announce(chunk)
	p.answer(wire.Accept{Send: second.send.Name(), Handle: wire.DecodeChunk(chunks[0].Header).Handle, Size: chunk}.Encode())
	p.expectFault(p.sender, "the same handle")
}

func TestARailThatHasLostAChunkIsNotWatchedOnceTheTransferIsOver(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	send, receive, chunks := p.startChunks(2 * chunk)
	for _, f := range chunks {
		f.Damage()
	}
	p.Run(2 * bml.TickInterval)
	p.expectMoved(send, receive)
	before := len(p.Sent())
	p.sender.Interest = func() bml.Interest { return bml.Sending }
	p.Run(p.PeerTimeout())
	if slices.ContainsFunc(p.Sent()[before:], func(f *conntest.Frame) bool { return f.Rail == 1 }) {
		t.Error("the second rail is probed, as if a chunk were still on it")
	}
}

func TestChunksAreAsLongAsTheActiveRailTakesWhateverStandsBy(t *testing.T) {
	short := standby(conntest.Sound())
	short.MaxPayload = 1000
	p := newPair(t, withLongChunks(conntest.Sound()), short)
	send, receive, chunks := p.startChunks(8 * longChunk)
	longest := func() (bytes int) {
		for _, f := range p.Held(wire.KindChunk) {
			bytes = max(bytes, len(f.Payload))
		}
		return bytes
	}
	if longest() != longChunk {
		t.Fatalf("the chunks have %d bytes", longest())
	}
	chunks[0].Deliver()
	p.sender.modules[0].Break(1)
	if longest() != short.MaxPayload {
		t.Fatalf("on the standby the chunks have %d bytes", longest())
	}
	p.Loses = func(f *conntest.Frame) bool { return f.Rail == 1 && f.Kind == wire.KindChunkAck } // so that it lasts
	p.Run(p.PeerTimeout() / 4)
	p.expectMoved(send, receive)
	if sent := p.Sent(wire.KindChunk); sent[len(sent)-2].Rail != 0 || len(sent[len(sent)-2].Payload) != longChunk {
		t.Errorf("after the rail has healed, a chunk is %v", sent[len(sent)-2])
	}
}
