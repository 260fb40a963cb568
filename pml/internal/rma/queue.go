package rma

import (
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/slotlock"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A lockQueue is the target's side of a window's lock. It takes the lock in its own slot for
// the origins that have asked by frames, in the order in which they asked.
//
// Invariant: while a ticket waits the lock is claimed, so nobody overtakes it. Whoever is inside
// will say when it has left, or will lose its lease.
type lockQueue struct {
	id    wire.RegionID
	table *slotlock.Lock

	tickets map[*Peer]map[uint64]*ticket
	waiting fifo.List[ticket]
	spare   pool.Spares[ticket]
	// readers and writer are the tickets that have been granted.
	readers int
	writer  bool
	// shut says that the leases are being recalled. The lock then passes to nobody, since a holder
	// whose lease comes back may still be at work.
	shut bool
}

// A ticket is one request for the lock.
type ticket struct {
	from      *Peer
	number    uint64
	exclusive bool
	granted   bool
	link      fifo.Link[ticket]
}

// SetLock gives a new window [LockSize] zeros, as [Endpoint.SetGuard] does the endpoint. They are
// a region until the window is freed.
func (w *Window) SetLock(memory []byte) {
	r := &region{window: w, number: lockRegion, buf: memory}
	w.regions[r.number] = r
	w.queue = lockQueue{id: r.id(), table: openLock(memory, slotlock.Owner), tickets: make(map[*Peer]map[uint64]*ticket)}
}

// queueOf returns the queue of a lock on which the peer has a lease, or nil.
func (p *Peer) queueOf(id wire.RegionID) *lockQueue {
	if r := p.endpoint.region(id); r != nil && id.Number == lockRegion && r.window.queue.tickets[p] != nil {
		return &r.window.queue
	}
	return nil
}

// blocks reports whether a ticket may be waiting for one that the peer has been granted. The
// peer's death must then be found even if it is silent.
func (p *Peer) blocks() bool {
	if p.granted == 0 {
		return false
	}
	for _, w := range p.endpoint.windows {
		if q := &w.queue; !q.waiting.Empty() && len(q.tickets[p]) > 0 {
			return true
		}
	}
	return false
}

// admit comes when a peer is granted a lease on the lock.
func (q *lockQueue) admit(p *Peer) {
	if q.tickets[p] == nil {
		q.tickets[p] = make(map[uint64]*ticket)
		q.table.Admit(p.slot)
	}
}

func (p *Peer) lockArrived(m wire.Lock) {
	q := p.queueOf(m.Region)
	if q == nil || q.tickets[p][m.Ticket] != nil || len(q.tickets[p]) >= maxTickets {
		p.conn.Fault("it asked for a lock with no lease, or too many times")
		return
	}
	t := q.spare.Get()
	*t = ticket{from: p, number: m.Ticket, exclusive: m.Exclusive}
	q.tickets[p][t.number] = t
	q.waiting.Push(t, &t.link)
	q.serve()
}

func (p *Peer) unlockArrived(m wire.Unlock) {
	q := p.queueOf(m.Region)
	if q != nil && m.Ticket == slotTicket && p.slot != 0 {
		q.leaveFor(p)
		return
	}
	if q == nil || q.tickets[p][m.Ticket] == nil {
		p.conn.Fault("it gave up a lock that it had not asked for")
		return
	}
	t := q.tickets[p][m.Ticket]
	if m.Used && t.granted && t.exclusive {
		q.table.SetAbandoned(false)
	}
	q.remove(t)
	q.serve()
}

// leaveFor unlocks what a peer took through a mapping that it can no longer use.
func (q *lockQueue) leaveFor(p *Peer) {
	q.table.Release(p.slot)
	q.serve()
}

// close comes before the leases are recalled.
func (q *lockQueue) close() {
	q.shut = true
	q.table.SetClaimed(true)
}

// evict comes when a peer's lease on the lock is over, whatever the peer still holds.
func (q *lockQueue) evict(p *Peer) {
	for _, t := range q.tickets[p] {
		if t.granted && t.exclusive {
			q.table.SetAbandoned(true)
		}
		q.remove(t)
	}
	delete(q.tickets, p)
	if p.slot != 0 {
		q.table.Evict(p.slot)
	}
	q.serve()
}

func (q *lockQueue) remove(t *ticket) {
	switch {
	case !t.granted:
		q.waiting.Remove(&t.link)
	case t.exclusive:
		q.writer = false
		q.table.LeaveExclusive()
	default:
		q.readers--
		if q.readers == 0 {
			q.table.LeaveShared()
		}
	}
	if t.granted {
		t.from.granted--
	}
	delete(q.tickets[t.from], t.number)
	t.from = nil
	q.spare.Put(t)
}

// serve grants the tickets at the front, for as long as the lock can be had.
func (q *lockQueue) serve() {
	if q.shut {
		return
	}
	for !q.waiting.Empty() {
		t := q.waiting.Front()
		switch {
		case q.enter(t.exclusive):
			q.waiting.Remove(&t.link)
			t.granted = true
			t.from.granted++
			t.from.queue(wire.Locked{Region: q.id, Ticket: t.number, Abandoned: q.table.Abandoned()}.Encode(), nil)
		case q.table.Claimed():
			return
		default:
			q.table.SetClaimed(true) // and try again, since one that left before this will not say so
		}
	}
	q.table.SetClaimed(false)
}

func (q *lockQueue) enter(exclusive bool) bool {
	switch {
	case q.writer:
		return false
	case exclusive:
		q.writer = q.readers == 0 && q.table.TryExclusive(0)
		return q.writer
	case q.readers == 0 && !q.table.TryShared(0):
		return false
	}
	q.readers++
	return true
}
