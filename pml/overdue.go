package pml

import (
	"time"
)

// This file ends a standard send that could not be withdrawn, and has not finished either.
// The program's op succeeds, and a successor carries on from a copy, as a buffered send
// does. The message is then as sure to arrive as any whose send has returned.

// withdrawalGrace is how long such a send may take to end in the usual way.
const withdrawalGrace = 500 * time.Millisecond

// An overdueSend is one that has been asked to end.
type overdueSend struct {
	Request
	at time.Duration // when it must
}

// hurry notes that a send has been asked to end, if that needs its peer.
func (e *Engine) hurry(o *op) {
	committed := o.state == stateStreaming || o.state == stateAnnounced || o.state == statePushing
	if o.kind != opSend || o.detached || o.hurried || e.closer.begun || o.state != stateEnding && (!committed || o.mode != Standard) {
		return
	}
	o.extras().hurried = true
	*e.timers.overdue.push() = overdueSend{o.request(), e.sched.Now() + withdrawalGrace}
	e.timers.restless = true
}

// tickOverdue ends the sends whose grace is over, and reports whether others are left.
func (e *Engine) tickOverdue(now time.Duration) (again bool) {
	q := &e.timers.overdue
	for ; q.len > 0; q.pop() {
		s := *q.at(0)
		if !s.settled() {
			if now < s.at {
				return true
			}
			e.endOverdue(s.o)
		}
	}
	*q = ring[overdueSend]{}
	return false
}

func (e *Engine) endOverdue(o *op) {
	p := o.peer
	if o.state != stateEnding && !e.succeedSend(o) {
		return
	}
	if o.loans > 0 && p.route != nil {
		p.route.RecallBuffers()
	}
}

// succeedSend gives the rest of a send to a successor, and reports whether it could.
func (e *Engine) succeedSend(o *op) bool {
	if o.region != nil && !o.region.revocable {
		return false
	}
	buf, err := allocHeap(len(o.buf))
	if err != nil {
		return false
	}
	p, next := o.peer, e.newOp(opSend, o.comm, o.rank, o.tag)
	next.peer = p
	next.state = o.state
	next.mode = Standard
	next.buf = buf[:len(o.buf)]
	next.offset = o.offset
	next.status = nullStatus
	next.detached = true
	next.extras().predecessor = o
	arrived := 0
	switch o.state {
	case stateStreaming:
		arrived = o.offset
		p.backlog.replaceHead(next)
	case statePushing:
		arrived = min(o.push.offset(o.push.acked.base), len(o.buf))
		o.push.op, next.push, o.push = next, o.push, nil
	}
	copy(next.buf[arrived:], o.buf[arrived:])
	p.withdrawals.ignored = p.withdrawals.unanswered > 0
	o.successor = next
	e.end(o)
	return true
}

// name returns what the receiver calls a send. A successor goes by its predecessor's
// index, which is not used again until both are over.
func (o *op) name() uint32 {
	if o.predecessor != nil {
		return o.predecessor.index
	}
	return o.index
}

func (e *Engine) sendNamed(name uint32) *op {
	o := e.ops.byIndex(name)
	if o != nil && o.successor != nil {
		return o.successor
	}
	return o
}

// releaseName frees a successor's predecessor, unless the program has yet to report it.
func (e *Engine) releaseName(o *op) {
	first := o.predecessor
	first.successor = nil
	if first.state == stateFree {
		first.plain = true
		e.ops.free = append(e.ops.free, first)
	}
}
