package pml

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Mode says when a send is complete.
type Mode uint8

const (
	// Standard sends are complete when the buffer may be used again, which may
	// or may not be before the message is received.
	Standard Mode = iota
	// Synchronous sends are complete only once a receive has taken the message.
	Synchronous
)

// maxExempt is the longest message that goes at once and without credit, on a communicator
// that allows it.
const maxExempt = btl.MaxPayloadLimit

// A sender is the sending side of a peer.
//
// Invariant: messages take their numbers in the order of the backlog, and only its first send
// can be partly sent.
type sender struct {
	backlog fifo.List[op] // the sends that are yet to be numbered, or wholly sent
	// urgent says that the backlog has a message of the library's, which must not wait for the
	// peer's program.
	urgent bool
	// burst is the flush since which a nonblocking send has gone out. accessBurst is the same for
	// one-sided accesses.
	burst, accessBurst uint64
	// sentOnForgotten counts the messages that were sent on lanes which have been forgotten.
	sentOnForgotten uint64
}

// Send sends a message to a member, and returns when the send is complete.
func (c *Comm) Send(ctx context.Context, buf []byte, l Layout, dest, tag int, m Mode) error {
	e := c.e
	if err := ctx.Err(); err != nil && c.refuses(dest, tag, err) {
		return &Error{Op: "Send", Rank: c.rank, Peer: dest, Tag: tag, Err: err}
	}
	if !e.mu.TryLock() { // as in Irecv
		e.mu.Lock()
	}
	e.background.note()
	o, sent := c.sendInline(buf, l.Signature, dest, tag, m, true)
	if !sent {
		o = c.startSend(buf, l, dest, tag, m, true)
	}
	var err error
	if o == nil {
		e.flush()
	} else {
		_, err = e.finish(ctx, o)
	}
	e.mu.Unlock()
	return err
}

// Isend starts a send. After the first to a peer, small ones may be gathered
// until the next blocking call, wait or test, or for about a millisecond.
func (c *Comm) Isend(buf []byte, l Layout, dest, tag int, m Mode) Request {
	e := c.e
	if !e.mu.TryLock() { // as in Irecv
		e.mu.Lock()
	}
	e.background.note()
	o, sent := c.sendInline(buf, l.Signature, dest, tag, m, false)
	if !sent {
		o = c.startSend(buf, l, dest, tag, m, false)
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
	return c.sendrecv(ctx, send, sl, dest, sendTag, recv, nil, rl, source, recvTag)
}

// sendrecv takes the copy that holds recv too, or nil.
func (c *Comm) sendrecv(ctx context.Context, send []byte, sl Layout, dest, sendTag int,
	recv []byte, held *staging.Copy, rl Layout, source, recvTag int,
) (Status, error) {
	e := c.e
	if err := ctx.Err(); err != nil && c.refuses(dest, sendTag, err) {
		return Status{Source: source, Tag: recvTag}, &Error{Op: "Sendrecv", Rank: c.rank, Peer: dest, Tag: sendTag, Err: err}
	}
	if !c.validSource(source, recvTag) {
		status, err := c.Recv(ctx, recv, rl, source, recvTag) // for its error, with nothing sent
		return status, ofSendrecv(err, nil)
	}
	e.enter()
	s, sent := c.sendInline(send, sl.Signature, dest, sendTag, Standard, true)
	if !sent {
		s = c.startSend(send, sl, dest, sendTag, Standard, true)
		if s.is(opstate.Done) && s.err != nil {
			_, err := s.report()
			e.unlock()
			return Status{Source: source, Tag: recvTag}, ofSendrecv(err, nil)
		}
	}
	r := c.startRecv(recv, rl, source, recvTag)
	if held != nil {
		r.receiveInto(held)
	}
	r.blocking = true
	e.flush()
	if s == nil && !r.is(opstate.Done) && e.spinBriefly(r) && r.err == nil {
		status := r.status
		r.release()
		e.unlock()
		return status, nil
	}
	var sendErr error
	if s != nil {
		_, sendErr = e.finish(ctx, s)
	}
	if sendErr != nil {
		r.Withdraw(sendErr)
	}
	status, err := e.finish(ctx, r)
	e.unlock()
	switch {
	case sendErr == nil:
		return status, ofSendrecv(err, ErrSent)
	case err == nil:
		return status, ofSendrecv(sendErr, ErrReceived)
	}
	return status, ofSendrecv(sendErr, nil)
}

// ofSendrecv makes the error of one half, if any, that of the whole call. other says that the
// other half succeeded, unless it is nil.
func ofSendrecv(err, other error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Op, e.half = "Sendrecv", other
	}
	return err
}

func (c *Comm) startSend(buf []byte, l Layout, dest, tag int, m Mode, blocking bool) *op {
	o := c.newSend(buf, l, dest, tag, m)
	o.blocking = blocking
	o.beginSend()
	return o
}

func (c *Comm) newSend(buf []byte, l Layout, dest, tag int, m Mode) *op {
	o := c.e.newOp(opSend, c, dest, tag)
	o.buf, o.layout, o.mode = buf, l, m
	o.status = Status{Source: ProcNull, Tag: AnyTag}
	return o
}

