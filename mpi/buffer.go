package mpi

import (
	"math"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml"
)

// maxAllocation bounds, in bytes, what this package allocates for one message
// or one call of Alloc.
const maxAllocation = min(1<<40, math.MaxInt)

// bytesOf returns the memory of buf and the layout of its elements.
func bytesOf[T any](buf []T) ([]byte, pml.Layout, error) {
	t := layout.Of[T]()
	if t.Err != nil {
		return nil, pml.Layout{}, notPlain(t)
	}
	return layout.Bytes(buf), wireLayout(t), nil
}

func wireLayout(t *layout.Type) pml.Layout { return pml.Layout{Signature: t.Wire, Size: t.Size} }

func notPlain(t *layout.Type) error {
	return invalidf("%w; use SendValue and RecvValue for such a type", t.Err)
}

// accepts reports whether c can carry elements of type t. It is inlined, and
// leaves the explaining to refusal.
func (c *Comm) accepts(t *layout.Type) bool { return t.Err == nil && c.live() }

// refusal returns the error of an operation that c does not accept.
func (c *Comm) refusal(op string, t *layout.Type, peer, tag int) error {
	if t.Err != nil {
		return c.errorf(op, peer, tag, notPlain(t))
	}
	return c.errorf(op, peer, tag, c.whyUnusable())
}

// Alloc returns n zeroed elements of memory that ranks on the same node copy
// from and to directly, which makes large messages faster. It is not
// collective. Where no transport can share memory it comes from the Go heap.
// It must not be used after [Free], or after the runtime is closed or aborted,
// which frees it too. Too little memory gives syscall.ENOMEM.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return nil, c.refusal("Alloc", t, Undefined, Undefined)
	}
	if n < 0 || n > maxAllocation/max(int(t.Size), 1) {
		return nil, c.invalid("Alloc", "%d elements of %d bytes: the size must be from 0 to %d bytes", n, t.Size, maxAllocation)
	}
	if n == 0 || t.Size == 0 {
		return make([]T, n), nil
	}
	memory, err := c.rt.engine.Alloc(n * int(t.Size))
	if err != nil {
		return nil, renamed(err, "Alloc")
	}
	return layout.Slice[T](memory, n), nil
}

// Free releases a slice that [Alloc] returned on any communicator of c's
// runtime. No operation may still be using it.
func Free[T any](c *Comm, buf []T) error {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return c.refusal("Free", t, Undefined, Undefined)
	}
	memory := layout.Bytes(buf[:cap(buf)])
	if len(memory) == 0 {
		return nil
	}
	return renamed(c.rt.engine.Free(memory), "Free")
}
