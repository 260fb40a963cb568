package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// This file follows a kept frame from its first sending, through any losses, to
// its acknowledgement. A chunk's flight is launched and lost in the same way.

func (e *Engine) sendKept(p *peer, path *bml.Path, d departure, payload []byte, lender *op) bool {
	out := &p.out
	if out.lost > 0 || !out.hasRoom(len(payload), &e.sent) || !p.admits(path) {
		return false
	}
	if path.Delivery() == btl.BestEffort || out.wantsAck(len(payload), &e.sent) {
		d.flags |= flagAckNow
	}
	if !e.emit(p, path, d, out.next, payload, lender) {
		return false
	}
	// The copy is made afterwards, while the frame is on its way.
	f := out.kept.push()
	f.flight, f.kind, f.payload, f.body = flight{}, d.kind, slab.Chain{}, *e.out.body()
	e.store.Append(&f.payload, payload)
	f.message = lender != nil && d.kind <= kindNext && !lender.comm.exempt
	e.launch(p, &f.flight, path)
	out.next++
	out.bytes += len(payload)
	e.sent.keptBytes += len(payload)
	out.unasked += weight(len(payload))
	if d.flags&flagAckNow != 0 {
		out.unasked = 0
	}
	if !e.trusts(path) {
		out.safeFrom = out.next
	}
	return true
}

// admits reports whether the congestion window lets a frame onto a path.
func (p *peer) admits(path *bml.Path) bool {
	return path.Delivery() != btl.BestEffort || p.congestion.open()
}

func (e *Engine) launch(p *peer, f *flight, path *bml.Path) {
	p.headways.launches++
	f.path, f.order = path, p.headways.launches
	if path.Delivery() == btl.BestEffort {
		p.congestion.launch(f, e.sched.Now())
		e.sent.timed++
	}
}

// land ends a flight that has arrived.
func (e *Engine) land(p *peer, f *flight) {
	if f.timed {
		p.congestion.arrived(f, e.sched.Now())
		e.sent.timed--
	}
	if !f.arrived {
		p.headways.landed(f)
	}
	f.path, f.arrived = nil, true
}

// ground ends a flight that has not.
func (e *Engine) ground(p *peer, f *flight) {
	if f.timed {
		p.congestion.forget(f)
		e.sent.timed--
	}
	f.path = nil
}

// resend sends the kept frames that are lost, and reports whether all went.
func (e *Engine) resend(p *peer) (all bool) {
	out := &p.out
	for i := 0; out.lost > 0; i++ {
		f := out.kept.at(i)
		if !f.lost() {
			continue
		}
		path := p.route.Best()
		if path == nil || path.Full() || !p.admits(path) {
			return false
		}
		// A copy of its own lets the module borrow the payload for as long as
		// it likes, and lets an ack free the kept one.
		payload := make([]byte, f.payload.Len)
		e.store.Read(f.payload.Head, payload)
		*e.out.body() = f.body
		d := departure{kind: f.kind, more: true}
		if path.Delivery() == btl.BestEffort || out.lost == 1 {
			d.flags = flagAckNow
		}
		if !e.emit(p, path, d, out.oldest()+uint32(i), payload, nil) {
			return false
		}
		f.resent = true
		e.launch(p, &f.flight, path)
		out.lost--
		e.stats.FramesResent++
	}
	return true
}

// ackArrived takes an ack that differs from the last.
func (e *Engine) ackArrived(p *peer, ack uint32) {
	out := &p.out
	if !after(ack, out.acked) {
		return
	}
	if after(ack, out.next) {
		e.fault(p, "it acknowledged a frame that was never sent")
		return
	}
	out.acked = ack
	if len(e.watch.noted) > 0 {
		defer e.tendWatch()
	}
	if out.kept.len == 0 {
		return
	}
	for range out.acknowledged() {
		e.keptArrived(p, out.kept.at(0))
		e.dropOldestKept(p)
	}
	if out.lost > 0 || p.control.len > 0 || p.backlog.head != nil || len(p.pushes) > 0 || p.remote.queued() {
		e.schedule(p)
	}
}

func (e *Engine) keptArrived(p *peer, f *keptFrame) {
	if f.lost() {
		p.out.lost--
	}
	e.land(p, &f.flight)
}

func (e *Engine) dropOldestKept(p *peer) {
	f := p.out.kept.at(0)
	e.store.Free(f.payload)
	p.out.bytes -= f.payload.Len
	e.sent.keptBytes -= f.payload.Len
	p.out.kept.pop()
}

// lose marks for resending each frame and chunk whose flight the verdict
// condemns, and reports whether there was any.
func (e *Engine) lose(p *peer, verdict func(*flight) bool) (found bool) {
	for i := range p.out.kept.len {
		if f := &p.out.kept.at(i).flight; f.path != nil && verdict(f) {
			f.path.CountRetransmit()
			e.ground(p, f)
			p.out.lost++
			found = true
		}
	}
	for _, t := range p.pushes {
		for i := t.acked.base; i < t.next; i++ {
			if f := t.flight(i); f.path != nil && verdict(f) {
				f.path.CountRetransmit()
				f.path.ChunkAbandoned(t.length(i))
				e.ground(p, f)
				t.lost++
				found = true
			}
		}
	}
	if found {
		e.schedule(p)
	}
	return found
}

// losePath has everything that is in flight on a path sent again.
func (e *Engine) losePath(p *peer, path *bml.Path) {
	lost := func(f *flight) bool { return f.path == path && !e.trusts(path) }
	e.chargeLoss(p, lost, path)
	if e.lose(p, lost) {
		e.chargeFutility(p, path)
	}
}

// loseOverdue does the timed resends of best-effort rails.
func (e *Engine) loseOverdue(p *peer, now time.Duration) {
	if p.congestion.inFlight == 0 {
		return
	}
	before := p.congestion // so that one loss does not change the test for the next
	overdue := func(f *flight) bool { return f.timed && before.overdue(f, now) }
	e.chargeLoss(p, overdue, nil)
	e.lose(p, func(f *flight) bool {
		if !overdue(f) {
			return false
		}
		p.congestion.lose(f, now)
		e.sent.timed--
		return true
	})
}
