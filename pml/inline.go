package pml

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/match"
)

// The inline protocol is the eager protocol for a message to which nothing
// unusual applies. It puts the same frame on the wire, and exists because a call
// costs about as much as the work that each step of the general way does.
//
// Each function here first makes sure that it is the ordinary case, and changes
// nothing until then. Otherwise it leaves the message to the general way.

// eagerHeader is the header of an eager frame without checksums.
type eagerHeader = [40]byte

// wordSize is the length of the commonest payload, which is stored without a call.
const wordSize = 8

// recentLane returns the lane to a member, if it has been used lately.
func (c *Comm) recentLane(rank int) *lane {
	if l := c.recent[uint(rank)%uint(len(c.recent))]; l != nil && l.rank == rank && c.broken == nil && l.peer.gone == nil {
		return l
	}
	return nil
}

// sendInline sends a standard message as one frame on a trusted path. If the
// module borrowed it, the send is not complete, and its op is returned.
func (e *Engine) sendInline(c *Comm, buf []byte, signature uint32, dest, tag int, blocking bool) (o *op, sent bool) {
	l := c.recentLane(dest)
	if l == nil || uint(tag) > MaxTag || len(e.ops.free) == 0 {
		return nil, false
	}
	p, cost := l.peer, costOf(len(buf))
	path := p.route.Best()
	if path == nil || path != p.trusted || path.Full() || p.out.kept.len|p.control.len != 0 || p.backlog.head != nil ||
		len(buf) > p.limits.Eager || !p.allowance.covers(cost) || c.exempt {
		return nil, false
	}
	h := (*eagerHeader)(e.out.header[:])
	le.PutUint64(h[0:], leadingWord(kindEager, 0, path.Stamp(), p.out.next))
	le.PutUint64(h[8:], p.counters())
	le.PutUint64(h[atComm:], uint64(c.id))
	le.PutUint64(h[atTag:], uint64(tag)|uint64(signature)<<32)
	le.PutUint64(h[atNumber:], l.sent)

	// The op that a loan would belong to stays on the free list unless there is one.
	o = e.ops.free[len(e.ops.free)-1]
	o.loans = 1
	f := &e.out.frame
	f.Header, f.Payload, f.Token, f.More, f.Bulk = h[:], buf, o.token(), !blocking && e.gathers(p), false
	result, err := path.Module().Send(p.rank, f)
	if err != nil || result != btl.Copied || !path.TryRecordCopied(f) {
		result = path.RecordSend(f, result, err)
	}
	f.Payload = nil
	if result != btl.Borrowed {
		o.loans = 0
	}
	if result == btl.Full {
		return nil, false
	}
	l.lastFrame = p.out.next
	p.out.next++
	p.allowance.spend(cost)
	l.sent++
	e.stats.MessagesSent++
	if o.loans == 0 && blocking {
		return nil, true
	}
	e.ops.free = e.ops.free[:len(e.ops.free)-1]
	o.kind = opSend
	o.state = stateDone
	o.blocking = blocking
	o.comm = c
	o.rank = dest
	o.tag = tag
	o.status = Status{Source: ProcNull, Tag: AnyTag}
	if o.loans > 0 {
		o.peer, o.buf = p, buf
		e.end(o)
	}
	return o, true
}

// startRecv starts a receive. The ordinary one names a recent peer, and finds no
// message waiting.
func (e *Engine) startRecv(c *Comm, buf []byte, layout Layout, source, tag int) *op {
	l, free := c.recentLane(source), e.ops.free
	if l == nil || uint(tag) > MaxTag && tag != AnyTag || c.unexpected.Len() > 0 || len(free) == 0 {
		return e.post(c, opRecv, buf, layout, source, tag)
	}
	o := free[len(free)-1]
	e.ops.free = free[:len(free)-1]
	o.kind = opRecv
	o.state = statePosted
	o.comm = c
	o.peer = l.peer
	o.rank = source
	o.tag = tag
	o.buf = buf
	o.layout = layout
	l.peer.waiting++
	c.posted.Add(&o.place, match.KeyOf(uint32(l.peer.rank), tagKey(tag)))
	return o
}

