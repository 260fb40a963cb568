package pml

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is the receiving half of the fast path, which inline.go describes.

// wordSize is the length of the commonest payload, which is stored without a call.
const wordSize = 8

// asksInline reports whether a receive or a probe is ordinary: it names a peer that has been
// named before, or any source. It returns that peer, if any, and what is asked for.
func (c *Comm) asksInline(source, tag int) (p *peer, key match.Key, ok bool) {
	switch l := c.named.at(source); {
	case uint(tag) > MaxTag && tag != AnyTag || c.reserved > 0:
	case l.rank == source && l.fast():
		return l.peer, match.KeyOf(uint32(l.peer.rank), tagKey(tag)), true
	case source == AnySource && !c.slow && c.lastFailure == nil:
		return nil, match.KeyOf(match.Any, tagKey(tag)), true
	}
	return nil, 0, false
}

// startRecv starts a receive.
func (c *Comm) startRecv(buf []byte, layout Layout, source, tag int) *op {
	e := c.e
	p, key, ok := c.asksInline(source, tag)
	if !ok || !e.ops.HasSpare() {
		return c.post(opRecv, buf, layout, source, tag)
	}
	o := e.ops.Take()
	o.kind = opRecv
	o.comm, o.peer, o.buf = c, p, buf
	o.rank, o.tag, o.layout = source, tag, layout
	if c.unexpected.Len() > 0 {
		if r := c.unexpected.Find(&e.store.Entries, key); r != 0 {
			o.takeInline(r)
			return o
		}
	}
	o.state.Post()
	o.countWaiter(1)
	c.posted.Add(&o.place, key)
	return o
}

// takeInline is take for a receive that has just begun.
func (o *op) takeInline(r stored.Ref) {
	e, c := o.e, o.comm
	entry := e.store.At(r)
	size := int(entry.Size)
	count, whole := o.layout.count(size)
	if entry.Flags&^stored.Seen != 0 || !whole || !o.takes(size, entry.Signature) {
		o.take(r)
		return
	}
	p := e.peers.byRank[entry.Key.Source()]
	o.meet(p, entry.Key.Tag(), size, count)
	o.onInlineTake(r)
	c.unexpected.Remove(&e.store.Entries, r)
	e.store.TakeWhole(r, o.buf, &p.account)
	if p.account.Unsettled() {
		p.reviewCredit()
	}
	o.complete()
}

// takes reports whether the op is a receive that stores a message as it is.
func (o *op) takes(size int, signature uint32) bool {
	return o.kind == opRecv && size <= len(o.buf) && signature == o.layout.Signature
}

// meet is describe and bind for a receive that takes a message.
func (o *op) meet(from *peer, tag uint32, size, count int) {
	o.status = Status{Source: o.rank, Tag: int(tag), Count: count, Signature: o.layout.Signature}
	if o.rank == AnySource {
		o.peer, o.status.Source = from, o.comm.rankOf(from.rank)
	}
	o.buf = o.buf[:size]
}

// probeInline finds the message of an ordinary probe that does not wait, or that there is none,
// with no op. It leaves a matched probe undecided if that has a message to claim.
func (c *Comm) probeInline(k opKind, source, tag int) (r stored.Ref, decided bool) {
	p, key, ok := c.asksInline(source, tag)
	if !ok {
		return 0, false
	}
	r = c.unexpected.Find(&c.e.store.Entries, key)
	switch {
	case r == 0:
		c.polledInVain(p)
	case k != opProbe:
		return 0, false
	}
	return r, true
}

// Frame takes a frame from the rails.
func (r *railOwner) Frame(path *bml.Path, head, payload []byte) {
	if p := r.peers.byRank[path.Rank()]; p != nil && p.conn.Unchecked(path) && len(head) >= wire.PrefixSize {
		r.receiveInline(p, path, head, payload)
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
	if p := r.peers.byRank[from]; p != nil && p.conn.Unchecked(path) && len(head) >= wire.PrefixSize {
		r.receiveInline(p, path, head, payload)
	} else {
		r.frameArrived(path, head, payload)
	}
}

// receiveInline takes a frame that came by the peer's unchecked path. It has three stages: the
// frame, its message, and the receive. At the first that is not ordinary, it leaves the rest to the
// general path. It acts on one reading of each word of the header, since the peer can still write it.
func (r *railOwner) receiveInline(p *peer, path *bml.Path, h wire.Header, payload []byte) {
	prefix := (*wire.PrefixBytes)(h)
	lead := prefix.Lead()
	kind, stamp := lead.Kind(), reliable.Stamp(lead.Flags(), lead.Losses())
	ack, granted := prefix.Counters()
	if p.member.Standing() != 0 || !lead.IsOrdinary(len(h)) || !p.conn.ExpectsInline(lead.Sequence()) || !path.IsRoutine(stamp) ||
		!p.conn.IsCurrent(ack) || r.job.AwaitsAcks() {
		r.frameArrived(path, h, payload)
		return
	}
	path.ReceivedRoutine(stamp)
	p.conn.ReceivedInline(ack)
	if p.allowance.Update(granted) {
		p.Schedule()
	}
	if kind != wire.KindEager && kind != wire.KindSynchronous {
		p.handle(kind, 0, path, h, payload)
		return
	}

	m, cost := wire.DecodeEnvelope(h), credit.Cost(len(payload))
	l := *p.lanes.slot(CommID(m.Comm))
	c := l.comm
	if c.slow || CommID(m.Comm) != c.id || m.Number != l.received || p.assembly.missing != 0 || m.Tag > MaxTag || p.account.LowAfter(cost) {
		p.handleMatching(kind, h, payload)
		return
	}

	key, place := match.KeyOf(uint32(p.rank), m.Tag), c.posted.Oldest()
	if place == nil || place.Key != key && place.Key != key|match.Any<<32 {
		place = c.posted.Find(key)
	}
	if place == nil {
		if kind != wire.KindEager || !l.storeInline(key, m.Signature, payload) {
			p.handleMatching(kind, h, payload)
		}
		return
	}
	o := place.Owner
	count, whole := o.layout.count(len(payload))
	if !whole || !o.takes(len(payload), m.Signature) {
		p.handleMatching(kind, h, payload)
		return
	}
	l.count(cost)
	o.onInlineMatch(p)
	o.countWaiter(-1)
	o.meet(p, m.Tag, len(payload), count)
	switch {
	case !o.plain:
		o.store(0, payload)
	case len(payload) == wordSize:
		le.PutUint64(o.buf, le.Uint64(payload))
	default:
		copy(o.buf, payload)
	}
	c.posted.Remove(&o.place)
	if kind == wire.KindSynchronous {
		p.conn.Queue(wire.Done{Send: wire.DecodeSynchronous(h).Send}.Encode())
	}
	if o.markDone((*Engine)(r)) {
		o.notify()
	}
}

// count is arrival.open and arrival.pay for an ordinary message.
func (l *lane) count(cost int) {
	l.peer.account.Spend(cost)
	l.received++
	l.comm.e.counters.received++
}

// storeInline queues an eager message that no receive has taken, unless something else waits for one.
func (l *lane) storeInline(key match.Key, signature uint32, payload []byte) bool {
	c, p := l.comm, l.peer
	if !c.probes.Empty() || len(c.postponed) > 0 {
		return false
	}
	l.count(credit.Cost(len(payload)))
	r := c.e.store.AddWhole(key, signature, payload, &p.account)
	p.onInlineStore(r)
	c.unexpected.Add(&c.e.store.Entries, r)
	return true
}
