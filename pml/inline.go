package pml

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// The fast path is the eager protocol for a message to which nothing unusual applies. It puts the
// same frame on the wire, and exists because a call costs about as much as the work that each
// step of the general path does.
//
// Each function here first makes sure that it is the ordinary case, and changes nothing until
// then. Otherwise it leaves the message to the general path.

// An inlineFrame is where the fast path puts its frame together.
type inlineFrame struct {
	frame  btl.Frame
	header wire.EagerHeader
}

// fast reports whether the fast path is open on a lane. It is while the peer is in good standing
// and nothing has a claim on the communicator's messages: Comm.review lists what can.
func (l *lane) fast() bool { return !l.comm.slow && l.peer.member.Standing() == 0 }

// wordSize is the length of the commonest payload, which is stored without a call.
const wordSize = 8

// sendInline sends a standard message as one frame on a trusted path. If the module borrowed it,
// the send is not complete, and its op is returned.
func (c *Comm) sendInline(buf []byte, signature uint32, dest, tag int, blocking bool) (o *op, sent bool) {
	e, l := c.e, c.named.at(dest)
	if l.rank != dest || !l.fast() || uint(tag) > MaxTag || !e.ops.HasSpare() {
		return nil, false
	}
	p, cost := l.peer, credit.Cost(len(buf))
	path, ok := p.conn.InlinePath()
	if !ok || !p.backlog.Empty() || len(buf) > p.conn.Limits().Eager || !p.allowance.Covers(cost) {
		return nil, false
	}
	h := &e.inline.header
	lead := reliable.Lead(wire.KindEager, 0, path.Stamp(), p.conn.NextSequence())
	h.Set(lead, wire.Counters(p.conn.Ack(), p.account.Granted()), wire.Envelope{Comm: uint64(c.id), Tag: uint32(tag), Signature: signature, Number: l.sent})

	// The op that a loan would belong to stays spare unless there is one.
	o = e.ops.Peek()
	o.loan.Out = 1
	f := &e.inline.frame
	more := !blocking && p.gathers(e)
	f.Header, f.Payload, f.Token = h[:], buf, o.token()
	f.More, f.Bulk = more, false
	result, err := path.Module().Send(p.rank, f)
	if err != nil || result != btl.Copied || !path.TryRecordCopied(f) {
		result = path.RecordSend(f, result, err)
	}
	f.Payload = nil
	if result != btl.Borrowed {
		o.loan.Out = 0
	}
	if result == btl.Full {
		return nil, false
	}
	l.lastFrame = p.conn.SentInline()
	p.allowance.Spend(cost)
	l.sent++
	e.counters.sent++
	if o.loan.Out == 0 && blocking {
		return nil, true
	}
	e.ops.Take()
	o.kind, o.blocking, o.comm = opSend, blocking, c
	o.rank, o.tag = dest, tag
	o.status = Status{Source: ProcNull, Tag: AnyTag}
	if o.loan.Out == 0 {
		o.state.Complete()
	} else {
		o.peer, o.buf = p, buf
		o.end()
	}
	return o, true
}

// startRecv starts a receive. The ordinary one names a peer that has been named before, or none.
func (c *Comm) startRecv(buf []byte, layout Layout, source, tag int) *op {
	e, l := c.e, c.named.at(source)
	p, from := l.peer, uint32(match.Any)
	switch {
	case uint(tag) > MaxTag && tag != AnyTag || c.reserved > 0 || !e.ops.HasSpare():
		return c.post(opRecv, buf, layout, source, tag)
	case l.rank == source && l.fast():
		from = uint32(p.rank)
	case source == AnySource && !c.slow && c.lastFailure == nil:
		p = nil
	default:
		return c.post(opRecv, buf, layout, source, tag)
	}
	o, key := e.ops.Take(), match.KeyOf(from, tagKey(tag))
	o.kind = opRecv
	o.comm, o.peer, o.buf = c, p, buf
	o.rank, o.tag, o.layout = source, tag, layout
	if c.unexpected.Len() > 0 {
		if r := c.unexpected.Find(&e.store.Entries, key); r != 0 {
			o.take(r)
			return o
		}
	}
	o.state.Post()
	o.countWaiter(1)
	c.posted.Add(&o.place, key)
	return o
}

