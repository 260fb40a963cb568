// Package bulk copies to memory that another processor has lately read, and will read next.
//
// There are two ways to do that. A cached copy leaves the bytes in this processor's cache, from
// where the reader fetches them. A streaming copy sends them to memory. Between cores that share
// a cache the first is faster. Between dies or sockets the second can be more than twice as
// fast, for the writer and for the reader. Where two ranks run may change at any time, and a
// virtual machine hides it. So a [Copier] times both ways now and then, and uses the faster.
//
// Either way, the bytes are seen before the stores that follow the copy.
//
// The assembly is safe because it touches only the bytes of two slices, which hold no
// pointers. The package uses unsafe only to learn how an address is aligned.
package bulk

import (
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// MinSize is the length of the shortest copy that may stream.
	MinSize = 1 << minShift
	// Each power of two from there is a class of lengths, and the last has all that are longer.
	minShift, classes = 10, 4
	// period is the number of copies in a class from one trial to the next.
	period = 128
	// conviction is how many trials it takes to overturn a long run of the other outcome. One
	// that an interrupt has spoilt must not.
	conviction = 2
	// margin is the most that streaming may take, of the time of a cached copy, to win a trial.
	margin = 0.6
)

// A Copier copies to one reader. Its zero value is ready, and its calls must not overlap.
type Copier struct {
	choices [classes]choice
	drained atomic.Uint32 // a store to it waits for all earlier stores
}

// Copy copies src to dst, which is at least as long and does not overlap it.
func (c *Copier) Copy(dst, src []byte) {
	if len(src) < MinSize || !canStream {
		copy(dst, src)
		return
	}
	choice := &c.choices[min(bits.Len(uint(len(src)>>minShift))-1, classes-1)]
	streams, timed := choice.next()
	var began time.Time
	if timed {
		c.drained.Store(0)
		began = time.Now()
	}
	if streams {
		stream(dst, src)
	} else {
		copyCached(dst, src)
	}
	if timed {
		c.drained.Store(0)
		choice.took(streams, float32(time.Since(began))/float32(len(src)))
	}
}

// A choice is the way to copy one class of lengths. A trial is two copies that are timed: a cached
// one, and then one that streams.
type choice struct {
	copies uint8   // since the last trial began
	votes  int8    // above zero if streaming has lately won
	cached float32 // the nanoseconds for each byte of the trial's first copy
}

// next returns the way of the next copy, and whether it is part of a trial.
func (c *choice) next() (streams, timed bool) {
	turn := c.copies
	c.copies = (turn + 1) % period
	if turn < 2 {
		return turn == 1, true
	}
	return c.votes > 0, false
}

// took hears the time for each byte of a copy in a trial. Streaming must win clearly, since it
// also sends the reader to memory, which the writer cannot time.
func (c *choice) took(streamed bool, perByte float32) {
	switch {
	case !streamed:
		c.cached = perByte
	case perByte < c.cached*margin:
		c.votes = min(c.votes+1, conviction)
	default:
		c.votes = max(c.votes-1, 1-conviction)
	}
}
