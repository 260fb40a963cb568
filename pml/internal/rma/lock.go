package rma

import (
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/slotlock"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is the origin's side of the lock that each member has on its part of a window.
//
// The lock lies in a hidden region, so whoever uses it has a lease, and loses the lock with
// that. An origin that has mapped the region enters and leaves by itself. One that has not, or
// that finds the lock busy, asks for a ticket in the target's queue.

const (
	// maxTickets is the most tickets that one rank may have in one queue, granted or not.
	maxTickets = 1 << 16
	// slotTicket stands for what a rank holds through its mapping. No request has that number.
	slotTicket = 0
	// lockSpins is how long one try for a lock lasts. The caller tries again after it has yielded.
	lockSpins = 1 << 10
)

// LockSize returns the bytes that [Window.SetLock] needs in a job of so many ranks.
func LockSize(ranks int) int { return meetingSize + slotlock.Size(slots(ranks)) }

// openLock returns a slot's handle on the lock in a hidden region, or nil if there is none.
func openLock(memory []byte, slot int) *slotlock.Lock {
	return slotlock.Open(memory[min(meetingSize, len(memory)):], slot)
}

// LockRequest returns the access that waits for a member's lock, and takes it.
func LockRequest(exclusive bool) Request {
	if exclusive {
		return Request{Action: lockExclusive, Region: lockRegion, own: true}
	}
	return Request{Action: lockShared, Region: lockRegion, own: true}
}

// A holding is what this rank has of one member's lock. It outlasts its lease, so that a
// program can always unlock what it has locked.
type holding struct {
	lease     *lease
	exclusive bool
	abandoned bool
	entered   int      // the times that this rank has taken it through the mapping
	tickets   []uint64 // those that it has been granted
}

func (h *holding) held() bool { return h.entered > 0 || len(h.tickets) > 0 }

// holding returns nil unless this rank has asked for the member's lock.
func (w *Window) holding(member int) *holding {
	if uint(member) >= uint(len(w.holdings)) {
		return nil
	}
	return w.holdings[member]
}

// holdingOf returns the holding of a lease on a lock.
func (l *lease) holdingOf() *holding {
	w := l.window
	h := w.holding(l.member)
	if h == nil {
		h = new(holding)
		w.holdings = covering(w.holdings, l.member)
		w.holdings[l.member] = h
	}
	h.lease = l
	return h
}

// TryLock takes a member's lock at once, if that is mapped and soon free. If it reports false,
// again says whether another try might succeed. The communicator must not be broken.
func (w *Window) TryLock(member int, exclusive bool) (ok, again bool) {
	h := w.holding(member)
	if h == nil || h.lease.table == nil || h.lease.ended != nil {
		return false, false
	}
	w.endpoint.unpolled++
	return h.enter(exclusive), true
}

// enter takes the lock through its mapping.
func (h *holding) enter(exclusive bool) (ok bool) {
	l := h.lease
	if !l.mapping.Begin() {
		return false
	}
	switch {
	case exclusive:
		ok = l.table.TryExclusive(lockSpins)
	case h.entered > 0:
		ok = l.table.Admits()
	default:
		ok = l.table.TryShared(lockSpins)
	}
	if ok {
		if exclusive {
			l.table.Commit()
		}
		h.entered++
		h.exclusive, h.abandoned = exclusive, l.table.Abandoned()
	} else {
		l.tellVacated()
	}
	l.mapping.End()
	return ok
}

func (l *lease) tellVacated() {
	if l.table.Owes() {
		l.peer.tellVacated(l.id)
	}
}

// lock launches an access that takes a lock.
func (a *Access) lock() {
	l, exclusive := a.lease, a.Action == lockExclusive
	l.tryMap()
	if l.table == nil && l.mapping != nil && l.peer.guardSlot != 0 {
		l.table = openLock(l.memory, l.peer.guardSlot)
	}
	switch h := l.holdingOf(); {
	case l.ended != nil:
		a.end(l.ended)
	case l.table != nil && h.enter(exclusive):
		a.end(nil)
	case l.accesses+len(h.tickets) > maxTickets:
		a.end(errs.Invalid("this rank holds or waits for the lock %d times already", maxTickets))
	default:
		l.lastTicket++
		a.ticket = l.lastTicket
		a.enqueue(&l.ticketed)
		l.peer.queue(wire.Lock{Region: l.id, Ticket: a.ticket, Exclusive: exclusive}.Encode(), nil)
	}
}

func (p *Peer) lockedArrived(m wire.Locked) {
	l := p.leases[m.Region]
	if l == nil {
		return
	}
	// Tickets are granted in order. So any but the first has been given up, which the target will find.
	a := l.ticketed.Front()
	if a == nil || a.ticket != m.Ticket {
		return
	}
	h := l.holdingOf()
	h.tickets = append(h.tickets, a.ticket)
	h.exclusive, h.abandoned = a.Action == lockExclusive, m.Abandoned
	a.ticket = 0
	a.end(nil)
}

// Abandoned reports whether the last rank to hold a member's lock exclusively went without
// unlocking it. This rank has just taken the lock.
func (w *Window) Abandoned(member int) bool { return w.holding(member).abandoned }

// Holds reports whether this rank has a member's lock.
func (w *Window) Holds(member int) bool {
	h := w.holding(member)
	return h != nil && h.held()
}

// Unlock gives up one of this rank's holds on a member's lock, and reports whether it had any.
func (w *Window) Unlock(member int) bool { return w.release(member, true) }

// Decline is Unlock for a hold that has not been used, and leaves an abandoned lock so.
func (w *Window) Decline(member int) bool { return w.release(member, false) }

func (w *Window) release(member int, used bool) bool {
	h := w.holding(member)
	switch {
	case h == nil || !h.held():
		return false
	case h.entered > 0:
		h.entered--
		if h.entered == 0 {
			h.leave(used)
		}
	default:
		last := len(h.tickets) - 1
		if l := h.lease; !l.dropped {
			l.peer.queue(wire.Unlock{Region: l.id, Ticket: h.tickets[last], Used: used}.Encode(), nil)
		}
		h.tickets = h.tickets[:last]
	}
	return true
}

// leave undoes enter, unless the lock has gone with its lease or its target.
func (h *holding) leave(used bool) {
	l := h.lease
	if l.table == nil {
		return
	}
	// A rank that is closing may have been evicted, and a rail may fail while both ranks live on.
	if l.peer.endpoint.closing || !l.mapping.Begin() {
		l.peer.queue(wire.Unlock{Region: l.id, Ticket: slotTicket, Used: true}.Encode(), nil)
		l.unmap()
		l.mapTried = true
		return
	}
	if h.exclusive {
		l.table.SetAbandoned(h.abandoned && !used)
		l.table.LeaveExclusive()
	} else {
		l.table.LeaveShared()
	}
	l.tellVacated()
	l.mapping.End()
}

// AbandonLocks gives up every lock of the window that this rank holds or waits for, as its death
// would, and lets it take no more. It is for a window that is about to be freed.
func (w *Window) AbandonLocks() {
	w.locksAbandoned = true
	for l := range w.leases.All() {
		if l.id.Number == lockRegion {
			l.end(errWindowFreed)
		}
	}
}

// Locked returns the first member whose lock this rank holds or waits for, on the window of the
// communicator with the given id.
func (e *Endpoint) Locked(id uint64) (member int, locked bool) {
	w := e.windows[id]
	if w == nil {
		return 0, false
	}
	for l := range w.leases.All() {
		if l.id.Number == lockRegion && (l.accesses > 0 || w.Holds(l.member)) {
			return l.member, true
		}
	}
	return 0, false
}
