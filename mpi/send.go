package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml"
)

// Send sends buf to rank dest, and returns when buf may be used again. For a
// long message that is only once the receiver has matched it.
//
// T is any type without pointers. Others are refused with ErrInvalid: see [SendValue].
func Send[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) error {
	t := layout.Known[T]()
	if t == nil {
		t = layout.Of[T]()
	}
	if !c.accepts(t) {
		return c.refusal("Send", t, dest, tag)
	}
	return c.p.Send(ctx, layout.Bytes(buf), wireLayout(t), dest, tag, pml.Standard)
}

// Ssend is a synchronous [Send]: it returns only once a receive has matched
// the message.
func Ssend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) error {
	t := layout.Known[T]()
	if t == nil {
		t = layout.Of[T]()
	}
	if !c.accepts(t) {
		return c.refusal("Ssend", t, dest, tag)
	}
	return renamed(c.p.Send(ctx, layout.Bytes(buf), wireLayout(t), dest, tag, pml.Synchronous), "Ssend")
}

// Rsend is MPI's ready send, whose caller knows that the receive is posted. It
// is the same as [Send], so nothing goes wrong if it is not.
func Rsend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) error {
	return renamed(Send(ctx, c, buf, dest, tag), "Rsend")
}

// Isend starts a [Send]. buf must not change until the request has been waited on.
func Isend[T any](c *Comm, buf []T, dest, tag int) Request {
	t := layout.Known[T]()
	if t == nil {
		t = layout.Of[T]()
	}
	if !c.accepts(t) {
		return failedRequest(c.refusal("Isend", t, dest, tag))
	}
	return Request{c.p.Isend(layout.Bytes(buf), wireLayout(t), dest, tag, pml.Standard)}
}

// Issend starts an [Ssend]. buf must not change until the request has been waited on.
func Issend[T any](c *Comm, buf []T, dest, tag int) Request {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return failedRequest(c.refusal("Issend", t, dest, tag))
	}
	return Request{c.p.Isend(layout.Bytes(buf), wireLayout(t), dest, tag, pml.Synchronous)}
}

// Irsend starts an [Rsend]. It is the same as [Isend].
func Irsend[T any](c *Comm, buf []T, dest, tag int) Request {
	if t := layout.Of[T](); !c.accepts(t) {
		return failedRequest(c.refusal("Irsend", t, dest, tag))
	}
	return Isend(c, buf, dest, tag)
}