// Frame takes a frame from the rails. The ordinary one is eager, unchecked and next in its sequence.
func (r *railOwner) Frame(path *bml.Path, head, payload []byte) {
	if p := r.peers.byRank[path.Rank()]; p != nil && p.conn.Unchecked(path) && len(head) == wire.EagerSize {
		r.receiveInline(p, path, (*wire.EagerHeader)(head), payload)
	} else {
		r.frameArrived(path, head, payload)
	}
}

func (r *railOwner) WrapSink(sink btl.Sink, paths []*bml.Path) btl.Sink {
	return &inlineSink{sink, r, paths}
}

// An inlineSink is a rail's sink with railOwner.Frame written into it.
type inlineSink struct {
	btl.Sink
	owner *railOwner
	paths []*bml.Path
}

func (s *inlineSink) Frame(from int, head, payload []byte) {
	if uint(from) >= uint(len(s.paths)) || s.paths[from] == nil {
		s.Sink.Frame(from, head, payload)
		return
	}
	r, path := s.owner, s.paths[from]
	if p := r.peers.byRank[from]; p != nil && p.conn.Unchecked(path) && len(head) == wire.EagerSize {
		r.receiveInline(p, path, (*wire.EagerHeader)(head), payload)
	} else {
		r.frameArrived(path, head, payload)
	}
}

// receiveInline takes a frame that came by the peer's unchecked path. It does so in two stages,
// first the frame and then its message, and leaves what remains to the general path at the first
// that is not ordinary. Each word of the header is read once, since the peer can still write it.
func (r *railOwner) receiveInline(p *peer, path *bml.Path, h *wire.EagerHeader, payload []byte) {
	lead := h.Lead()
	stamp := reliable.Stamp(lead.Flags(), lead.Losses())
	ack, granted := h.Counters()
	if p.member.Standing() != 0 || !lead.IsPlainEager() || !p.conn.ExpectsInline(lead.Sequence()) || !path.IsRoutine(stamp) || !p.conn.IsPlausible(ack) {
		r.frameArrived(path, h[:], payload)
		return
	}
	path.ReceivedRoutine(stamp)
	p.conn.ReceivedInline(ack)
	p.allowance.Update(granted)

	m, cost := wire.DecodeEnvelope(h[:]), credit.Cost(len(payload))
	l := *p.lanes.slot(CommID(m.Comm))
	c := l.comm
	if c.slow || CommID(m.Comm) != c.id || m.Number != l.received || p.assembly.missing != 0 || m.Tag > MaxTag || p.account.LowAfter(cost) {
		p.messageArrived(m, len(payload), payload)
		return
	}
	key, place := match.KeyOf(uint32(p.rank), m.Tag), c.posted.Oldest()
	if place == nil || place.Key != key {
		place = c.posted.Find(key)
	}
	if place == nil || !place.Owner.takes(len(payload), m.Signature) {
		p.messageArrived(m, len(payload), payload)
		return
	}
	o := place.Owner
	count, whole := o.layout.count(len(payload))
	if !whole {
		p.messageArrived(m, len(payload), payload)
		return
	}
	p.account.Spend(cost)
	l.received++
	r.counters.received++
	o.onInlineMatch(p)
	o.countWaiter(-1)
	o.status = Status{Source: o.rank, Tag: int(m.Tag), Count: count, Signature: m.Signature}
	if o.rank == AnySource {
		o.peer, o.status.Source = p, c.rankOf(p.rank)
	}
	o.buf = o.buf[:len(payload)]
	if len(payload) == wordSize {
		le.PutUint64(o.buf, le.Uint64(payload))
	} else {
		copy(o.buf, payload)
	}
	c.posted.Remove(&o.place)
	if o.markDone((*Engine)(r)) {
		o.notify()
	}
}

// takes reports whether the op is a receive that stores a message as it is.
func (o *op) takes(size int, signature uint32) bool {
	return o.kind == opRecv && size <= len(o.buf) && signature == o.layout.Signature
}
