package reliable

import (
	"unsafe"

	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// These bound the memory for what may have to be retransmitted, bookkeeping included. All peers
// together have maxKeptTotal, beyond one frame for each. Acks keep a near peer far below fairKept. A
// far one needs its path's bandwidth times its delay, and may have that as long as
// reservedKept is left for the others.
const (
	maxKeptTotal = 32 << 20
	fairKept     = 4 << 20
	reservedKept = 8 << 20
	// ackEvery is the weight of the frames after which an ack is asked for.
	ackEvery = 1 << 20
)

// An outbox numbers the frames for one peer, across all rails, and keeps those that might
// have to be retransmitted.
//
// Invariant: the kept frames are the last of the sequence. A frame on a trusted path is
// kept only while an earlier one from another path is, since it then takes up room in the
// receiver's inbox.
type outbox struct {
	next, acked uint32
	kept        fifo.Ring[keptFrame]
	bytes       int // of their payloads
	weight      int // of them, and of the chunks that are kept
	split       splitFrame
	lost        int    // the kept frames that must be retransmitted
	safeFrom    uint32 // this and later frames went by trusted paths
	unasked     int    // the weight of the frames since an ack was last asked for
	// news is the last run of frames that are news, if it may be unacknowledged.
	news   struct{ from, to uint32 }
	agedAt uint32 // acked, when age last did its work
}

type keptFrame struct {
	Flight
	frame   wire.Frame
	message bool // it carries a message of the program's
	payload slab.Chain
}

func newOutbox(first uint32) outbox {
	o := outbox{next: first, acked: first, safeFrom: first, agedAt: first}
	o.news.from, o.news.to = first, first
	return o
}

// age moves up the run of news, if it is so old that the sequence might come round to it.
func (o *outbox) age() (due bool) {
	if o.acked-o.agedAt < 1<<30 {
		return false
	}
	o.agedAt = o.acked
	if o.unackedNews() == 0 {
		o.news.from, o.news.to = o.acked, o.acked
	}
	return true
}

// sentNews notes that the last frame was news.
func (o *outbox) sentNews() {
	if o.news.to != o.next-1 {
		o.news.from = o.next - 1
	}
	o.news.to = o.next
}

// unackedNews returns how many frames of the last run of news are unacknowledged.
func (o *outbox) unackedNews() int {
	n := o.news.to - o.acked
	if n > o.next-o.acked {
		return 0
	}
	return int(min(n, o.news.to-o.news.from))
}

// oldest returns the number of the first kept frame.
func (o *outbox) oldest() uint32 { return o.next - uint32(o.kept.Len()) }

// hasRoom reports whether more weight may be kept, when all outboxes keep a total.
func (o *outbox) hasRoom(more, total int) bool {
	if o.weight+more > fairKept {
		total += reservedKept
	}
	return total+more <= maxKeptTotal
}

// wantsAck reports whether a frame of the given weight should ask to be acknowledged at once, so that
// no outbox fills up.
func (o *outbox) wantsAck(more, total int) bool {
	return o.unasked+more >= ackEvery || total >= maxKeptTotal/2
}

// weight returns the memory that a kept frame takes.
func weight(size int) int { return int(unsafe.Sizeof(keptFrame{})) + slab.Footprint(size) }

// MayKeep reports whether there is room to Keep so many bytes.
func (c *Conn) MayKeep(size int) bool { return c.out.hasRoom(size, c.endpoint.keptWeight) }

// Keep records that more or fewer bytes of chunks are kept for retransmission.
func (c *Conn) Keep(change int) {
	c.out.weight += change
	c.endpoint.keptWeight += change
}

// needless returns how many of the kept frames are no longer needed.
func (o *outbox) needless() int {
	if !wire.After(o.safeFrom, o.acked) {
		return o.kept.Len()
	}
	return max(0, int(int32(o.acked-o.oldest())))
}
