// Package staging recycles the copies in which messages wait on their way from or to a
// program's memory, so that a loop of views or of buffered sends does not drive the collector.
package staging

import (
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/internal/strided"
)

// The sizes of pooled copies are the powers of two from 1<<minShift to 1<<maxShift.
const minShift, maxShift = 6, 24

// A Pool is safe for concurrent use, and its zero value is empty. Allocate it apart from its
// owner, since Go's runtime holds on to a sync.Pool for a collection after its last use.
type Pool struct {
	sizes  [maxShift - minShift + 1]sync.Pool
	sweeps atomic.Uint32
}

// A Copy is memory for the packed form of a view.
type Copy struct {
	// Bytes is as long as the packed form. Its contents are arbitrary at first.
	Bytes []byte

	view strided.View
	// placed is how much of a message that is being received has reached the view. Bytes need not have that part.
	placed int
	pool   *Pool
	home   *sync.Pool // nil if it is not recycled
}

// Get returns a copy for a view, which must be released. It fails only for want of memory.
func (p *Pool) Get(v *strided.View) (*Copy, error) {
	c, err := p.Plain(v.Len())
	if err == nil {
		c.reuse(v)
	}
	return c, err
}

// Plain is Get for so many bytes, and no view.
func (p *Pool) Plain(size int) (*Copy, error) {
	class := classOf(size)
	if class >= len(p.sizes) {
		return p.newCopy(size, size, nil)
	}
	home := &p.sizes[class]
	c, ok := home.Get().(*Copy)
	if !ok {
		return p.newCopy(size, 1<<(minShift+class), home)
	}
	c.Bytes = c.Bytes[:size]
	return c, nil
}

// classOf returns the index of the least pooled size that holds so many bytes.
func classOf(size int) int { return bits.Len(uint(max(size, 1)-1) >> minShift) }

func (c *Copy) reuse(v *strided.View) {
	c.view, c.placed = *v, 0
	c.Bytes = c.Bytes[:v.Len()]
}

// Keep is Get for a copy that stays the caller's, and can be used again after Release.
func (p *Pool) Keep(v *strided.View) (*Copy, error) {
	c, err := p.newCopy(v.Len(), v.Len(), nil)
	if err == nil {
		c.reuse(v)
	}
	return c, err
}

func (p *Pool) newCopy(size, capacity int, home *sync.Pool) (*Copy, error) {
	bytes, err := memory.Make[byte](capacity)
	if err != nil {
		return nil, fmt.Errorf("copying the message: %w", err)
	}
	return &Copy{Bytes: bytes[:size], pool: p, home: home}, nil
}

// Release gives the copy back. It does nothing if that is nil.
func (c *Copy) Release() {
	if c != nil && c.home != nil {
		c.Detach()
		c.home.Put(c)
	}
}

// Detach has the copy forget its view, whose memory it then no longer keeps alive.
func (c *Copy) Detach() { c.view = strided.View{} }

// View returns the view that the copy is for.
func (c *Copy) View() *strided.View { return &c.view }

// Pack fills the copy from its view.
func (c *Copy) Pack() { c.view.Pack(c.Bytes, 0, c.order()) }

// Expect readies the copy for a new message to its view, whose blocks must not overlap.
func (c *Copy) Expect() { c.placed = 0 }

// Unpack has the first n bytes of the message in the view. It takes from the copy those that
// are not there yet.
func (c *Copy) Unpack(n int) {
	if c.placed < n {
		c.view.Unpack(c.Bytes[c.placed:n], c.placed, c.order())
		c.placed = n
	}
}

// Store moves the part of the message at an offset straight to the view. What comes before it
// must be in the copy or in the view.
func (c *Copy) Store(offset int, part []byte) {
	c.Unpack(offset)
	// Another processor has written the part, and it is fetched fastest in order.
	c.view.Unpack(part, offset, strided.Forward)
	c.placed = offset + len(part)
}

// Whole reports whether Bytes has all of the message that has come.
func (c *Copy) Whole() bool { return c.placed == 0 }

// Gather puts the message that has come, which is as long as dst, together again.
func (c *Copy) Gather(dst []byte) {
	n := c.view.Pack(dst[:min(c.placed, len(dst))], 0, strided.Forward)
	copy(dst[n:], c.Bytes[n:])
}

// wideSpan is the span, in bytes, from which a view may not fit in the nearest cache and the TLB.
const wideSpan = 64 << 10

// order has sweeps over wide views go forward and backward in turn. A halo exchange sweeps the
// same pages several times. If they are too many for the caches or the TLB, a sweep in the same
// order finds none of them there, and one that turns back finds all that fit.
func (c *Copy) order() strided.Order {
	if len(c.view.Memory()) < wideSpan || c.pool.sweeps.Add(1)%2 == 0 {
		return strided.Forward
	}
	return strided.Backward
}
