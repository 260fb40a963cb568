package reliable

import (
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// maxKeptFrames and maxKeptBytes bound what is kept for one peer, and maxKeptTotal for
// all, beyond one frame for each.
const (
	maxKeptFrames = 4096
	maxKeptBytes  = 4 << 20
	maxKeptTotal  = 32 << 20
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
	bytes       int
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

// hasRoom reports whether a payload may be kept, when all outboxes keep total bytes.
func (o *outbox) hasRoom(size, total int) bool {
	return o.kept.Len() == 0 || o.kept.Len() < maxKeptFrames && o.bytes+size <= maxKeptBytes && total+size <= maxKeptTotal
}

// wantsAck reports whether a frame of the given size should ask to be acknowledged at once,
// so that the outbox does not fill up.
func (o *outbox) wantsAck(size, total int) bool {
	return o.unasked+weight(size) >= maxKeptBytes/4 || total >= maxKeptTotal/2
}

// weight makes one measure of the limits on frames and on bytes.
func weight(size int) int { return max(size, maxKeptBytes/maxKeptFrames) }

// needless returns how many of the kept frames are no longer needed.
func (o *outbox) needless() int {
	if !wire.After(o.safeFrom, o.acked) {
		return o.kept.Len()
	}
	return max(0, int(int32(o.acked-o.oldest())))
}
