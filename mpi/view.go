package mpi

import (
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml"
)

// A View is scattered elements of a slice, such as a column of a matrix or a
// face of a block, that travel as one message. That message is a plain run of
// T, so the other side may use a slice or a view of another shape.
//
// A View refers to its slice, and can be made once and used many times. One
// made with bad arguments is empty, and reports them when it is used. The zero
// View is empty.
//
// Elements that are not contiguous need memory for a copy. With none, a call
// gives syscall.ENOMEM, and sends or receives nothing.
type View[T any] struct {
	viewBuffer
	// plain says that the view is sound and T has no pointers. Otherwise it has no bytes, only a
	// shape over buf.
	plain bool
	buf   []T
	err   error
}

func newView[T any](maker string, buf []T, shape strided.Shape, first int, err error) View[T] {
	if err != nil {
		return View[T]{err: invalidf("%s: %w", maker, err)}
	}
	t := layout.Of[T]()
	if size := max(int(t.Size), 1); shape.Len() > maxAllocation/size {
		return View[T]{err: invalidf("%s: %d elements take more than %d bytes", maker, shape.Len(), maxAllocation)}
	}
	v := View[T]{plain: t.Err == nil, buf: buf[first:]}
	v.layout = wireLayout(t)
	if v.plain {
		v.memory.Set(layout.Bytes(v.buf), int(t.Size), &shape)
	} else {
		v.memory.Set(nil, 0, &shape)
	}
	return v
}

// Strided views count blocks of blockLen elements, whose starts lie stride
// apart, from the start of buf. Column j of a row-major matrix is
// Strided(m[j:], rows, 1, cols).
func Strided[T any](buf []T, count, blockLen, stride int) View[T] {
	shape, err := strided.Vector(len(buf), count, blockLen, stride)
	return newView("Strided", buf, shape, 0, err)
}

// Indexed views the blocks of lengths[i] elements at offsets[i], in that order.
// If lengths is nil, each block is one element.
func Indexed[T any](buf []T, offsets, lengths []int) View[T] {
	shape, first, err := strided.Blocks(len(buf), offsets, lengths)
	return newView("Indexed", buf, shape, first, err)
}

// Subarray views a box in the row-major array with the given sizes that buf
// holds: in dimension d, subsizes[d] elements from starts[d].
func Subarray[T any](buf []T, sizes, subsizes, starts []int) View[T] {
	shape, first, err := strided.Box(len(buf), sizes, subsizes, starts)
	return newView("Subarray", buf, shape, first, err)
}

// Len returns the number of elements in v.
func (v View[T]) Len() int { return v.memory.Shape().Len() }

// Err returns an ErrInvalid if v was made with bad arguments.
func (v View[T]) Err() error { return v.err }

// Pack copies v's elements to dst. Like copy, it stops when either runs out,
// and returns their number. The two may overlap.
func (v View[T]) Pack(dst []T) int {
	dst = dst[:min(len(dst), v.Len())]
	if v.reaches(dst) {
		apart := make([]T, len(dst))
		v.Pack(apart)
		return copy(dst, apart)
	}
	if v.plain {
		v.memory.Pack(layout.Bytes(dst), 0, strided.Forward)
		return len(dst)
	}
	n := 0
	for start, run := range v.memory.Shape().All {
		if n == len(dst) {
			break
		}
		n += copy(dst[n:], v.buf[start:start+run])
	}
	return n
}

// Unpack copies src to v's elements. Like copy, it stops when either runs out,
// and returns their number. The two may overlap.
func (v View[T]) Unpack(src []T) int {
	src = src[:min(len(src), v.Len())]
	if v.reaches(src) {
		src = slices.Clone(src)
	}
	if v.plain {
		v.memory.Unpack(layout.Bytes(src), 0, strided.Forward)
		return len(src)
	}
	n := 0
	for start, run := range v.memory.Shape().All {
		if n == len(src) {
			break
		}
		n += copy(v.buf[start:start+run], src[n:])
	}
	return n
}

// reaches reports whether a move between s and the view's blocks could overwrite what it has yet to read.
func (v *View[T]) reaches(s []T) bool {
	shape := v.memory.Shape()
	return !shape.Contiguous() && layout.Overlap(layout.Bytes(s), layout.Bytes(v.buf[:shape.Span()]))
}

// A viewBuffer is a view as the buffer of an operation.
type viewBuffer struct {
	memory strided.View
	layout pml.Layout
}

// A viewUse is what an operation does with a view.
type viewUse bool

const (
	toSend    viewUse = false
	toReceive viewUse = true
)

// check returns why the view is unfit for a use, if it is. It makes the zero View ready.
func (v *View[T]) check(u viewUse) error {
	switch t := layout.Of[T](); {
	case t.Err != nil:
		return notPlain(t)
	case v.err != nil:
		return v.err
	case u == toReceive && v.memory.Overlaps():
		return invalidf("the view's blocks overlap, so it can only be sent")
	default:
		v.layout = wireLayout(t)
		return nil
	}
}

// checkOn is check for an operation on a communicator, which must be usable.
func (v *View[T]) checkOn(c *Comm, u viewUse) error {
	if v.plain && c.live() && (u == toSend || !v.memory.Overlaps()) {
		return nil
	}
	if err := v.check(u); err != nil || c.live() {
		return err
	}
	return c.whyUnusable()
}
