package transfer_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAReceiverTakesOnlyAsMuchAsItWants(t *testing.T) {
	for size, chunks := range map[int]int{0: 0, 1: 1, chunk + 1: 2} {
		p := newPair(t, conntest.Trusted())
		send, announcement := p.announce(4 * chunk)
		receive := p.match(announcement, size)
		p.Settle()
		p.expectMoved(send, receive)
		p.expectSent(wire.KindChunk, chunks)
	}
}

func TestALongMessageIsGotFromTheRegionThatItsSenderOffers(t *testing.T) {
	p := newPair(t, conntest.Trusted(), withMemory(conntest.Trusted()))
	send, receive := p.start(5 * chunk)
	p.expectPending(send, receive)
	if receive.loan.Out != 1 {
		t.Errorf("%d loans are out", receive.loan.Out)
	}
	p.Run(2 * p.PeerTimeout())
	p.expectMoved(send, receive)
	p.expectSent(wire.KindAccept, 0)
	if stats := p.receiver.endpoint.Stats(); stats.RemoteReads != 1 || stats.Steps == 0 {
		t.Errorf("the counters are %+v", stats)
	}
}

func TestAGetIsMadeByTheTransportThatMadeTheKey(t *testing.T) {
	p := newPair(t, withMemory(conntest.Trusted()), withMemory(conntest.Trusted()))
	p.sender.modules[0].Regions.RegisterError = errors.New("no memory is left to pin")
	send, receive := p.start(2 * chunk)
	p.Settle()
	p.expectMoved(send, receive)
	p.expectSent(wire.KindAccept, 0)
}

func TestWhenRemoteMemoryFailsTheMessageGoesInChunks(t *testing.T) {
	refusal := &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("not permitted")}
	for name, c := range map[string]struct {
		register, start, end error
		resets               int
	}{
		"it cannot be registered":  {register: refusal},
		"the get is refused":       {start: refusal},
		"the get finds no path":    {start: errors.New("connection lost"), resets: 1},
		"the get fails on its way": {end: refusal},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, withMemory(conntest.Trusted()))
			p.sender.modules[0].Regions.RegisterError = c.register
			p.receiver.modules[0].Regions.CopyError = c.start
			send, receive := p.start(2 * chunk)
			if c.end != nil {
				p.Copies()[0].End(c.end)
			}
			p.Run(2 * p.PeerTimeout())
			p.expectMoved(send, receive)
			if resets := p.receiver.modules[0].Resets; resets != c.resets || p.receiver.endpoint.Stats().RemoteReads != 0 {
				t.Errorf("the path was reset %d times, and the counters are %+v", resets, p.receiver.endpoint.Stats())
			}
		})
	}
}

func TestAChunkThatComesDuringAGetIsDiscarded(t *testing.T) {
	p := newPair(t, withMemory(conntest.Trusted()))
	send, receive := p.start(chunk + 1)
	p.sender.sendUnsequenced(wire.Chunk{Handle: 1, ChunkSize: chunk + 1}.Encode(), make([]byte, chunk+1))
	p.Only(wire.KindChunk).Deliver()
	p.expectPending(receive)
	p.Settle()
	p.expectMoved(send, receive)
}

func TestOnlySoManyMessagesMoveAtOnceAndTheRestWaitTheirTurn(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	var sends, receives []*op
	for range 70 {
		send, receive := p.start(chunk)
		sends, receives = append(sends, send), append(receives, receive)
	}
	p.expectSent(wire.KindAccept, 64)
	p.Settle()
	for i := range sends {
		p.expectMoved(sends[i], receives[i])
	}
}

func TestALateChunkOfOneMessageDoesNotLandInTheNext(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	send, _, late := p.startChunks(chunk)
	p.Settle()
	send.send.Release()
	send, receive := p.start(chunk)
	late[0].Deliver()
	p.Settle()
	p.expectMoved(send, receive)
}

