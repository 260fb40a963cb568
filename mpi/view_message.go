package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/pml"
)

// A SendMode says when the send of a view is complete. The calls that take one
// take at most one, and are Standard without it.
type SendMode uint8

// The modes of MPI.
const (
	// Standard is the mode of [Send].
	Standard SendMode = iota
	// Synchronous is the mode of [Ssend].
	Synchronous
	// Buffered is the mode of [Bsend].
	Buffered
	// Ready is the mode of [Rsend].
	Ready
)

// checkSend is checkOn for a send, and also returns the operation that its mode stands for.
func (v *View[T]) checkSend(c *Comm, mode []SendMode) (inside.Operation, error) {
	err := v.checkOn(c, toSend)
	switch {
	case err != nil || len(mode) == 0:
		return inside.Send, err
	case len(mode) > 1:
		return 0, invalidf("a send has one mode, and %d were given", len(mode))
	case mode[0] > Ready:
		return 0, invalidf("%d is no mode: give Standard, Synchronous, Buffered or Ready", mode[0])
	}
	return [...]inside.Operation{Standard: inside.Send, Synchronous: inside.Ssend, Buffered: inside.Bsend, Ready: inside.Send}[mode[0]], nil
}

// modeOf returns the mode of a send that is not buffered.
func modeOf(op inside.Operation) pml.Mode {
	if op == inside.Ssend {
		return pml.Synchronous
	}
	return pml.Standard
}

// SendView is [Send] for a view. With a mode it is [Ssend], [Bsend] or [Rsend].
func SendView[T any](ctx context.Context, c *Comm, v View[T], dest, tag int, mode ...SendMode) error {
	op, err := v.checkSend(c, mode)
	switch {
	case err != nil:
		return c.errorf("SendView", dest, tag, err)
	case op == inside.Bsend:
		return c.bsendUnlessEnded(ctx, "SendView", &v.viewBuffer, dest, tag)
	}
	return renamed(private.SendView(ctx, c.p, &v.memory, v.layout, dest, tag, modeOf(op)), "SendView")
}

// IsendView starts a [SendView].
func IsendView[T any](c *Comm, v View[T], dest, tag int, mode ...SendMode) Request {
	op, err := v.checkSend(c, mode)
	switch {
	case err != nil:
		return failedRequest(c.errorf("IsendView", dest, tag, err))
	case op == inside.Bsend:
		return Request{private.Completed(c.rt.engine, c.bsend("IsendView", &v.viewBuffer, dest, tag))}
	}
	return Request{private.IsendView(c.p, &v.memory, v.layout, dest, tag, modeOf(op))}
}

// SendViewInit sets up a persistent [IsendView]. Unless it is buffered, it keeps
// the memory for its copy until it is freed.
func SendViewInit[T any](c *Comm, v View[T], dest, tag int, mode ...SendMode) *Persistent {
	op, err := v.checkSend(c, mode)
	if err != nil {
		return refusedPersistent(c.errorf("SendViewInit", dest, tag, err))
	}
	return c.persistent(inside.Persistent{Operation: op, Buf: v.memory, Layout: v.layout, Peer: dest, Tag: tag})
}

// RecvView is [Recv] for a view, whose blocks must not overlap. A short
// message fills its first elements. Nothing outside the view is touched.
func RecvView[T any](ctx context.Context, c *Comm, v View[T], source, tag int) (Status, error) {
	if err := v.checkOn(c, toReceive); err != nil {
		return noMessage(), c.errorf("RecvView", source, tag, err)
	}
	s, err := private.RecvView(ctx, c.p, &v.memory, v.layout, source, tag)
	return statusOf(s), renamed(err, "RecvView")
}

// IrecvView starts a [RecvView].
func IrecvView[T any](c *Comm, v View[T], source, tag int) Request {
	if err := v.checkOn(c, toReceive); err != nil {
		return failedRequest(c.errorf("IrecvView", source, tag, err))
	}
	return Request{private.IrecvView(c.p, &v.memory, v.layout, source, tag)}
}

// RecvViewInit sets up a persistent [IrecvView]. It keeps the memory for its
// copy until it is freed.
func RecvViewInit[T any](c *Comm, v View[T], source, tag int) *Persistent {
	if err := v.checkOn(c, toReceive); err != nil {
		return refusedPersistent(c.errorf("RecvViewInit", source, tag, err))
	}
	return c.persistent(inside.Persistent{Operation: inside.Recv, Buf: v.memory, Layout: v.layout, Peer: source, Tag: tag})
}

// SendrecvView is [Sendrecv] for views. They may share any of their elements,
// since what is sent is what they held before the call. So with the same view
// twice it is [SendrecvReplace].
func SendrecvView[S, R any](ctx context.Context, c *Comm, send View[S], dest, sendTag int, recv View[R], source, recvTag int) (Status, error) {
	if err := send.checkOn(c, toSend); err != nil {
		return noMessage(), c.errorf("SendrecvView", dest, sendTag, err)
	}
	if err := recv.check(toReceive); err != nil {
		return noMessage(), c.errorf("SendrecvView", source, recvTag, err)
	}
	s, err := private.SendrecvView(ctx, c.p, &send.memory, send.layout, dest, sendTag, &recv.memory, recv.layout, source, recvTag)
	return statusOf(s), renamed(err, "SendrecvView")
}

// RecvView is [Message.Recv] for a view, whose blocks must not overlap. If the
// view is refused, m can still be received.
func (m Message[T]) RecvView(ctx context.Context, v View[T]) (Status, error) {
	status, err := m.IrecvView(v).Wait(ctx)
	return status, renamed(err, "RecvView")
}

// IrecvView starts a [Message.RecvView].
func (m Message[T]) IrecvView(v View[T]) Request {
	if err := v.check(toReceive); err != nil {
		return failedRequest(&Error{Op: "IrecvView", Rank: Undefined, Peer: ProcNull, Tag: Undefined, Err: err})
	}
	return Request{private.IrecvClaimedView(m.p, &v.memory, v.layout)}
}