// Frame takes a frame from the rails. The ordinary one is eager, unchecked, next
// in its sequence and on its lane, and has a receive waiting for it.
func (r *railOwner) Frame(path *bml.Path, head, payload []byte) {
	e := (*Engine)(r)
	if p := e.unchecked(path, head); p == nil || !e.receiveInline(p, (*eagerHeader)(head), payload) {
		e.frameArrived(path, head, payload)
	}
}

func (r *railOwner) WrapSink(sink btl.Sink, paths []*bml.Path) btl.Sink {
	return &shortcut{sink, (*Engine)(r), paths}
}

// A shortcut is a rail's sink with railOwner.Frame written into it.
type shortcut struct {
	btl.Sink
	e     *Engine
	paths []*bml.Path
}

func (s *shortcut) Frame(from int, head, payload []byte) {
	if uint(from) >= uint(len(s.paths)) || s.paths[from] == nil {
		s.Sink.Frame(from, head, payload)
		return
	}
	e, path := s.e, s.paths[from]
	if p := e.unchecked(path, head); p == nil || !e.receiveInline(p, (*eagerHeader)(head), payload) {
		e.frameArrived(path, head, payload)
	}
}

// unchecked returns the sender of a frame that may be for receiveInline.
func (e *Engine) unchecked(path *bml.Path, head []byte) *peer {
	if p := e.peers.byRank[path.Rank()]; p != nil && p.unchecked == path && len(head) == len(eagerHeader{}) {
		return p
	}
	return nil
}

// receiveInline reports whether it has taken a frame that came by the peer's unchecked path.
// Each word of the header is read once, since the peer can still write it.
func (e *Engine) receiveInline(p *peer, h *eagerHeader, payload []byte) bool {
	word, l := le.Uint64(h[0:]), p.recvLane
	stamp, c := stampOf(word), l.comm
	if uint32(word>>32) != p.in.next || uint16(word)&^(uint16(flagEcho)<<8) != uint16(kindEager) || !p.unchecked.IsRoutine(stamp) ||
		CommID(le.Uint64(h[atComm:])) != c.id || le.Uint64(h[atNumber:]) != l.received || c.exempt ||
		p.assembly.missing|p.in.bytes|p.out.kept.len != 0 {
		return false
	}
	label := le.Uint64(h[atTag:])
	tag, signature := uint32(label), uint32(label>>32)
	if tag > MaxTag {
		return false
	}
	key, place := match.KeyOf(uint32(p.rank), tag), c.posted.Oldest()
	if place == nil || place.Key != key && place.Key != key|match.Any {
		place = c.posted.Find(key)
		if place == nil {
			return false
		}
	}
	o, counters, cost := place.Owner, le.Uint64(h[8:]), costOf(len(payload))
	count := o.layout.count(len(payload))
	if !o.takes(p, len(payload), signature) || !o.layout.fills(count, len(payload)) || after(uint32(counters), p.out.next) || p.account.unspent()-cost < p.account.low {
		return false
	}
	p.unchecked.ReceivedRoutine(stamp)
	if ack := uint32(counters); after(ack, p.out.acked) {
		p.out.acked = ack
	}
	p.allowance.update(uint32(counters >> 32))
	p.account.spend(cost)
	p.in.next++
	p.waiting--
	l.received++
	e.stats.MessagesReceived++
	o.status = Status{Source: o.rank, Tag: int(tag), Count: count, Signature: signature}
	if len(payload) == wordSize {
		le.PutUint64(o.buf, le.Uint64(payload))
	} else {
		copy(o.buf, payload)
	}
	o.comm.posted.Remove(&o.place)
	e.complete(o)
	return true
}

// takes reports whether the op is a receive that names the peer, and stores a
// message as it is.
func (o *op) takes(from *peer, size int, signature uint32) bool {
	return o.kind == opRecv && o.peer == from && size <= len(o.buf) && signature == o.layout.Signature
}
