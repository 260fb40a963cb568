package pml

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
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
	e.flush()
	if o.state == stateDone || !e.spinBriefly(o) || o.err != nil {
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

// Discard drops the message that Recv would take, now or when it comes, and does not
// wait. It lapses if Recv would fail, or when the communicator is removed.
func (c *Comm) Discard(source, tag int) (err error) {
	e := c.e
	e.enter()
	defer e.unlock()
	o := e.newOp(opRecv, c, source, tag)
	o.layout = Layout{}
	o.extras().discards = true
	e.beginRecv(o)
	if o.state != stateDone {
		o.detached = true
	} else if _, err = e.report(o); !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrClosed) {
		err = nil // the message will never come, which is as good
	}
	e.sendDue()
	return err
}

// dropDiscards ends the discards that wait on a communicator which is being removed.
func (e *Engine) dropDiscards(g *group) {
	for _, o := range e.ops.all {
		if o.discards && o.comm.group == g {
			e.withdraw(o, errRemoved)
		}
	}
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
	if !c.logged() || !e.replay.begin(o) {
		e.match(o, c.broken)
	}
}

// match gives a receive or a probe the first message that fits, or else has it wait for one,
// unless err is not nil.
func (e *Engine) match(o *op, err error) {
	c, source, key := o.comm, o.rank, o.key()
	r := c.unexpected.Find(&e.entries, key)
	if c.reserved > 0 && err == nil && e.mustPostpone(o, r) {
		if other := e.firstSettled(c, key); other != 0 {
			e.found(o, other)
			return
		}
		if source != AnySource {
			o.peer = e.peer(int(key.Source()))
		}
		o.state, o.extras().postponed, c.postponed = statePosted, true, append(c.postponed, o)
		e.countWaiter(o, 1)
		return
	}
	if r != 0 && (c.reserved == 0 || e.entries.At(r).Flags&entryReserved == 0) {
		e.found(o, r)
		return
	}
	if source == AnySource {
		if err == nil && c.failed.Any() && !o.discards {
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
	e.countWaiter(o, 1)
	if o.peer != nil {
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
	switch c, it := o.comm, func(other *op) bool { return other == o }; {
	case o.postponed:
		c.postponed, o.postponed = slices.DeleteFunc(c.postponed, it), false
	case o.kind == opProbe:
		c.probes = slices.DeleteFunc(c.probes, it)
	default:
		c.posted.Remove(&o.place)
	}
}

// describe gives an op the status of the message that it has met.
func (o *op) describe(from *peer, tag uint32, size int, signature uint32) {
	source := o.rank
	if source == AnySource {
		source = o.comm.rankOf(from.rank)
		if o.note != nil {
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
	count := o.layout.count(s.Count)
	if s.Count > len(o.buf) || s.Signature != o.layout.Signature || !o.layout.fills(count, s.Count) {
		o.misfit()
		count = o.layout.count(s.Count)
	}
	o.buf = o.buf[:s.Count]
	s.Count = count
}

func (o *op) misfit() {
	switch s := &o.status; {
	case o.discards:
		s.Count = 0
	case s.Signature != o.layout.Signature && s.Signature != 0 && o.layout.Signature != 0:
		o.err = fmt.Errorf("%w: the %d bytes that were sent have another element type", ErrType, s.Count)
		s.Count = 0
	case s.Count > len(o.buf):
		o.err = fmt.Errorf("%w: %d bytes were sent, and the buffer holds %d", ErrTruncated, s.Count, len(o.buf))
		s.Count = len(o.buf)
	case !o.layout.fills(o.layout.count(s.Count), s.Count):
		o.err = fmt.Errorf("%w: %d bytes were sent, which is no whole number of elements of %d", ErrTruncated, s.Count, o.layout.Size)
		s.Count -= s.Count % int(o.layout.Size)
	}
	if o.err != nil {
		o.extras().misfitted = true
	}
}
