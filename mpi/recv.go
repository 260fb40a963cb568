package mpi

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml"
)

// A Status describes a message that was received or probed.
type Status struct {
	// Source and Tag are the message's own, never wildcards. With no message,
	// Source is ProcNull.
	Source, Tag int
	// Count is the number of elements stored or, from a probe, waiting.
	Count int
}

func statusOf(s pml.Status) Status { return Status{Source: s.Source, Tag: s.Tag, Count: s.Count} }

// noMessage is the status of a call that failed before it could match.
func noMessage() Status { return Status{Source: ProcNull, Tag: AnyTag} }

// Recv receives into buf the earliest message from source with tag, either of
// which may be a wildcard. The message may be shorter than buf. A longer one
// gives ErrTruncated, and one whose elements differ in layout from T gives
// ErrType. Bytes on either side fit anything.
func Recv[T any](ctx context.Context, c *Comm, buf []T, source, tag int) (Status, error) {
	t := layout.Known[T]()
	if t == nil {
		t = layout.Of[T]()
	}
	if !c.accepts(t) {
		return noMessage(), c.refusal("Recv", t, source, tag)
	}
	s, err := c.p.Recv(ctx, layout.Bytes(buf), wireLayout(t), source, tag)
	return statusOf(s), err
}

// Irecv starts a [Recv]. buf must not be used until the request has been waited on.
func Irecv[T any](c *Comm, buf []T, source, tag int) Request {
	t := layout.Known[T]()
	if t == nil {
		t = layout.Of[T]()
	}
	if !c.accepts(t) {
		return failedRequest(c.refusal("Irecv", t, source, tag))
	}
	return Request{c.p.Irecv(layout.Bytes(buf), wireLayout(t), source, tag)}
}

// RecvSlice is [Recv] into a new slice of the message's own length. Bytes that
// are not a whole number of T give ErrTruncated, as does a message above 1 TiB.
//
// If the system refuses the memory for the slice, as under ulimit -v, the error is
// both ErrTruncated and syscall.ENOMEM. The message is then consumed and dropped,
// its send succeeds, and the status has its source and tag. To choose what to do
// with a long message, probe for it first.
func RecvSlice[T any](ctx context.Context, c *Comm, source, tag int) ([]T, Status, error) {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return nil, noMessage(), c.refusal("RecvSlice", t, source, tag)
	}
	return recvNew[T](ctx, "RecvSlice", c, wireLayout(t), source, tag)
}

// recvNew claims a message and only then allocates. One that cannot be
// received is consumed into no room at all.
func recvNew[T any](ctx context.Context, op string, c *Comm, l pml.Layout, source, tag int) ([]T, Status, error) {
	m, s, err := c.p.Claim(ctx, source, tag)
	if err != nil {
		return nil, statusOf(s), renamed(err, op)
	}
	var (
		buf     []T
		refused error
	)
	fits := s.Signature == 0 || l.Signature == 0 || s.Signature == l.Signature
	if size := int(l.Size); fits && size > 0 && s.Count <= maxAllocation {
		buf, refused = memory.Make[T](s.Count / size)
	}
	s, err = m.Irecv(layout.Bytes(buf), l).Wait(ctx)
	if refused != nil && errors.Is(err, ErrTruncated) {
		err = c.errorf(op, s.Source, s.Tag, fmt.Errorf("%w to nothing: %w", ErrTruncated, refused))
	}
	if err != nil {
		return nil, statusOf(s), renamed(err, op)
	}
	return buf, statusOf(s), nil
}

// Sendrecv sends one message and receives another at the same time, so that
// ranks which exchange or shift data cannot deadlock. The buffers must not
// overlap. The status is the receive's.
//
// If only one half succeeds, the error is also [ErrSent] or [ErrReceived].
func Sendrecv[S, R any](ctx context.Context, c *Comm, send []S, dest, sendTag int, recv []R, source, recvTag int) (Status, error) {
	st, rt := layout.Of[S](), layout.Of[R]()
	switch {
	case !c.accepts(st):
		return noMessage(), c.refusal("Sendrecv", st, dest, sendTag)
	case rt.Err != nil:
		return noMessage(), c.refusal("Sendrecv", rt, source, recvTag)
	}
	out, in := layout.Bytes(send), layout.Bytes(recv)
	if dest != ProcNull && source != ProcNull && layout.Overlap(out, in) {
		return noMessage(), c.errorf("Sendrecv", dest, sendTag, invalidf("the buffers overlap; use SendrecvReplace"))
	}
	s, err := c.p.Sendrecv(ctx, out, wireLayout(st), dest, sendTag, in, wireLayout(rt), source, recvTag)
	return statusOf(s), renamed(err, "Sendrecv")
}

// SendrecvReplace is [Sendrecv] with one buffer, whose contents are sent and
// then replaced. They are sent from a copy. With no memory for that it gives
// syscall.ENOMEM, and neither sends nor receives.
func SendrecvReplace[T any](ctx context.Context, c *Comm, buf []T, dest, sendTag, source, recvTag int) (Status, error) {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return noMessage(), c.refusal("SendrecvReplace", t, dest, sendTag)
	}
	both := strided.Whole(layout.Bytes(buf))
	s, err := private.SendrecvView(ctx, c.p, &both, wireLayout(t), dest, sendTag, &both, wireLayout(t), source, recvTag)
	return statusOf(s), renamed(err, "SendrecvReplace")
}
