package pml

import "github.com/railyard-mpi/railyard/pml/internal/rma"

// This file is the fast path of windows: an access to a region that is mapped needs no op. Each
// call reports whether it has carried the access out. If not, for whatever reason, the access has
// not begun, and the usual way will carry it out or say what is wrong.

// open reports whether an operation on the window may begin now.
func (w *Window) open() bool { return w.comm.broken == nil && !w.comm.frozen() }

// atOnce is the fast path of any access.
func (w *Window) atOnce(a *Access) bool {
	switch {
	case a.Notify || a.Blocks != nil || !w.open():
		return false
	case a.Action <= Put:
		return w.rma.Copy(rma.Action(a.Action), a.Rank, a.Region, a.Offset, a.Buf)
	}
	var r rma.Request
	a.describe(&r)
	return w.rma.Atomic(a.Rank, &r)
}

// Try is atOnce for a caller that has not locked the engine, and will not wait for it.
func (private) Try(w *Window, a *Access) bool {
	e := w.comm.e
	if !e.mu.TryLock() {
		return false
	}
	done := w.atOnce(a)
	e.afterMapped(a.polls())
	e.unlock()
	return done
}

// polls reports whether an access may be one of a loop that waits for another rank.
func (a *Access) polls() bool { return a.Action >= Load && (a.Action != Update || a.Old != nil) }

// The next three are for a caller that has no Access yet. They do not wait for the engine, and
// need not rouse its goroutine, since they leave no work behind.

// Copy is the fast path of a Get or a Put.
func (private) Copy(w *Window, action Action, rank int, region uint64, offset int, buf []byte) bool {
	e := w.comm.e
	if !e.mu.TryLock() {
		return false
	}
	done := w.open() && w.rma.Copy(rma.Action(action), rank, region, offset, buf)
	e.afterMapped(false)
	e.unlock()
	return done
}

// Update is the fast path of an Update of whole elements that returns nothing.
func (private) Update(w *Window, operator, rank int, region uint64, offset int, buf []byte) bool {
	e := w.comm.e
	if !e.mu.TryLock() {
		return false
	}
	done := w.open() && w.rma.Update(operator, rank, region, offset, buf)
	e.afterMapped(false)
	e.unlock()
	return done
}

// Word is the fast path of an atomic access to one element of 4 or 8 bytes, which is passed by
// value. expected is for a CompareAndSwap.
func (private) Word(w *Window, action Action, operator, rank int, region uint64, offset int, operand, expected uint64) (old uint64, done bool) {
	e := w.comm.e
	if !e.mu.TryLock() {
		return 0, false
	}
	if w.open() {
		old, done = w.rma.Word(rank, region, offset, rma.WordAccess{Action: rma.Action(action), Operator: operator, Operand: operand, Expected: expected})
	}
	e.afterMapped(true)
	e.unlock()
	return old, done
}

// afterMapped does now and then what a wait would have done, since this rank is a target too.
// polling says that the program may be in a loop that waits for another rank.
func (e *Engine) afterMapped(polling bool) {
	if e.windows.PollDue() {
		e.pollAfterMapped(polling)
	}
}

func (e *Engine) pollAfterMapped(polling bool) {
	e.windows.Polled()
	e.background.note()
	worked := e.progress()
	if polling {
		e.relax(worked)
	}
}
