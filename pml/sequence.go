package pml

import (
	"bytes"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

const (
	// maxKeptFrames and maxKeptBytes bound what is kept for one peer, and
	// maxKeptTotal for all, beyond one frame for each.
	maxKeptFrames = 4096
	maxKeptBytes  = 4 << 20
	maxKeptTotal  = 32 << 20
	// maxEarlyFrames and maxEarlyBytes bound what waits for a gap to fill. A
	// peer that keeps to the limits above stays far below them.
	maxEarlyFrames = 1 << 20
	maxEarlyBytes  = 64 << 20

	frameMaskBits = 256
)

// An outbox numbers the frames for one peer, across all rails, and keeps those
// that might have to be sent again.
//
// Invariant: the kept frames are the last kept.len of the sequence. A frame on
// a trusted path is kept only while an earlier one from another path is, since
// it then takes up room in the receiver's inbox.
type outbox struct {
	next, acked uint32
	kept        ring[keptFrame]
	bytes       int
	lost        int    // the kept frames that must be sent again
	safeFrom    uint32 // this and later frames went by trusted paths
	unasked     int    // the weight of the frames since an ack was last asked for
	// news is the last run of frames that are news, if it may be unacknowledged.
	news   struct{ from, to uint32 }
	agedAt uint32 // acked, when ageMarks last did its work
}

type keptFrame struct {
	flight
	kind    kind
	message bool // it carries a message of the program's
	payload slab.Chain
	body    body
}

func (o *outbox) init(first uint32) {
	o.next = first
	o.acked = first
	o.safeFrom = first
	o.agedAt = first
	o.news.from, o.news.to = first, first
}

// unacked reports whether a frame has been sent and not acknowledged.
func (o *outbox) unacked(frame uint32) bool { return frame-o.acked < o.next-o.acked }

// ageMarks moves up the numbers that are kept of frames long acknowledged, before the sequence
// comes round to them again.
func (e *Engine) ageMarks(p *peer) {
	o := &p.out
	if o.acked-o.agedAt < 1<<30 {
		return
	}
	o.agedAt = o.acked
	if o.unackedNews() == 0 {
		o.news.from, o.news.to = o.acked, o.acked
	}
	for _, c := range e.comms.sorted() {
		if l := c.lanes[p.rank]; l != nil && !o.unacked(l.lastFrame) {
			l.lastFrame = o.acked - 1
		}
	}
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
func (o *outbox) oldest() uint32 { return o.next - uint32(o.kept.len) }

func (o *outbox) hasRoom(size int, total *sentTotals) bool {
	return o.kept.len == 0 ||
		o.kept.len < maxKeptFrames && o.bytes+size <= maxKeptBytes && total.keptBytes+size <= maxKeptTotal
}

// wantsAck reports whether a frame of the given size should ask to be
// acknowledged at once, so that the outbox does not fill up.
func (o *outbox) wantsAck(size int, total *sentTotals) bool {
	return o.unasked+weight(size) >= maxKeptBytes/4 || total.keptBytes >= maxKeptTotal/2
}

// weight makes one measure of the limits on frames and on bytes.
func weight(size int) int { return max(size, maxKeptBytes/maxKeptFrames) }

// acknowledged returns how many kept frames are no longer needed.
func (o *outbox) acknowledged() int {
	if !after(o.safeFrom, o.acked) {
		return o.kept.len
	}
	return max(0, int(int32(o.acked-o.oldest())))
}

// sentTotals sums over the outboxes of all peers.
type sentTotals struct {
	keptBytes int
	timed     int // flights in congestion windows
}

// An inbox puts one peer's sequenced frames in order, and drops duplicates.
//
// Invariant: every frame before next has been acted on, once, and early holds
// only frames after next.
type inbox struct {
	next     uint32
	reported uint32 // next, as last sent to the peer
	early    map[uint32]earlyFrame
	bytes    int
}

type earlyFrame struct {
	header  header
	payload []byte
}

func (in *inbox) init(first uint32) { in.next, in.reported = first, first }

// duplicate reports whether a frame other than the next has arrived before.
func (in *inbox) duplicate(sequence uint32) bool {
	_, held := in.early[sequence]
	return held || after(in.next, sequence)
}

// hold copies a frame that is ahead of its turn, unless that breaks a limit.
func (in *inbox) hold(sequence uint32, h header, payload []byte) bool {
	if sequence-in.next > maxEarlyFrames || in.bytes+len(h)+len(payload) > maxEarlyBytes {
		return false
	}
	if in.early == nil {
		in.early = make(map[uint32]earlyFrame)
	}
	in.early[sequence] = earlyFrame{bytes.Clone(h), bytes.Clone(payload)}
	in.bytes += len(h) + len(payload)
	return true
}

// takeNext removes the next frame, if it came early.
func (in *inbox) takeNext() (earlyFrame, bool) {
	f, ok := in.early[in.next]
	if ok {
		delete(in.early, in.next)
		in.bytes -= len(f.header) + len(f.payload)
		in.next++
	}
	return f, ok
}

// mask tells which of the frames after next have arrived.
func (in *inbox) mask() (words [frameMaskBits / 64]uint64) {
	for sequence := range in.early {
		if i := sequence - in.next - 1; i < frameMaskBits {
			words[i/64] |= 1 << (i % 64)
		}
	}
	return words
}
