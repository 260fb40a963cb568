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

// A direction is one half of the fast path.
type direction uint8

const (
	starting direction = 1 << iota // a send or a receive
	arriving                       // a frame
)

// fast reports whether the fast path is open on a lane. It is while the peer is in good standing
// and nothing has a claim on the communicator's messages: Comm.review lists what can.
func (l *lane) fast(d direction) bool {
	return l.comm.slow&d == 0 && l.peer.member.Standing() == 0
}

// noLane stands where there is no lane yet, and is never open.
var noLane = lane{comm: &Comm{slow: starting | arriving}}

// wordSize is the length of the commonest payload, which is stored without a call.
const wordSize = 8

// recentLane returns the lane to a member if it has been used lately, and otherwise some other lane.
func (c *Comm) recentLane(rank int) *lane { return c.recent[uint(rank)%uint(len(c.recent))] }

// sendInline sends a standard message as one frame on a trusted path. If the module borrowed it,
// the send is not complete, and its op is returned.
func (c *Comm) sendInline(buf []byte, signature uint32, dest, tag int, blocking bool) (o *op, sent bool) {
	e, l := c.e, c.recentLane(dest)
	if l.rank != dest || !l.fast(starting) || uint(tag) > MaxTag || !e.ops.HasSpare() {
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

// startRecv starts a receive. The ordinary one names a recent peer, and finds no message waiting.
func (c *Comm) startRecv(buf []byte, layout Layout, source, tag int) *op {
	e, l := c.e, c.recentLane(source)
	if l.rank != source || !l.fast(starting) || uint(tag) > MaxTag && tag != AnyTag || c.unexpected.Len() > 0 || !e.ops.HasSpare() {
		return c.post(opRecv, buf, layout, source, tag)
	}
	o, p := e.ops.Take(), l.peer
	o.kind = opRecv
	o.state.Post()
	o.comm, o.peer, o.buf = c, p, buf
	o.rank, o.tag, o.layout = source, tag, layout
	p.waiting++
	c.posted.Add(&o.place, match.KeyOf(uint32(p.rank), tagKey(tag)))
	return o
}

// Frame takes a frame from the rails. The ordinary one is eager, unchecked, next in its sequence
// and on its lane, and has a receive waiting for it.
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

// receiveInline takes a frame that came by the peer's unchecked path, or else passes it on to the
// general path. Each word of the header is read once, since the peer can still write it.
func (r *railOwner) receiveInline(p *peer, path *bml.Path, h *wire.EagerHeader, payload []byte) {
	lead, l := h.Lead(), p.lane
	stamp, c := reliable.Stamp(lead.Flags(), lead.Losses()), l.comm
	tag, signature := h.Label()
	if !l.fast(arriving) || !lead.IsPlainEager() || !p.conn.ExpectsInline(lead.Sequence()) || !path.IsRoutine(stamp) ||
		CommID(h.Comm()) != c.id || h.Number() != l.received || p.assembly.missing != 0 || tag > MaxTag {
		r.frameArrived(path, h[:], payload)
		return
	}
	key, place := match.KeyOf(uint32(p.rank), tag), c.posted.Oldest()
	if place == nil || place.Key != key && place.Key != key|match.Any {
		place = c.posted.Find(key)
		if place == nil {
			r.frameArrived(path, h[:], payload)
			return
		}
	}
	o, cost := place.Owner, credit.Cost(len(payload))
	ack, granted := h.Counters()
	count, whole := o.layout.count(len(payload))
	if !o.takes(p, len(payload), signature) || !whole || !p.conn.IsPlausible(ack) || p.account.LowAfter(cost) {
		r.frameArrived(path, h[:], payload)
		return
	}
	path.ReceivedRoutine(stamp)
	p.conn.ReceivedInline(ack)
	p.allowance.Update(granted)
	p.account.Spend(cost)
	p.waiting--
	l.received++
	r.counters.received++
	o.status = Status{Source: o.rank, Tag: int(tag), Count: count, Signature: signature}
	if len(payload) == wordSize {
		le.PutUint64(o.buf, le.Uint64(payload))
	} else {
		copy(o.buf, payload)
	}
	o.comm.posted.Remove(&o.place)
	if o.markDone((*Engine)(r)) {
		o.notify()
	}
}

// takes reports whether the op is a receive that names the peer, and stores a message as it is.
func (o *op) takes(from *peer, size int, signature uint32) bool {
	return o.kind == opRecv && o.peer == from && size <= len(o.buf) && signature == o.layout.Signature
}
