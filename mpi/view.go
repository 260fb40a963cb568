package mpi

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/mpi/internal/strided"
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
// Elements that are not contiguous travel in a copy. With no memory for that, a
// call gives syscall.ENOMEM, and sends or receives nothing.
type View[T any] struct {
	buf   []T
	shape strided.Shape
	err   error
}

func newView[T any](maker string, buf []T, shape strided.Shape, err error) View[T] {
	if err != nil {
		return View[T]{err: invalidf("%s: %w", maker, err)}
	}
	if size := max(int(layout.Of[T]().Size), 1); shape.Len() > maxAllocation/size {
		return View[T]{err: invalidf("%s: %d elements take more than %d bytes", maker, shape.Len(), maxAllocation)}
	}
	return View[T]{buf: buf, shape: shape}
}

// Strided views count blocks of blockLen elements, whose starts lie stride
// apart, from the start of buf. Column j of a row-major matrix is
// Strided(m[j:], rows, 1, cols).
func Strided[T any](buf []T, count, blockLen, stride int) View[T] {
	shape, err := strided.Vector(len(buf), count, blockLen, stride)
	return newView("Strided", buf, shape, err)
}

// Indexed views the blocks of lengths[i] elements at offsets[i], in that order.
func Indexed[T any](buf []T, offsets, lengths []int) View[T] {
	shape, err := strided.Blocks(len(buf), offsets, lengths)
	return newView("Indexed", buf, shape, err)
}

// Subarray views a box in the row-major array with the given sizes that buf
// holds: in dimension d, subsizes[d] elements from starts[d].
func Subarray[T any](buf []T, sizes, subsizes, starts []int) View[T] {
	shape, err := strided.Box(len(buf), sizes, subsizes, starts)
	return newView("Subarray", buf, shape, err)
}

// Len returns the number of elements in v.
func (v View[T]) Len() int { return v.shape.Len() }

// Err returns an ErrInvalid if v was made with bad arguments.
func (v View[T]) Err() error { return v.err }

// Pack copies v's elements to dst. Like copy, it stops when either runs out,
// and returns their number.
func (v View[T]) Pack(dst []T) int { return strided.Pack(&v.shape, dst, v.buf) }

// Unpack copies src to v's elements. Like copy, it stops when either runs out,
// and returns their number.
func (v View[T]) Unpack(src []T) int { return strided.Unpack(&v.shape, v.buf, src) }

// A transit is a view's elements on their way, as one run of bytes.
type transit struct {
	bytes  []byte
	layout pml.Layout
	copy   *staged // nil if bytes is the view's own memory
}

func (t transit) release() {
	if t.copy != nil {
		t.copy.release()
	}
}

func (v View[T]) stage(op string, c *Comm, peer, tag int) (transit, error) {
	t := layout.Of[T]()
	switch {
	case !c.accepts(t):
		return transit{}, c.refusal(op, t, peer, tag)
	case v.err != nil:
		return transit{}, c.errorf(op, peer, tag, v.err)
	case peer == ProcNull || t.Size == 0:
		return transit{layout: wireLayout(t)}, nil
	}
	if start, ok := v.shape.Contiguous(); ok {
		return transit{bytes: layout.Bytes(v.buf[start : start+v.Len()]), layout: wireLayout(t)}, nil
	}
	held, err := c.rt.staging.get(v.Len() * int(t.Size))
	if err != nil {
		return transit{}, c.errorf(op, peer, tag, err)
	}
	return transit{held.bytes, wireLayout(t), held}, nil
}

func (v View[T]) outbound(op string, c *Comm, dest, tag int) (transit, error) {
	t, err := v.stage(op, c, dest, tag)
	if t.copy != nil {
		v.Pack(layout.Slice[T](t.bytes, v.Len()))
	}
	return t, err
}

func (v View[T]) inbound(op string, c *Comm, source, tag int) (transit, error) {
	if v.shape.Overlaps() {
		return transit{}, c.errorf(op, source, tag, invalidf("the view's blocks overlap, so it can only be sent"))
	}
	return v.stage(op, c, source, tag)
}

// arrive ends an inbound transit.
func (v View[T]) arrive(t transit, s pml.Status, err error) {
	if t.copy != nil && (err == nil || errors.Is(err, ErrTruncated)) {
		v.Unpack(layout.Slice[T](t.bytes, s.Count))
	}
	t.release()
}

// SendView is [Send] for a view.
func SendView[T any](ctx context.Context, c *Comm, v View[T], dest, tag int) error {
	t, err := v.outbound("SendView", c, dest, tag)
	if err != nil {
		return err
	}
	defer t.release()
	return renamed(c.p.Send(ctx, t.bytes, t.layout, dest, tag, pml.Standard), "SendView")
}

// IsendView is [Isend] for a view.
func IsendView[T any](c *Comm, v View[T], dest, tag int) Request {
	t, err := v.outbound("IsendView", c, dest, tag)
	if err != nil {
		return failedRequest(err)
	}
	r := c.p.Isend(t.bytes, t.layout, dest, tag, pml.Standard)
	if t.copy != nil {
		r.Then(func(pml.Status, error) { t.release() })
	}
	return Request{r}
}

// RecvView is [Recv] for a view, whose blocks must not overlap. A short
// message fills its first elements. Nothing outside the view is touched.
func RecvView[T any](ctx context.Context, c *Comm, v View[T], source, tag int) (Status, error) {
	t, err := v.inbound("RecvView", c, source, tag)
	if err != nil {
		return noMessage(), err
	}
	s, err := c.p.Recv(ctx, t.bytes, t.layout, source, tag)
	v.arrive(t, s, err)
	return statusOf(s), renamed(err, "RecvView")
}

// IrecvView starts a [RecvView].
func IrecvView[T any](c *Comm, v View[T], source, tag int) Request {
	t, err := v.inbound("IrecvView", c, source, tag)
	if err != nil {
		return failedRequest(err)
	}
	r := c.p.Irecv(t.bytes, t.layout, source, tag)
	if t.copy != nil {
		private.Scatter(r, layout.Bytes(v.buf), func(dst []byte) { v.Pack(layout.Slice[T](dst, len(dst)/int(t.layout.Size))) })
		r.Then(func(s pml.Status, err error) { v.arrive(t, s, err) })
	}
	return Request{r}
}
