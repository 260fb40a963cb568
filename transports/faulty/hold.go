package faulty

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// A hold that has reached either limit takes no more, and frames pass untouched.
const (
	maxHeldFrames = 256
	maxHeldBytes  = 4 << 20
)

// A hold keeps copies of frames, in the order of sending, until they are due.
type hold struct {
	frames []*heldFrame
	bytes  int
}

type heldFrame struct {
	rank       int
	frame      btl.Frame
	due        time.Duration
	awaitsNext bool // the next frame on its path makes it due
}

func (h *hold) empty() bool { return len(h.frames) == 0 }
func (h *hold) full() bool  { return len(h.frames) >= maxHeldFrames || h.bytes >= maxHeldBytes }

func (h *hold) add(rank int, f *btl.Frame, due time.Duration) *heldFrame {
	c := &heldFrame{rank: rank, due: due, frame: btl.Frame{
		Header: slices.Clone(f.Header), Payload: slices.Clone(f.Payload), Token: ownCopy, Bulk: f.Bulk,
	}}
	h.frames = append(h.frames, c)
	h.bytes += len(f.Payload)
	return c
}

// overtake makes due the frames that were waiting for another to rank.
func (h *hold) overtake(rank int, now time.Duration) {
	for _, c := range h.frames {
		if c.awaitsNext && c.rank == rank {
			c.due, c.awaitsNext = now, false
		}
	}
}

// next returns when the first frame is due, or Forever.
func (h *hold) next() time.Duration {
	next := sched.Forever
	for _, c := range h.frames {
		next = min(next, c.due)
	}
	return next
}

// drain offers each frame that is due to send, lets go of those that it takes,
// and reports whether there were any.
func (h *hold) drain(now time.Duration, send func(*heldFrame) bool) bool {
	return h.remove(func(c *heldFrame) bool { return c.due <= now && send(c) })
}

func (h *hold) forget(rank int) {
	h.remove(func(c *heldFrame) bool { return c.rank == rank })
}

func (h *hold) remove(goes func(*heldFrame) bool) bool {
	before := len(h.frames)
	h.frames = slices.DeleteFunc(h.frames, func(c *heldFrame) bool {
		size := len(c.frame.Payload)
		if !goes(c) {
			return false
		}
		h.bytes -= size
		return true
	})
	return len(h.frames) < before
}

// corrupt flips one bit. The header is hit far more often than its share of the
// bytes would have it, because damage there is the more dangerous.
func (c *heldFrame) corrupt(r *rand.Rand) {
	victim := c.frame.Payload
	if len(victim) == 0 || r.IntN(4) == 0 {
		victim = c.frame.Header
	}
	if len(victim) > 0 {
		victim[r.IntN(len(victim))] ^= 1 << r.IntN(8)
	}
}
