package pml

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// The fast path is the way of a message that fits in one frame, and to which nothing unusual
// applies. It puts the same frames on the wire as the general path, and exists because a call costs
// about as much as the work that each step of that path does. This file has its sending half, and
// inline_receive.go the other.
//
// Each function of it first makes sure that it is the ordinary case, and changes nothing until
// then. Otherwise it leaves the message to the general path.

// An inlineFrame is where the fast path puts its frame together.
type inlineFrame struct {
	frame  btl.Frame
	header wire.InlineBuffer
}

// fast reports whether the fast path is open on a lane. It is while the peer is in good standing
// and nothing has a claim on the communicator's messages: Comm.review lists what can.
func (l *lane) fast() bool { return !l.comm.slow && l.peer.member.Standing() == 0 }

// sendInline sends a message as one frame on a trusted path. It returns no op for a blocking send
// that is complete.
func (c *Comm) sendInline(buf []byte, signature uint32, dest, tag int, m Mode, blocking bool) (o *op, sent bool) {
	e, l := c.e, c.named.at(dest)
	if l.rank != dest || !l.fast() || uint(tag) > MaxTag || !e.ops.HasSpare() {
		return nil, false
	}
	p, cost := l.peer, credit.Cost(len(buf))
	path, ok := p.conn.InlinePath()
	if !ok || !p.backlog.Empty() || len(buf) > p.conn.Limits().Eager || !p.allowance.Covers(cost) {
		return nil, false
	}
	h := e.inline.header.Eager()
	lead := reliable.Lead(wire.KindEager, 0, path.Stamp(), p.conn.NextSequence())
	h.Set(lead, wire.Counters(p.conn.Ack(), p.account.Granted()), wire.Envelope{Comm: uint64(c.id), Tag: uint32(tag), Signature: signature, Number: l.sent})

	// The op that a loan would belong to stays spare unless there is one.
	o = e.ops.Peek()
	f := &e.inline.frame
	f.Header = h[:]
	if m != Standard && !p.nameInline(o, buf, m) {
		return nil, false
	}
	o.loan.Out = 1
	f.Payload, f.Token = buf, o.token()
	f.More, f.Bulk = !blocking && p.gathers(e), false
	result, err := path.Module().Send(p.rank, f)
	if err != nil || result != btl.Copied || !path.TryRecordCopied(f) {
		result = path.RecordSend(f, result, err)
	}
	f.Payload = nil
	if result != btl.Borrowed {
		o.loan.Out = 0
	}
	if result == btl.Full {
		o.unname()
		return nil, false
	}
	l.lastFrame = p.conn.SentInline()
	p.allowance.Spend(cost)
	l.sent++
	e.counters.sent++
	if o.loan.Out == 0 && blocking && m == Standard {
		return nil, true
	}
	e.ops.Take()
	o.kind, o.blocking, o.comm = opSend, blocking, c
	o.rank, o.tag = dest, tag
	o.status = Status{Source: ProcNull, Tag: AnyTag}
	switch {
	case m != Standard:
		o.peer, o.buf, o.mode = p, buf, m
		o.extras().synchronous = true
		o.state.Queue()
		o.state.Announce()
	case o.loan.Out == 0:
		o.state.Complete()
	default:
		o.peer, o.buf = p, buf
		o.end()
	}
	return o, true
}

// nameInline turns the fast path's frame into the announcement of a synchronous send, if one may go.
func (p *peer) nameInline(o *op, buf []byte, m Mode) bool {
	if m != Synchronous || !p.transfers.AnnouncesFreely() {
		return false
	}
	o.send = p.transfers.NewSend(o, buf)
	p.e.inline.frame.Header = p.e.inline.header.Synchronous(o.send.Name())
	return true
}

// unname undoes nameInline, if that has been done, for a frame that was refused.
func (o *op) unname() {
	if o.send != nil {
		o.send.Abandon()
		o.send.Release()
		o.send = nil
	}
}
