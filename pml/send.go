package pml

import (
	"context"
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A Layout describes the elements of a buffer. The zero Layout is plain bytes.
type Layout struct {
	// Signature is any number that stands for the element type. A message
	// fits a receive if the two are equal, or if either is 0.
	Signature uint32
	// Size is the length of an element in bytes. 0 means 1.
	Size uint32
}

func (l Layout) count(bytes int) int {
	if l.Size > 1 {
		return int(uint(bytes) / uint(l.Size))
	}
	return bytes
}

// fills reports whether count elements are exactly that many bytes.
func (l Layout) fills(count, bytes int) bool { return count*int(max(l.Size, 1)) == bytes }

// A Mode says when a send is complete.
type Mode uint8

const (
	// Standard sends are complete when the buffer may be used again, which may
	// or may not be before the message is received.
	Standard Mode = iota
	// Synchronous sends are complete only once a receive has taken the message.
	Synchronous
)

const (
	// maxExempt is the longest message that goes at once and without credit,
	// on a communicator that allows it.
	maxExempt = btl.MaxPayloadLimit
	// maxAnnounced is the most sends that wait for one peer's answer. Later
	// ones wait in the backlog.
	maxAnnounced = 1 << 24
)

// Send sends a message to a member, and returns when the send is complete.
func (c *Comm) Send(ctx context.Context, buf []byte, l Layout, dest, tag int, m Mode) error {
	e := c.e
	if err := ctx.Err(); err != nil && c.refuses(dest, tag, err) {
		return &Error{Op: opSend.String(), Rank: c.rank, Peer: dest, Tag: tag, Err: err}
	}
	e.enter()
	var o *op
	sent := false
	if m == Standard {
		o, sent = e.sendInline(c, buf, l.Signature, dest, tag, true)
	}
	if !sent {
		o = e.startSend(c, buf, l, dest, tag, m, true)
		if o.state == stateAnnounced {
			e.sumEarly(o)
		}
	}
	var err error
	if o == nil {
		e.flush()
	} else {
		_, err = e.finish(ctx, o)
	}
	e.unlock()
	return err
}

// refuses reports whether a send whose context has ended is to fail for that.
func (c *Comm) refuses(dest, tag int, why error) bool {
	return c.e.replay == nil || c.e.replay.refuses(c, dest, tag, why)
}

// Isend starts a send. After the first to a peer, small ones may be gathered
// until the next blocking call, wait or test, or for about a millisecond.
func (c *Comm) Isend(buf []byte, l Layout, dest, tag int, m Mode) Request {
	e := c.e
	if !e.mu.TryLock() { // as in Irecv
		e.mu.Lock()
	}
	e.background.note(e)
	var o *op
	if m == Standard {
		o, _ = e.sendInline(c, buf, l.Signature, dest, tag, false)
	}
	if o == nil {
		o = e.startSend(c, buf, l, dest, tag, m, false)
	}
	r := o.request()
	e.mu.Unlock()
	return r
}

// Sendrecv sends and receives at once, so that two ranks can exchange messages
// of any size. If the send fails the receive is withdrawn, and if both fail the
// error is the first cause. If only one fails, the error is also ErrSent or ErrReceived.
func (c *Comm) Sendrecv(ctx context.Context, send []byte, sl Layout, dest, sendTag int,
	recv []byte, rl Layout, source, recvTag int,
) (Status, error) {
	e := c.e
	if err := ctx.Err(); err != nil && c.refuses(dest, sendTag, err) {
		return Status{Source: source, Tag: recvTag}, &Error{Op: opSend.String(), Rank: c.rank, Peer: dest, Tag: sendTag, Err: err}
	}
	if !c.validSource(source, recvTag) {
		return c.Recv(ctx, recv, rl, source, recvTag) // for its error, with nothing sent
	}
	e.enter()
	s, sent := e.sendInline(c, send, sl.Signature, dest, sendTag, true)
	if !sent {
		s = e.startSend(c, send, sl, dest, sendTag, Standard, true)
		if s.state == stateDone && s.err != nil {
			_, err := e.report(s)
			e.unlock()
			return Status{Source: source, Tag: recvTag}, err
		}
	}
	r := e.startRecv(c, recv, rl, source, recvTag)
	r.blocking = true
	e.flush()
	if s == nil && r.state != stateDone && e.spinBriefly(r) && r.err == nil {
		status := r.status
		e.release(r)
		e.unlock()
		return status, nil
	}
	var sendErr error
	if s != nil {
		_, sendErr = e.finish(ctx, s)
		if sendErr != nil {
			e.withdraw(r, sendErr)
		}
	}
	e.settle(ctx, r)
	status, err := e.report(r)
	e.unlock()
	switch {
	case sendErr == nil:
		return status, halfDone(err, ErrSent)
	case err == nil:
		return status, halfDone(sendErr, ErrReceived)
	}
	return status, sendErr
}

// halfDone adds to the error of one half of a Sendrecv, if any, that the other succeeded.
func halfDone(err, other error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.half = other
	}
	return err
}

func (e *Engine) startSend(c *Comm, buf []byte, l Layout, dest, tag int, m Mode, blocking bool) *op {
	o := e.newOp(opSend, c, dest, tag)
	o.buf = buf
	o.layout = l
	o.mode = m
	o.blocking = blocking
	o.status = Status{Source: ProcNull, Tag: AnyTag}
	e.beginSend(o)
	return o
}