func (o *op) beginSend() {
	c := o.comm
	if o.onStart() {
		return
	}
	if uint(o.rank) >= uint(c.size) || uint(o.tag) > MaxTag || o.mode > Synchronous || c.broken != nil {
		o.Finish(o.badSend())
		return
	}
	if o.mode == Synchronous {
		o.extras().synchronous = true
	}
	if o.diverted() {
		return
	}
	p := c.e.peers.get(c.member(o.rank))
	o.peer = p
	o.state.Queue()
	if p.gone() != nil {
		o.fail(p.gone())
		return
	}
	if c.exempt && (!p.backlog.Empty() || len(o.buf) > maxExempt) {
		p.urgent = true
		p.Schedule()
	}
	first := p.backlog.Empty()
	atOnce := first && p.conn.Queued() == 0 && !p.lacksCredit(o)
	if atOnce && p.advance(o, !o.blocking && p.gathers(c.e)) {
		speculative := o.send != nil && o.send.Speculative()
		o.sent()
		if speculative {
			// The peer may be waiting for an answer, which goes first. Progress would flush the
			// announcement, which is to share a write with the first chunk.
			c.e.rails.Poll()
			c.e.sendDue()
		}
		return
	}
	p.backlog.Push(o, &o.extras().link)
	if first && !atOnce {
		// More credit, or room for the frames in front, may be waiting on the rails.
		p.Schedule()
		c.e.progress()
	}
}

// badSend returns why a send cannot begin, or nil if it is to ProcNull.
func (o *op) badSend() error {
	switch c := o.comm; {
	case uint(o.rank) >= uint(c.size) && o.rank != ProcNull:
		return errs.Invalid("the destination must be a rank from 0 to %d, or ProcNull", c.size-1)
	case uint(o.tag) > MaxTag:
		return errs.Invalid("the tag of a send must be from 0 to %d", MaxTag)
	case o.mode > Synchronous:
		return errs.Invalid("unknown mode %d", o.mode)
	}
	return o.comm.broken
}

// enqueue puts a send that the library has made itself into the backlog. Nobody waits for it.
func (p *peer) enqueue(o *op) {
	o.peer = p
	o.state.Queue()
	o.detach()
	p.backlog.Push(o, &o.link)
}

// gathers reports whether a nonblocking send may be held back. The first to a
// peer goes at once, and those that follow it before the next flush may wait.
func (p *peer) gathers(e *Engine) bool {
	follows := p.burst == e.waiters.flushes
	p.burst = e.waiters.flushes
	return follows
}

func (p *peer) sendBacklog() {
	for o := p.backlog.Front(); o != nil && p.advance(o, true); o = p.backlog.Front() {
		p.backlog.Remove(&o.link)
		o.sent()
	}
	p.urgent = p.urgent && !p.backlog.Empty()
}

// sent ends a send whose last frame has gone, unless that was only its announcement.
func (o *op) sent() {
	if !o.is(opstate.Announced) {
		o.end()
	}
}

// advance sends the frames of the send that is next in line, and reports whether they all
// went. It chooses the protocol just before the first.
func (p *peer) advance(o *op, more bool) bool {
	if o.is(opstate.Streaming) {
		return p.sendFragments(o, more)
	}
	c, size, limits := o.comm, len(o.buf), p.conn.Limits()
	l := c.laneTo(o.rank, p)
	envelope := wire.Envelope{Comm: uint64(c.id), Tag: uint32(o.tag), Signature: o.layout.Signature, Number: l.sent}
	offered := o.onOffer(&envelope)
	cost, limit := credit.Cost(size), limits.Pipeline
	if c.exempt {
		cost, limit = 0, maxExempt
	}
	switch {
	case size > limit || o.mode == Synchronous || !p.allowance.Covers(cost):
		carried := size <= limits.Eager && p.allowance.Covers(cost)
		if p.lacksCredit(o) && p.awaitsCredit() || !p.announce(o, envelope, carried, more) {
			return false
		}
		if !carried {
			cost = 0
			if size <= limits.Eager {
				o.send.SupplyLater()
			}
		}
	case size <= limits.Eager:
		if !p.conn.Send(&reliable.Outgoing{Frame: wire.Eager{Envelope: envelope}.Encode(), Payload: o.buf, Loan: o.Loan(), More: more, Message: !c.exempt}) {
			return false
		}
	default:
		if !p.sendFragment(o, wire.First{Envelope: envelope, Size: uint64(size)}.Encode(), o.buf[:limits.Eager], true) {
			return false
		}
		o.offset = limits.Eager
		o.state.Stream()
	}
	l.sent++
	l.lastFrame = p.conn.NextSequence() - 1
	if c.forgotten {
		p.sentOnForgotten++
	}
	p.allowance.Spend(cost)
	p.e.counters.sent++
	o.onNumbered(offered)
	return !o.is(opstate.Streaming) || p.sendFragments(o, more)
}

// announce sends an announcement, which has the message's bytes if it is to be carried.
func (p *peer) announce(o *op, envelope wire.Envelope, carried, more bool) bool {
	if !p.transfers.MayAnnounce(p.urgent || p.e.draining()) {
		return false
	}
	if o.send == nil {
		o.extras().send = p.transfers.NewSend(o, o.buf)
	}
	var sent bool
	if carried {
		sent = o.send.Carry(envelope, more)
	} else {
		sent = o.send.Announce(envelope, more)
	}
	if sent {
		o.state.Announce()
	}
	return sent
}

// sendFragments sends the rest of a pipelined message. The receiver copies each fragment out while the
// next is copied in. Once it has started, longer fragments cost less.
func (p *peer) sendFragments(o *op, more bool) bool {
	limits := p.conn.Limits()
	for o.offset < len(o.buf) {
		end := min(o.offset+min(2*limits.Eager, limits.Payload), len(o.buf))
		if !p.sendFragment(o, wire.Bare(wire.KindNext), o.buf[o.offset:end], more || end < len(o.buf)) {
			return false
		}
		o.offset = end
		p.e.counters.steps++
	}
	return true
}

func (p *peer) sendFragment(o *op, f wire.Frame, fragment []byte, more bool) bool {
	return p.conn.Send(&reliable.Outgoing{Frame: f, Payload: fragment, Loan: o.Loan(), More: more, Message: !o.comm.exempt})
}
