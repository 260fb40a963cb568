package core

import (
	"errors"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// Recv is MPI_Recv.
func (l *Library) Recv(addr abi.Addr, count int, t *Datatype, source, tag int, c *Comm, status *abi.Status) error {
	from, err := c.envelopeFrom(source, tag)
	if err != nil {
		return err
	}
	b, err := messageBuffer(addr, count, t, from)
	if err != nil {
		return err
	}
	s, err := mpi.Recv(l.ctx, c.mpi, b.Bytes, from.peer, from.tag)
	err = unpackReceived(&b, s, err)
	b.Release()
	describe(status, s)
	return err
}

// unpackReceived unpacks what a receive has stored, and returns its error. Messages carry no types, but one
// that ends within an element of a scattered buffer has shown that its type is another.
func unpackReceived(b *Buffer, s mpi.Status, err error) error {
	if !b.Copied() {
		return err
	}
	b.Unpack(s.Count)
	if _, whole := b.layout.Elements(s.Count); err == nil && !whole {
		return fault.New(abi.ERR_TYPE, "the %d bytes from rank %d end within an element, so they were sent with another datatype", s.Count, s.Source)
	}
	return err
}

// Irecv is MPI_Irecv.
func (l *Library) Irecv(addr abi.Addr, count int, t *Datatype, source, tag int, c *Comm, form Form) error {
	from, err := c.envelopeFrom(source, tag)
	if err != nil {
		return err
	}
	b, err := messageBuffer(addr, count, t, from)
	if err != nil {
		return err
	}
	r, err := l.newRequest(c)
	if err != nil {
		b.Release()
		return err
	}
	v := &r.receive
	v.comm, v.buffer, v.from = c.mpi, b, from
	r.activity = v
	return l.launch(r, form)
}

// RecvInit is MPI_Recv_init.
func (l *Library) RecvInit(addr abi.Addr, count int, t *Datatype, source, tag int, c *Comm, form Form) error {
	return l.Irecv(addr, count, t, source, tag, c, form)
}

// A receive is the activity of a receive.
type receive struct {
	comm    *mpi.Comm // nil if a probe has matched its message
	matched mpi.Message[byte]
	buffer  Buffer
	from    envelope

	cancelled atomic.Bool // the program has asked for that
	status    mpi.Status
	err       error
}

func (v *receive) start() (mpi.Request, error) {
	if v.comm == nil {
		return v.matched.Irecv(v.buffer.Bytes), nil
	}
	if v.cancelled.Load() {
		v.cancelled.Store(false)
	}
	return v.post(), nil
}

func (v *receive) post() mpi.Request {
	return mpi.Irecv(v.comm, v.buffer.Bytes, v.from.peer, v.from.tag)
}

func (v *receive) finish(status mpi.Status, err error) {
	v.status, v.err = status, unpackReceived(&v.buffer, status, err)
}

func (v *receive) report(status *abi.Status) error {
	describe(status, v.status)
	return unlessCancelled(status, v.err)
}

func (v *receive) cancel(r *Request) error {
	v.cancelled.Store(true)
	r.pending.Cancel()
	return nil
}

func (v *receive) abandon(l *Library, r *Request) error {
	l.freeReceive(r.pending, v.buffer)
	v.buffer = Buffer{}
	return l.discard(r)
}

// freeReceive lets a receive go on with nobody to wait for it. Its message is unpacked the moment that
// it is complete, since the program may learn of that by any later message.
func (l *Library) freeReceive(pending mpi.Request, b Buffer) {
	l.messages.freedReceives.Add(1)
	pending.Free(func(status mpi.Status, _ error) {
		b.Unpack(status.Count)
		b.Release()
		l.messages.freedReceives.Add(-1)
	})
}

func (v *receive) free() error {
	v.buffer.Release()
	return nil
}

// Package mpi fails a receive from any source when a member dies, since that may have been the sender.
// ULFM has a nonblocking one stay pending instead, and its waits fail until the death is acknowledged.
// So such a receive is posted again at each wait or test.

// interruptedBy reports whether an outcome is that failure.
func (v *receive) interruptedBy(status mpi.Status, err error) bool {
	return err != nil && v.from.peer == mpi.AnySource && status.Source == mpi.AnySource && errors.Is(err, mpi.ErrPeerFailed)
}

// resume posts the request's receive again, and leaves it stalled if that fails in the same way.
func (v *receive) resume(r *Request) {
	if v.cancelled.Load() {
		r.observe(mpi.Status{Source: mpi.AnySource, Tag: mpi.AnyTag}, mpi.ErrCancelled)
		return
	}
	r.pending, r.state = v.post(), active
	if v.cancelled.Load() { // by another thread, which has missed the new request
		r.pending.Cancel()
	}
	status, done, err := r.pending.Peek()
	if done && v.interruptedBy(status, err) {
		r.pending.Free(nil)
		r.state = stalled
		v.status, v.err = status, fault.New(abi.MPIX_ERR_PROC_FAILED_PENDING, "the receive is still pending: %w", err)
	}
}