func (e *Engine) beginSend(o *op) {
	c := o.comm
	if e.recorder != nil {
		e.traceBegin(o)
	}
	logged := c.logged() && !c.frozen()
	if logged && e.replay.begin(o) {
		return
	}
	if uint(o.rank) >= uint(c.size) || uint(o.tag) > MaxTag || o.mode > Synchronous || c.broken != nil {
		e.refuseSend(o)
		return
	}
	if c.frozen() {
		e.gate(o, (*Engine).beginSend)
		return
	}
	if o.mode == Synchronous {
		o.extras().synchronous = true
	}
	if logged {
		e.replay.send(o)
		return
	}
	p := e.peer(c.member(o.rank))
	o.peer, o.state = p, stateQueued
	if p.gone != nil {
		e.fail(o, p.gone)
		return
	}
	if c.exempt && (p.backlog.head != nil || len(o.buf) > maxExempt) {
		p.room.urgent = true
		e.schedule(p)
	}
	if p.backlog.head == nil && p.control.len == 0 && !p.lacksCredit(o) {
		if e.advance(p, o, !o.blocking && e.gathers(p)) {
			e.settleSent(o)
			return
		}
		p.backlog.push(o)
		return
	}
	// More credit, or room for those in front, may be waiting on the rails.
	p.backlog.push(o)
	if p.backlog.head == o {
		e.schedule(p)
		e.progress()
	}
}

// gathers reports whether a nonblocking send may be held back. The first to a
// peer goes at once, and those that follow it before the next flush may wait.
func (e *Engine) gathers(p *peer) bool {
	follows := p.burst == e.waiters.flushes
	p.burst = e.waiters.flushes
	return follows
}

func (e *Engine) refuseSend(o *op) {
	switch c := o.comm; {
	case uint(o.rank) >= uint(c.size) && o.rank != ProcNull:
		e.fail(o, invalid("the destination must be a rank from 0 to %d, or ProcNull", c.size-1))
	case uint(o.tag) > MaxTag:
		e.fail(o, invalid("the tag of a send must be from 0 to %d", MaxTag))
	case o.mode > Synchronous:
		e.fail(o, invalid("unknown mode %d", o.mode))
	case c.broken != nil:
		e.fail(o, c.broken)
	default:
		e.complete(o) // to ProcNull
	}
}

// lacksCredit reports whether only credit keeps a send from going eagerly.
func (p *peer) lacksCredit(o *op) bool {
	return !p.allowance.covers(costOf(len(o.buf))) && len(o.buf) <= p.limits.Pipeline && !o.comm.exempt
}

func (e *Engine) sendBacklog(p *peer) {
	for o := p.backlog.head; o != nil && e.advance(p, o, true); o = p.backlog.head {
		p.backlog.remove(o)
		e.settleSent(o)
	}
	p.room.urgent = p.room.urgent && p.backlog.head != nil
}

// settleSent completes a send whose last frame has gone, unless that was only
// its announcement.
func (e *Engine) settleSent(o *op) {
	if o.state != stateAnnounced {
		e.end(o)
	}
}

// advance sends the frames of the send that is next in line, and reports
// whether they all went. It chooses the protocol just before the first.
func (e *Engine) advance(p *peer, o *op, more bool) bool {
	if o.state == stateStreaming {
		return e.sendParts(p, o, more)
	}
	c, size := o.comm, len(o.buf)
	l := c.laneTo(o.rank, p)
	b := e.out.body()
	b.putU64(atComm, uint64(c.id))
	b.putU64(atTag, uint64(o.tag)|uint64(o.layout.Signature)<<32)
	b.putU64(atNumber, l.sent)
	if o.note != nil {
		b.putU32(atTag, uint32(o.tag)|loggedTag)
		b.putU64(atNumber, o.note.number)
	}

	var offered time.Duration
	if e.recorder != nil {
		offered = e.recorder.Now() // since the frame may arrive before the module returns
	}
	cost, limit := costOf(size), p.limits.Pipeline
	if c.exempt {
		cost, limit = 0, maxExempt
	}
	switch {
	case size > limit || o.mode == Synchronous || !p.allowance.covers(cost):
		if !e.announce(p, o, more) {
			return false
		}
		cost = 0
	case size <= p.limits.Eager:
		if !e.sendSequenced(p, departure{kind: kindEager, more: more}, o.buf, o) {
			return false
		}
	default:
		b.putU64(atSize, uint64(size))
		if !e.sendSequenced(p, departure{kind: kindFirst, more: true}, o.buf[:p.limits.Eager], o) {
			return false
		}
		o.state, o.offset = stateStreaming, p.limits.Eager
	}
	l.sent = l.sent + 1
	l.lastFrame = p.out.next - 1
	if c.forgotten {
		p.count.sent++
	}
	p.allowance.spend(cost)
	e.stats.MessagesSent++
	if e.recorder != nil {
		e.traceSent(p, o, offered)
	}
	return o.state != stateStreaming || e.sendParts(p, o, more)
}

// sendParts sends the rest of a pipelined message. The receiver copies each
// part out while the next is copied in. Once it has started, longer parts cost
// less.
func (e *Engine) sendParts(p *peer, o *op, more bool) bool {
	for o.offset < len(o.buf) {
		part := o.buf[o.offset:min(o.offset+min(2*p.limits.Eager, p.limits.Payload), len(o.buf))]
		if !e.sendSequenced(p, departure{kind: kindNext, more: more || o.offset+len(part) < len(o.buf)}, part, o) {
			return false
		}
		o.offset += len(part)
		e.waiters.bulk++
	}
	return true
}
