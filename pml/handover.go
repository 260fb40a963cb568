package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file ends a send early. The program's op succeeds, and a successor carries on from a copy, as a
// buffered send does. The message is then as sure to arrive as any whose send has returned.
//
// That is done for a standard send that could not be withdrawn and has not finished either, since it
// must end. It is also done for one that only waits for its last chunks to cross a far link.

// withdrawalGrace is how long such a send may take to end in the usual way.
const withdrawalGrace = 500 * time.Millisecond

// hurry notes that a send has been asked to end, if that needs its peer.
func (o *op) hurry() {
	committed := (o.is(opstate.Streaming) || o.is(opstate.Announced)) && o.mode == Standard
	if o.kind == opSend && !o.detached && !o.hurried && !o.e.closer.begun && (committed || o.is(opstate.Ending)) {
		o.extras().hurried = true
		o.e.timers.hurry(o, withdrawalGrace)
	}
}

// endOverdue ends a send whose grace is over, if it can.
func (o *op) endOverdue() {
	p := o.peer
	if !o.is(opstate.Ending) {
		if o.handOver() == nil {
			return
		}
		p.transfers.Overdue()
	}
	if route := p.conn.Route(); o.loan.Out > 0 && route != nil {
		route.RecallBuffers()
	}
}

// MayHandOver implements transfer.Op.
func (o *op) MayHandOver() bool { return o.kind == opSend && o.mode == Standard && !o.detached }

func (p *peer) handOverTails() {
	for o := range p.transfers.Tails() {
		if next := o.(*op).handOver(); next != nil {
			next.tail = true
		}
	}
}

// handOver gives the rest of a send to a successor, and returns that. It returns nil if it cannot.
func (o *op) handOver() *op {
	streaming, size := o.is(opstate.Streaming), len(o.buf)
	if !streaming {
		if o.send.Pinned() {
			return nil
		}
		size = o.send.Lacking()
	}
	held, err := o.e.staging.Plain(size)
	if err != nil {
		return nil
	}
	p, next := o.peer, o.comm.newSend(held.Bytes, o.layout, o.rank, o.tag, Standard)
	next.peer, next.extras().staged = p, held
	next.state.Queue()
	next.detach()
	if streaming {
		next.state.Stream()
		next.offset = o.offset
		copy(next.buf[o.offset:], o.buf[o.offset:])
		p.backlog.Remove(&o.link)
		p.backlog.PushFront(next, &next.link)
	} else {
		next.state.Announce()
		next.send = o.send.HandOver(next, next.buf)
	}
	o.end()
	return next
}
