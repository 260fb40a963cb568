package collective

import (
	"context"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// remembered is how many collectives back a rank can tell what it called.
const remembered = 64

// turns runs a communicator's collectives one at a time, in the order in which
// they were started. That takes nothing from a correct program: every rank
// starts them in the same order, and any of them may wait for all ranks.
//
// Tickets are numbered from 0. Those below served have finished, number served
// has the turn, and the rest, up to issued, wait.
type turns struct {
	served   atomic.Uint64
	sleepers atomic.Int32 // len(bells), for pass to read without the lock

	mu       sync.Mutex
	issued   uint64
	digest   uint32                // of the newest ticket
	blocking uint64                // one more than the newest blocking ticket
	bells    map[uint64]sched.Bell // of the tickets that are asleep
	history  [remembered]record    // of the tickets that have had the turn
	watched  bool                  // a watchdog is running
}

// A record describes one call.
type record struct {
	number uint64
	header header
	digest uint32 // of its header and all earlier ones
}

// A ticket is a collective's place in the order.
type ticket struct {
	record
	now       bool // it had the turn when it was issued
	unwatched bool // its holder must start the watchdog
}

// take issues a ticket, unless a blocking collective is open: then the caller
// is a second goroutine, and the two have no order.
func (q *turns) take(h header, blocking bool) (t ticket, ok bool) {
	q.mu.Lock()
	served := q.served.Load()
	ok = q.blocking <= served
	if ok {
		h = h.numbered(q.issued)
		q.digest = (q.digest ^ uint32(h)) * 16777619 // FNV-1a
		t = ticket{record{q.issued, h, q.digest}, q.issued == served, !q.watched}
		q.issued++
		q.watched = true
		if blocking {
			q.blocking = q.issued
		}
		if t.now {
			q.history[t.number%remembered] = t.record
		}
	}
	q.mu.Unlock()
	return t, ok
}

// await returns when t has the turn. If ctx ends first it calls hurry, which
// must make the earlier collectives end soon.
func (q *turns) await(ctx context.Context, s sched.Scheduler, t ticket, hurry func()) {
	if t.now {
		return
	}
	bell := s.NewBell()
	q.mu.Lock()
	if q.bells == nil {
		q.bells = make(map[uint64]sched.Bell)
	}
	q.bells[t.number] = bell
	q.sleepers.Inc()
	q.mu.Unlock()

	for q.served.Load() != t.number {
		if !bell.Wait(ctx, sched.Forever) {
			hurry()
			ctx = context.WithoutCancel(ctx)
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.bells, t.number)
	q.sleepers.Dec()
	q.history[t.number%remembered] = t.record
}

// pass gives the turn to the next ticket. It advances served before it looks
// for sleepers, and await does the reverse, so one of them sees the other.
func (q *turns) pass() {
	next := q.served.Inc()
	if q.sleepers.Load() == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if bell := q.bells[next]; bell != nil {
		bell.Ring()
	}
}

// unblock notes that a blocking collective has ended without getting the turn.
func (q *turns) unblock() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.blocking = 0
}

// recall returns the collective with the given number, if it has had its turn
// and is still remembered.
func (q *turns) recall(number uint64) (record, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.history[number%remembered]
	return r, r.number == number && r.header != 0
}

// oldest reports whether any collective is open, with the header of the one
// that has the turn, or zero if it has yet to wake.
func (q *turns) oldest() (h header, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	served := q.served.Load()
	if r := q.history[served%remembered]; r.number == served {
		h = r.header
	}
	return h, q.issued > served
}

// retire notes that the watchdog is stopping, if no collective is open. In
// that case it calls cleanUp while none can start.
func (q *turns) retire(cleanUp func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.issued > q.served.Load() {
		return false
	}
	q.watched = false
	cleanUp()
	return true
}

// position returns how many tickets have been issued, and their digest.
func (q *turns) position() (issued uint64, digest uint32) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.issued, q.digest
}

// reset goes to a position at which every ticket has been served.
func (q *turns) reset(issued uint64, digest uint32) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.issued, q.digest, q.blocking, q.history = issued, digest, 0, [remembered]record{}
	q.served.Store(issued)
}
