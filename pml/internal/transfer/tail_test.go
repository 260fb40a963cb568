package transfer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestATailIsWorthCopyingOnlyOnceItIsAcceptedAndIfTheEndIsFarOff(t *testing.T) {
	for roundTrip, want := range map[time.Duration]int{0: 0, 100 * time.Microsecond: 0, 20 * time.Millisecond: 1} {
		p := newPair(t, withLongChunks(conntest.Sound()))
		tails := func() int { return len(slices.Collect(p.sender.transfers.Tails())) }
		p.post(2 * longChunk)
		send := p.offer(2 * longChunk)
		p.Pass(roundTrip)
		p.Only(wire.KindAnnounce).Deliver()
		if tails() > 0 {
			t.Fatal("a send may end before it has been accepted")
		}
		p.Only(wire.KindAccept).Deliver()
		if got := tails(); got != want || send.send.Lacking() != len(send.buf) {
			t.Errorf("with a round trip of %v there are %d tails; want %d", roundTrip, got, want)
		}
	}
}

func TestOnlyWhatIsUnacknowledgedIsCopiedAndThatCountsAsKept(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	send, receive, chunks := p.startChunks(4 * chunk)
	chunks[0].Deliver()
	p.Only(wire.KindChunkAck).Deliver()
	room := func() (bytes int) {
		for step := 1 << 30; step > 0; step /= 2 {
			if p.sender.Conn.MayKeep(bytes + step) {
				bytes += step
			}
		}
		return bytes
	}
	p.Loses = func(f *conntest.Frame) bool { return f.Kind == wire.KindChunk }
	p.Settle()
	before := room()
	successor, message := p.handOver(send)
	if len(successor.buf) != 3*chunk || room() != before-3*chunk {
		t.Errorf("%d bytes were copied, and %d count as kept", len(successor.buf), before-room())
	}
	p.Loses = nil
	p.Run(p.PeerTimeout() / 4)
	successor.send.Release()
	if !slices.Equal(receive.buf, message) || room() != before {
		t.Errorf("the message is wrong, or %d bytes are still kept", before-room())
	}
}

func TestOnAFarLinkTheChunksOfAHugeMessageAreLonger(t *testing.T) {
	for roundTrip, want := range map[time.Duration]int{time.Millisecond: chunk, 10 * time.Millisecond: 4 * chunk} {
		p := newPair(t, conntest.Sound())
		receive, send := p.post(1000*chunk), p.offer(1000*chunk)
		p.Pass(roundTrip)
		p.Settle()
		p.expectMoved(send, receive)
		if got := len(p.Sent(wire.KindChunk)[0].Payload); got != want {
			t.Errorf("with a round trip of %v a chunk has %d bytes; want %d", roundTrip, got, want)
		}
	}
}
