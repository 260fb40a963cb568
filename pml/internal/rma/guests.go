package rma

import (
	"bytes"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/slotlock"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// guests is how a target shares its guard with the origins that map its memory. It gives each a
// slot, takes its own turn for the atomic accesses that arrive as frames, and evicts the dead.
//
// Invariant: while a request is stalled the guard is claimed, so whoever is inside will say when
// it has left, or will be found dead.
type guests struct {
	guard    *guard // nil until SetGuard
	memory   region // the guard's. It is of no window, and is never leased
	journal  *journal
	admitted int // the last slot that was given out
	stalled  fifo.Ring[stalledRequest]
}

// A stalledRequest is an atomic access that came while an origin held the guard.
type stalledRequest struct {
	from *Peer
	wire.Access
	payload []byte
}

// HasGuard reports whether SetGuard has been called.
func (e *Endpoint) HasGuard() bool { return e.guard != nil }

// SetGuard gives the endpoint [GuardSize] zeros, aligned to 64, that peers can map if they can
// map anything. It comes before the first window. Without it, atomic accesses come as frames.
func (e *Endpoint) SetGuard(memory []byte) {
	e.memory.buf = memory
	e.guard = openGuard(memory, slotlock.Owner)
	// Nobody would be left to undo a step of the target's own.
	e.journal, e.guard.journal = e.guard.journal, nil
}

// admit gives the peer a slot and the keys to the guard, unless it has them or can have none.
func (p *Peer) admit() {
	e := p.endpoint
	if p.slot != 0 || e.guard == nil || e.admitted+1 == e.guard.lock.Slots() {
		return
	}
	offers := e.memory.offers(p, (*bml.Path).SharesMemory)
	if len(offers) == 0 {
		return
	}
	e.admitted++
	p.slot = e.admitted
	e.guard.lock.Admit(p.slot)
	p.queue(wire.Guard{Slot: uint32(p.slot)}.Encode(), offers)
}

// atomicArrived carries out an atomic request that is sound, now or when the guard is free.
func (p *Peer) atomicArrived(r *region, m wire.Access, payload []byte) {
	e := p.endpoint
	if e.stalled.Len() == 0 && p.serveAtomic(r, m, payload, guardSpins) {
		return
	}
	p.stalled++
	*e.stalled.Push() = stalledRequest{p, m, bytes.Clone(payload)}
	e.serveStalled()
}

// serveStalled carries out the stalled requests in order, for as long as the guard can be had.
func (e *Endpoint) serveStalled() {
	if e.stalled.Len() == 0 {
		return
	}
	e.guard.lock.SetClaimed(true)
	for ; e.stalled.Len() > 0; e.stalled.Pop() {
		s := e.stalled.At(0)
		if s.from == nil {
			continue
		}
		if r := e.region(s.Region); r != nil && !s.from.serveAtomic(r, s.Access, s.payload, 0) {
			return
		}
		s.from.stalled--
		*s = stalledRequest{}
	}
	e.guard.lock.SetClaimed(false)
}

// evict takes a peer that has gone out of the guard, and undoes the step that it was in.
func (p *Peer) evict() {
	e := p.endpoint
	for i := range e.stalled.Len() {
		if s := e.stalled.At(i); s.from == p {
			*s = stalledRequest{}
		}
	}
	if p.slot != 0 {
		if e.guard.lock.IsWriter(p.slot) {
			e.undo()
		}
		e.guard.lock.Evict(p.slot)
	}
	e.serveStalled()
}

// undo puts back what the journal has. A peer wrote that, so it is checked as a frame would be.
func (e *Endpoint) undo() {
	j := e.journal
	size, offset := j.size.Swap(0), j.offset
	if r := e.region(j.region); r != nil && !r.hidden() && size <= maxJournaled && r.has(offset, size) {
		copy(r.buf[offset:], j.old[:size])
	}
}

func (p *Peer) vacatedArrived(m wire.Vacated) {
	e := p.endpoint
	if m.Region == (wire.RegionID{}) {
		e.serveStalled()
	} else if r := e.region(m.Region); r != nil && r.number == lockRegion {
		r.window.queue.serve()
	}
}
