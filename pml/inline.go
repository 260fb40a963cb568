package pml

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/match"
	"github.com/railyard-mpi/railyard/internal/rails"
)

// The inline protocol is the eager protocol for a message to which nothing
// unusual applies. It puts the same frame on the wire, and exists because a call
// costs about as much as the work that each step of the general way does.
//
// Each function here first makes sure that it is the ordinary case, and changes
// nothing until then. Otherwise it leaves the message to the general way.

// eagerHeader is the header of an eager frame without checksums.
type eagerHeader = [40]byte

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
	if err != nil || result != btl.Copied || !path.Took(f) {
		result = path.Offered(f, result, err)
	}
	f.Payload = nil
	if result != btl.Borrowed {
		o.loans = 0
	}
	if result == btl.Full {
		return nil, false
	}
	p.out.next++
	p.allowance.spend(cost)
	l.sent++
	e.stats.MessagesSent++
	if o.loans == 0 && blocking {
		return nil, true
	}
	e.ops.free = e.ops.free[:len(e.ops.free)-1]
	o.kind, o.state, o.blocking, o.comm, o.rank, o.tag, o.status = opSend, stateDone, blocking, c, dest, tag, nullStatus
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
	o.kind, o.state, o.comm, o.peer, o.rank, o.tag, o.buf, o.layout = opRecv, statePosted, c, l.peer, source, tag, buf, layout
	l.peer.waiting++
	c.posted.Add(&o.place, match.KeyOf(uint32(l.peer.rank), tagKey(tag)))
	return o
}

// Frame takes a frame from the rails. The ordinary one is eager, unchecked, next
// in its sequence and on its lane, and has a receive waiting for it.
func (r *railOwner) Frame(path *rails.Path, head, payload []byte) {
	e := (*Engine)(r)
	p := e.peers.byRank[path.Rank()]
	if p == nil || p.unchecked != path || len(head) != len(eagerHeader{}) {
		e.frameArrived(path, head, payload)
		return
	}
	h, l := (*eagerHeader)(head), p.recvLane
	word, counters, label := le.Uint64(h[0:]), le.Uint64(h[8:]), le.Uint64(h[atTag:])
	stamp, tag, signature := stampOf(word), int(uint32(label)), uint32(label>>32)
	c, cost := l.comm, costOf(len(payload))
	var place *match.Receive[*op]
	if word == leadingWord(kindEager, 0, stamp, p.in.next) && path.Expects(stamp) && tag <= MaxTag &&
		CommID(le.Uint64(h[atComm:])) == c.id && le.Uint64(h[atNumber:]) == l.received &&
		p.assembly.missing|p.in.bytes|p.out.kept.len == 0 && !after(uint32(counters), p.out.next) &&
		p.account.unspent()-cost >= p.account.low && !c.exempt {
		key := match.KeyOf(uint32(p.rank), uint32(tag))
		if place = c.posted.Oldest(); place == nil || place.Key != key && place.Key != key|match.Any {
			place = c.posted.Find(key)
		}
	}
	if place == nil || !place.Owner.takes(p, len(payload), signature) {
		e.frameArrived(path, head, payload)
		return
	}
	o := place.Owner
	copy(o.buf, payload)
	o.status = Status{Source: o.rank, Tag: tag, Count: o.layout.count(len(payload)), Signature: signature}
	c.posted.Remove(place)
	p.waiting--
	path.Note(stamp)
	if ack := uint32(counters); after(ack, p.out.acked) {
		p.out.acked = ack
	}
	p.allowance.update(uint32(counters >> 32))
	p.account.spend(cost)
	p.in.next++
	l.received++
	e.stats.MessagesReceived++
	e.complete(o)
}

// takes reports whether the op is a receive that names the peer, and stores a
// message as it is.
func (o *op) takes(from *peer, size int, signature uint32) bool {
	return o.kind == opRecv && o.peer == from && size <= len(o.buf) && signature == o.layout.Signature
}
