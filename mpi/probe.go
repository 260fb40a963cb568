package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml"
)

// probed counts a waiting message in elements of type t.
func probed(s pml.Status, t *layout.Type) Status {
	status := Status{Source: s.Source, Tag: s.Tag}
	switch size := int(t.Size); {
	case s.Count == 0 || size == 1:
		status.Count = s.Count
	case size == 0 || s.Count%size != 0:
		status.Count = Undefined
	default:
		status.Count = s.Count / size
	}
	return status
}

// Probe waits for a message that [Recv] would take, and describes it without
// taking it. Count is Undefined if it is not a whole number of T.
//
// Another goroutine may take the message first: see [Mprobe].
func Probe[T any](ctx context.Context, c *Comm, source, tag int) (Status, error) {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return noMessage(), c.refusal("Probe", t, source, tag)
	}
	s, err := c.p.Probe(ctx, source, tag)
	return probed(s, t), renamed(err, "Probe")
}

// Iprobe is [Probe] without waiting. It reports whether there is a message.
func Iprobe[T any](c *Comm, source, tag int) (Status, bool, error) {
	t := layout.Known[T]()
	if t == nil {
		t = layout.Of[T]()
	}
	if !c.accepts(t) {
		return noMessage(), false, c.refusal("Iprobe", t, source, tag)
	}
	s, found, err := c.p.Iprobe(source, tag)
	return probed(s, t), found, renamed(err, "Iprobe")
}

// A Message is one that a matched probe has taken out of everyone else's
// reach. It must be received, once; a second attempt gives ErrInvalid. The
// zero Message is from ProcNull.
type Message[T any] struct{ p pml.Message }

// Mprobe is a matched [Probe]: only the Message that it returns can receive
// what it found.
func Mprobe[T any](ctx context.Context, c *Comm, source, tag int) (Message[T], Status, error) {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return Message[T]{}, noMessage(), c.refusal("Mprobe", t, source, tag)
	}
	m, s, err := c.p.Claim(ctx, source, tag)
	return Message[T]{m}, probed(s, t), renamed(err, "Mprobe")
}

// Improbe is [Mprobe] without waiting. It reports whether there is a message.
func Improbe[T any](c *Comm, source, tag int) (Message[T], Status, bool, error) {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return Message[T]{}, noMessage(), false, c.refusal("Improbe", t, source, tag)
	}
	m, s, found, err := c.p.Iclaim(source, tag)
	return Message[T]{m}, probed(s, t), found, renamed(err, "Improbe")
}

// Recv receives m into buf. The match has committed it, so the end of ctx does
// not withdraw it.
func (m Message[T]) Recv(ctx context.Context, buf []T) (Status, error) {
	status, err := m.Irecv(buf).Wait(ctx)
	return status, renamed(err, "Recv")
}

// Irecv starts to receive m into buf.
func (m Message[T]) Irecv(buf []T) Request {
	memory, l, err := bytesOf(buf)
	if err != nil {
		return failedRequest(&Error{Op: "Irecv", Rank: Undefined, Peer: ProcNull, Tag: Undefined, Err: err})
	}
	return Request{m.p.Irecv(memory, l)}
}
