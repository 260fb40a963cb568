package pml

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// A Layout describes the elements of a buffer. The zero Layout is plain bytes.
type Layout struct {
	// Signature is any number that stands for the element type. A message
	// fits a receive if the two are equal, or if either is 0.
	Signature uint32
	// Size is the length of an element in bytes. 0 means 1.
	Size uint32
}

// count returns how many elements there are in so many bytes, and whether none is left over.
func (l Layout) count(bytes int) (elements int, whole bool) {
	if l.Size <= 1 {
		return bytes, true
	}
	return int(uint(bytes) / uint(l.Size)), uint(bytes)%uint(l.Size) == 0
}

// A Status describes a message that has been received or probed. That of a
// send, or of a receive from ProcNull, has the source ProcNull.
type Status struct {
	// Source is the sender's rank in the communicator.
	Source, Tag int
	// Count is the whole elements that a receive has stored, by its layout.
	// For a probe it is the bytes of the message.
	Count int
	// Signature is that of the sender's layout.
	Signature uint32
}

var nullStatus = Status{Source: ProcNull, Tag: AnyTag}

// Recv receives the first message that fits the source and the tag, which may
// be AnySource and AnyTag.
func (c *Comm) Recv(ctx context.Context, buf []byte, l Layout, source, tag int) (Status, error) {
	e := c.e
	if !e.mu.TryLock() { // as in Irecv
		e.mu.Lock()
	}
	e.background.note()
	o := c.startRecv(buf, l, source, tag)
	o.blocking = true
	e.flush()
	if !o.is(opstate.Done) && !e.spinBriefly(o) || o.err != nil || len(e.peers.due) > 0 {
		status, err := e.finish(ctx, o)
		e.unlock()
		return status, err
	}
	status := o.status
	o.release()
	e.mu.Unlock()
	return status, nil
}

// Irecv starts a receive. A message goes to the earliest receive that it fits.
func (c *Comm) Irecv(buf []byte, l Layout, source, tag int) Request {
	e := c.e
	if !e.mu.TryLock() { // this is enter, which is too long to be inlined
		e.mu.Lock()
	}
	e.background.note()
	r := c.startRecv(buf, l, source, tag).request()
	e.sendDue()
	e.mu.Unlock()
	return r
}

// Discard drops the message that Recv would take, now or when it comes, and does not
// wait. It lapses if Recv would fail, or when the communicator is removed.
func (c *Comm) Discard(source, tag int) error {
	e := c.e
	e.enter()
	defer e.unlock()
	defer e.sendDue()
	o := e.newOp(opRecv, c, source, tag)
	o.layout = Layout{}
	o.extras().discards = true
	o.beginRecv()
	if !o.is(opstate.Done) {
		o.detach()
		return nil
	}
	status, err := o.status, o.err
	o.release()
	if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrClosed) {
		return nil // the message will never come, which is as good
	}
	return &Error{Op: "Discard", Rank: c.rank, Peer: status.Source, Tag: status.Tag, Err: err}
}

func (c *Comm) validSource(source, tag int) bool {
	return (uint(source) < uint(c.size) || source == AnySource || source == ProcNull) &&
		(uint(tag) <= MaxTag || tag == AnyTag)
}

// post starts a receive, a probe or a matched probe.
func (c *Comm) post(k opKind, buf []byte, l Layout, source, tag int) *op {
	o := c.e.newOp(k, c, source, tag)
	o.buf, o.layout = buf, l
	o.beginRecv()
	return o
}

func (o *op) beginRecv() {
	o.onStart()
	switch c := o.comm; {
	case !c.validSource(o.rank, 0):
		o.fail(errs.Invalid("the source must be a rank from 0 to %d, AnySource or ProcNull", c.size-1))
	case !c.validSource(o.rank, o.tag):
		o.fail(errs.Invalid("the tag must be from 0 to %d, or AnyTag", MaxTag))
	case o.rank == ProcNull:
		o.status, o.claimed = nullStatus, 0
		o.Finish(c.broken)
	case !o.diverted():
		o.match(c.broken)
	}
}

// describe gives an op the status of the message that it has met.
func (o *op) describe(from *peer, tag uint32, size int, signature uint32) {
	source := o.rank
	if source == AnySource {
		source = o.comm.rankOf(from.rank)
		o.onWildcard(source)
	}
	o.peer = from
	o.status = Status{Source: source, Tag: int(tag), Count: size, Signature: signature}
}

// bind decides the outcome of a receive that has been described, and shortens its
// buffer to the bytes that are to be stored.
func (o *op) bind() {
	s := &o.status
	count, whole := o.layout.count(s.Count)
	if s.Count > len(o.buf) || s.Signature != o.layout.Signature || !whole {
		o.misfit(whole)
		count, _ = o.layout.count(s.Count)
	}
	o.buf = o.buf[:s.Count]
	s.Count = count
	if o.staged != nil {
		o.staged.Expect() // under replay, part of an earlier message may have come
	}
}

// misfit sets the error of such a receive, if it has one, and leaves the bytes to store in its Count.
func (o *op) misfit(whole bool) {
	switch s := &o.status; {
	case o.discards:
		s.Count = 0
	case s.Signature != o.layout.Signature && s.Signature != 0 && o.layout.Signature != 0:
		o.err = fmt.Errorf("%w: the %d bytes that were sent have another element type", ErrType, s.Count)
		s.Count = 0
	case s.Count > len(o.buf):
		o.err = fmt.Errorf("%w: %d bytes were sent, and the buffer holds %d", ErrTruncated, s.Count, len(o.buf))
		s.Count = len(o.buf)
	case !whole:
		o.err = fmt.Errorf("%w: %d bytes were sent, which is no whole number of elements of %d", ErrTruncated, s.Count, o.layout.Size)
		s.Count -= s.Count % int(o.layout.Size)
	}
	if o.err != nil {
		o.extras().misfitted = true
	}
}