func TestARailThatStalledInAChunkCannotWriteOverTheCopyThatWasVerified(t *testing.T) {
	p := newPair(t, conntest.Sound(), standby(conntest.Sound()))
	send, receive, chunks := p.startChunks(2 * chunk)
	stalled := chunks[0]
	stalled.DeliverPart(10)
	p.sender.modules[0].Break(1)
	p.Held(wire.KindChunk)[0].Deliver()
	clear(stalled.Payload)
	stalled.DeliverPart(20)
	p.Settle()
	stalled.DeliverPart(30) // the receive is over now
	p.expectMoved(send, receive)
}

func TestAChunkThatArrivesAgainIsAcknowledgedAgainAndSoIsEveryTick(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	p.start(chunk) // it has had no chunk, so there is nothing to acknowledge
	p.Only(wire.KindAccept).Deliver()
	p.Only(wire.KindChunk).Drop()
	_, _, chunks := p.startChunks(3 * chunk)
	chunks[1].Deliver()
	p.expectSent(wire.KindChunkAck, 0)
	chunks[1].Deliver()
	p.expectSent(wire.KindChunkAck, 1)
	p.receiver.modules[0].SetFull(true)
	p.Pass(bml.TickInterval)
	p.receiver.modules[0].SetFull(false)
	p.Progress()
	p.expectSent(wire.KindChunkAck, 2)
	want := wire.ChunkAck{Handle: 2, Mask: [2]uint64{0b10}}
	if got := wire.DecodeChunkAck(p.Held(wire.KindChunkAck)[1].Header); got != want {
		t.Errorf("got %+v; want %+v", got, want)
	}
}

func TestWhenChunksAreShortenedTheVerifiedStartStandsAndLongOnesAreLate(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, receive, chunks := p.startChunks(3 * chunk)
	chunks[0].Deliver()
	chunks[2].Deliver()
	const short = chunk / 4
	for i := 4; i < 12; i++ {
		p.expectPending(receive)
		p.sender.sendUnsequenced(wire.Chunk{Handle: 1, Index: uint64(i), ChunkSize: short, Division: 1}.Encode(), send.buf[i*short:][:short])
		held := p.Held(wire.KindChunk)
		held[len(held)-1].Deliver()
		chunks[1].Deliver()
	}
	p.Settle()
	p.expectMoved(send, receive)
}

func TestAChunkThatIsNoPartOfItsMessageIsAFaultAndIsNotStored(t *testing.T) {
	const size = 200*chunk + 1
	for name, c := range map[string]struct {
		index       uint64
		chunk, size int
	}{
		"no chunk size":           {1, 0, 0},
		"an unrelated chunk size": {1, chunk - 1, chunk - 1},
		"too long":                {1, chunk, chunk + 1},
		"too short":               {1, chunk, chunk - 1},
		"beyond the mask":         {129, chunk, chunk},
		"beyond the message":      {1 << 56, chunk, chunk},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, conntest.Trusted())
			_, receive, chunks := p.startChunks(size)
			chunks[0].Deliver()
			p.sender.sendUnsequenced(wire.Chunk{Handle: 1, Index: c.index, ChunkSize: uint32(c.chunk)}.Encode(), bytes.Repeat([]byte{1}, c.size))
			p.Held(wire.KindChunk)[len(chunks)-1].Deliver()
			p.expectFault(p.receiver, "no part of its message")
			if !bytes.Equal(receive.buf[chunk:], make([]byte, size-chunk)) {
				t.Error("it has been stored")
			}
		})
	}
}

func TestAnEmptyChunkJustPastTheEndIsAFault(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	p.start(2 * chunk)
	p.sender.sendUnsequenced(wire.Chunk{Handle: 1, Index: 2, ChunkSize: chunk}.Encode(), nil)
	p.Only(wire.KindChunk).Deliver()
	p.expectFault(p.receiver, "no part of its message")
}
