package transfer_test

import (
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func (p *pair) expectCorrupt(want uint64) {
	p.t.Helper()
	if got := p.Ranks[1].Endpoint.Stats().Corrupt; got != want {
		p.t.Fatalf("%d frames have failed their checksums; want %d", got, want)
	}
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

// longChunk is long enough for its sum to follow it.
const longChunk = 256 << 10

func withLongChunks(rail conntest.Rail) conntest.Rail {
	rail.MaxPayload, rail.ChunkSize, rail.EagerLimit, rail.PipelineLimit = longChunk, longChunk, chunk, chunk
	return rail
}

func TestALongChunkCountsOnlyOnceItsSumHasComeBeforeOrAfterIt(t *testing.T) {
	for _, order := range [][]wire.Kind{{wire.KindChunk, wire.KindChunkSum}, {wire.KindChunkSum, wire.KindChunk}} {
		for damaged := range uint64(2) {
			p := newPair(t, withLongChunks(conntest.Sound()))
			send, receive, chunks := p.startChunks(longChunk + 1)
			chunks[1].Deliver()
			chunks[0].Payload[100] ^= byte(damaged)
			chunks[0].DeliverPart(longChunk / 3)
			for _, k := range order {
				p.expectPending(receive)
				p.Only(k).Deliver()
			}
			p.Settle()
			p.expectCorrupt(damaged)
			p.expectSent(wire.KindChunkSum, 1)
			p.expectMoved(send, receive)
		}
	}
}

func TestNoSumFollowsOnARailThatMayLoseItOrNeedsNone(t *testing.T) {
	for _, rail := range []conntest.Rail{conntest.BestEffort(), conntest.Trusted()} {
		p := newPair(t, withLongChunks(rail))
		send, receive := p.start(2 * longChunk)
		p.Settle()
		p.expectSent(wire.KindChunkSum, 0)
		p.expectMoved(send, receive)
	}
}
