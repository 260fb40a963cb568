package transfer_test

import (
	"testing"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// sumEarly returns how many chunks a send sums while it waits.
func sumEarly(send *op) (sums int) {
	for send.send.SumEarly() {
		sums++
	}
	return sums
}

func (p *pair) expectCorrupt(want uint64) {
	p.t.Helper()
	if got := p.Ranks[1].Endpoint.Stats().Corrupt; got != want {
		p.t.Fatalf("%d frames have failed their checksums; want %d", got, want)
	}
}

func TestASenderSumsAFewChunksEarlyIfTheyWillNeedIt(t *testing.T) {
	for _, c := range []struct {
		rail       conntest.Rail
		size, sums int
	}{
		{conntest.Sound(), 9 * chunk, 4},
		{conntest.Sound(), chunk + 1, 2},
		{conntest.Trusted(), 9 * chunk, 0},
		{withMemory(conntest.Sound()), 9 * chunk, 0},
	} {
		p := newPair(t, c.rail)
		send, receive := p.start(c.size)
		if got := sumEarly(send); got != c.sums {
			t.Errorf("%d chunks were summed; want %+v", got, c)
		}
		p.Settle()
		p.expectMoved(send, receive)
		p.expectCorrupt(0)
	}
}

func TestAChunkThatWasSummedEarlyIsNotSummedAgain(t *testing.T) {
	p := newPair(t, conntest.Sound())
	send, _ := p.start(chunk)
	sumEarly(send)
	sum := crc.Sum(send.buf)
	clear(send.buf)
	p.Only(wire.KindAccept).Deliver()
	if !p.Only(wire.KindChunk).Header.Covers(sum) {
		t.Error("it was")
	}
}

func TestAnEarlySumIsNotUsedForAChunkThatTheReceiverHasCutShort(t *testing.T) {
	p := newPair(t, conntest.Sound())
	send, announcement := p.announce(3 * chunk)
	sumEarly(send)
	receive := p.match(announcement, chunk+1)
	p.Settle()
	p.expectCorrupt(0)
	p.expectMoved(send, receive)
}

func TestAnEarlySumIsNotUsedForTheNextSend(t *testing.T) {
	p := newPair(t, conntest.Sound())
	send, _ := p.start(chunk)
	sumEarly(send)
	p.Settle()
	send.send.Release()
	send, receive := p.start(chunk)
	p.Settle()
	p.expectCorrupt(0)
	p.expectMoved(send, receive)
}

func TestChunksThatArriveSideBySideInPartsHaveTheRightSums(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	send, receive, chunks := p.startChunks(3 * chunk)
	chunks[1].DeliverPart(10)
	chunks[0].DeliverPart(30)
	chunks[1].DeliverPart(20)
	chunks[0].Deliver()
	chunks[1].Deliver()
	chunks[2].DeliverPart(chunk)
	p.Settle()
	p.expectCorrupt(0)
	p.expectMoved(send, receive)
}

func TestDamageInAPartThatWasSummedOnItsWayIsFound(t *testing.T) {
	p := newPair(t, conntest.Sound())
	send, receive, chunks := p.startChunks(chunk)
	chunks[0].Payload[0] ^= 1
	chunks[0].DeliverPart(10)
	chunks[0].Deliver()
	p.expectPending(receive)
	p.Settle()
	p.expectCorrupt(1)
	p.expectMoved(send, receive)
}

func TestThePartialSumOfALongChunkIsNotUsedForAShortenedOne(t *testing.T) {
	p := newPair(t, conntest.Sound())
	send, receive, chunks := p.startChunks(chunk)
	chunks[0].DeliverPart(chunk / 2)
	for range 2 {
		p.Only(wire.KindChunk).Drop()
		p.sender.Conn.FramesLost(p.sender.Path(0))
		p.Progress()
	}
	p.Settle()
	p.expectSent(wire.KindChunk, 2+4)
	p.expectCorrupt(0)
	p.expectMoved(send, receive)
}

func TestTheSumOfAnOfferedChunkIsNotUsedForTheNextSend(t *testing.T) {
	p := newPair(t, conntest.Sound())
	for i := range byte(3) {
		send, receive := p.start(chunk)
		send.buf[0] = i
		p.Settle()
		p.expectCorrupt(0)
		p.expectMoved(send, receive)
	}
}
