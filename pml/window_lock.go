package pml

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
)

// lockPatience is how long a rank tries for a mapped lock by itself. It then joins the target's
// queue, which is fair and lets it sleep, but needs the target's engine.
const lockPatience = 100 * time.Microsecond

// Lock takes a member's lock on its part of the window, alone or together with other shared
// holders. The lock excludes only those who take it. It is released by Unlock, or when its
// holder dies or closes. If Lock fails, the lock is not held.
//
// abandoned reports that the last exclusive holder went without unlocking.
func (w *Window) Lock(ctx context.Context, rank int, exclusive bool) (abandoned bool, err error) {
	c, e := w.comm, w.comm.e
	if err := ctx.Err(); err != nil {
		return false, &Error{Op: "Lock", Rank: c.rank, Peer: rank, Tag: Undefined, Err: err}
	}
	e.enter()
	if !w.lockMapped(ctx, rank, exclusive) {
		_, err = e.finish(ctx, w.startOwn(opLock, rank, rma.LockRequest(exclusive)))
	}
	abandoned = err == nil && rank != ProcNull && w.rma.Abandoned(rank)
	e.afterMapped(false)
	e.unlock()
	return abandoned, err
}

// lockMapped reports whether it has taken a lock without the target's help.
func (w *Window) lockMapped(ctx context.Context, rank int, exclusive bool) bool {
	e := w.comm.e
	var since time.Duration
	for w.open() {
		ok, again := w.rma.TryLock(rank, exclusive)
		if ok || !again || !e.sched.Spins() || ctx.Err() != nil {
			return ok
		}
		now := e.sched.Now()
		if since == 0 {
			since = now
		} else if now-since > lockPatience {
			break
		}
		e.progress()
		e.giveWay() // the holder may be another goroutine, or a process that wants this processor
	}
	return false
}

// Unlock is Flush for a member, and then gives up one of this rank's holds on that member's
// lock. It does so even if the flush fails.
func (w *Window) Unlock(ctx context.Context, rank int) error {
	if rank == ProcNull {
		return nil
	}
	c, e := w.comm, w.comm.e
	e.enter()
	var err error
	if w.rma.Holds(rank) {
		err = w.flush(ctx, rank)
	}
	if !w.rma.Unlock(rank) {
		err = &Error{Op: "Unlock", Rank: c.rank, Peer: rank, Tag: Undefined, Err: errs.Invalid("this rank does not hold the lock")}
	}
	e.sendDue()
	e.unlock()
	return err
}

// DeclineLock gives up a hold that has not been used, and leaves an abandoned lock so. It reports
// whether this rank had one.
func (private) DeclineLock(w *Window, rank int) bool {
	e := w.comm.e
	e.enter()
	defer e.unlock()
	held := w.rma.Decline(rank)
	e.sendDue()
	return held
}

// AbandonLocks gives up the locks of a window that is about to be removed, so that no member
// stays waiting for one.
func (private) AbandonLocks(w *Window) {
	e := w.comm.e
	e.enter()
	defer e.unlock()
	w.rma.AbandonLocks()
	e.sendDue()
}

// awaitsLock reports whether the op is a Lock that has yet to be granted.
func (o *op) awaitsLock() bool { return o.kind == opLock && o.is(opstate.Accessing) }

// lockedWindow returns why a checkpoint cannot save the windows of the communicators for which
// saves reports true, if so. A restart would free the lock in the middle of what it protects.
func (e *Engine) lockedWindow(saves func(*Comm) bool) error {
	for _, c := range e.comms.sorted() {
		if member, locked := e.windows.Locked(uint64(c.id)); locked && c.inCut() && (saves == nil || saves(c)) {
			return errs.Invalid("it holds or waits for the lock of rank %d on %s", member, c.label())
		}
	}
	return nil
}
