package pml

import (
	"context"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/internal/match"
)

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
	e.enter()
	o := e.startRecv(c, buf, l, source, tag)
	o.blocking = true
	if e.flush(); o.state == stateDone || !e.spinBriefly(o) || o.err != nil {
		status, err := e.finish(ctx, o)
		e.unlock()
		return status, err
	}
	status := o.status
	e.release(o)
	e.unlock()
	return status, nil
}

// Irecv starts a receive. A message goes to the earliest receive that it fits.
func (c *Comm) Irecv(buf []byte, l Layout, source, tag int) Request {
	e := c.e
	if !e.mu.TryLock() { // this is enter, which is too long to be inlined
		e.mu.Lock()
	}
	e.background.note(e)
	r := e.startRecv(c, buf, l, source, tag).request()
	e.sendDue()
	e.mu.Unlock()
	return r
}

func (c *Comm) validSource(source, tag int) bool {
	return (uint(source) < uint(c.size) || source == AnySource || source == ProcNull) &&
		(uint(tag) <= MaxTag || tag == AnyTag)
}

// key returns what a receive or a probe asks for. The matcher knows a sender by
// its rank in the job, which is the only rank that an early message has.
func (o *op) key() match.Key {
	source := uint32(match.Any)
	if o.rank != AnySource {
		source = uint32(o.comm.member(o.rank))
	}
	return match.KeyOf(source, tagKey(o.tag))
}

func tagKey(tag int) uint32 {
	if tag == AnyTag {
		return match.Any
	}
	return uint32(tag)
}

// post starts a receive, a probe or a matched probe.
func (e *Engine) post(c *Comm, k opKind, buf []byte, l Layout, source, tag int) *op {
	o := e.newOp(k, c, source, tag)
	o.buf, o.layout = buf, l
	e.beginRecv(o)
	return o
}

func (e *Engine) beginRecv(o *op) {
	c, source := o.comm, o.rank
	if e.recorder != nil {
		e.traceBegin(o)
	}
	if !c.validSource(source, o.tag) || source == ProcNull {
		e.refuseRecv(o)
		return
	}
	if c.frozen() {
		e.gate(o, (*Engine).beginRecv)
		return
	}
	if c.logged() {
		if e.replay.begin(o) {
			return
		}
		source = o.rank
	}
	key := o.key()
	if r := c.unexpected.Find(&e.entries, key); r != 0 {
		e.found(o, r)
		return
	}
	err := c.broken
	if source == AnySource {
		if err == nil && c.failed.Any() {
			err = c.unacknowledgedFailure()
		}
	} else if o.peer = e.peer(int(key.Source())); err == nil && o.peer.gone != nil && !o.outlives(o.peer.gone) {
		err = o.peer.gone
	}
	if err != nil {
		e.fail(o, err)
		return
	}
	o.state = statePosted
	if e.countWaiter(o, 1); o.peer != nil {
		c.laneTo(source, o.peer)
	}
	if o.kind == opProbe {
		c.probes = append(c.probes, o)
	} else {
		c.posted.Add(&o.place, key)
	}
}

func (e *Engine) refuseRecv(o *op) {
	switch c := o.comm; {
	case !c.validSource(o.rank, 0):
		e.fail(o, invalid("the source must be a rank from 0 to %d, AnySource or ProcNull", c.size-1))
	case !c.validSource(o.rank, o.tag):
		e.fail(o, invalid("the tag must be from 0 to %d, or AnyTag", MaxTag))
	case c.broken != nil:
		e.fail(o, c.broken)
	default:
		o.status, o.entry = nullStatus, 0
		e.complete(o)
	}
}

// countWaiter keeps track of whom this rank waits for, so that their paths are
// probed.
func (e *Engine) countWaiter(o *op, n int) {
	if o.rank == AnySource {
		e.comms.wildcards += n
	} else {
		o.peer.waiting += n
	}
}

// unpost takes a waiting receive or probe out of its communicator.
func (e *Engine) unpost(o *op) {
	e.countWaiter(o, -1)
	if c := o.comm; o.kind == opProbe {
		c.probes = slices.DeleteFunc(c.probes, func(other *op) bool { return other == o })
	} else {
		c.posted.Remove(&o.place)
	}
}

// describe gives an op the status of the message that it has met.
func (o *op) describe(from *peer, tag uint32, size int, signature uint32) {
	source := o.rank
	if source == AnySource {
		if source = o.comm.rankOf(from.rank); o.note != nil {
			o.e.replay.matched(o, source)
		}
	}
	o.peer = from
	o.status = Status{Source: source, Tag: int(tag), Count: size, Signature: signature}
}

// bind decides the outcome of a receive that has been described, and cuts its
// buffer to the bytes that are to be stored.
func (o *op) bind() {
	s := &o.status
	if s.Count > len(o.buf) || s.Signature != o.layout.Signature {
		o.misfit()
	}
	o.buf, s.Count = o.buf[:s.Count], o.layout.count(s.Count)
}

func (o *op) misfit() {
	switch s := &o.status; {
	case s.Signature != o.layout.Signature && s.Signature != 0 && o.layout.Signature != 0:
		o.err = fmt.Errorf("%w: the %d bytes that were sent have another element type", ErrType, s.Count)
		s.Count = 0
	case s.Count > len(o.buf):
		o.err = fmt.Errorf("%w: %d bytes were sent, and the buffer holds %d", ErrTruncated, s.Count, len(o.buf))
		s.Count = len(o.buf)
	}
	if o.err != nil {
		o.extras().misfitted = true
	}
}
