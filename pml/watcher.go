package pml

import (
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// This file tells those who wait for an op that it is done, and nobody else. So a completion
// costs the same however many goroutines wait, and for however many requests.

// A need says how many of its operations a wait is for.
type need bool

// A wait for all is also ended by one that fails.
const allOf, anyOf need = false, true

// A watcher is one goroutine's wait for some ops. It leaves a mark on each.
//
// Invariant: a mark counts only if it has its watcher's turn. So a wait ends without
// visiting its ops again.
type watcher struct {
	e    *Engine
	turn uint64
	need need

	told    fifo.Ring[int] // for anyOf, the indexes of the marks whose ops are done
	pending int            // for allOf, the marks that are yet to be told
	failed  bool           // for allOf, whether one of its ops has an error

	// forAny says that the wait is for something else too, so every completion wakes it.
	forAny bool
	// source, if not nil, lists the ops for a dump. The wait then need not, each time that it parks.
	source waits.Source

	waiting, parked bool
	bell            sched.Bell
	// These are its places in the lists of waiters.
	inParked, inStandIns, inForAny fifo.Link[watcher]
}

// A mark is a watcher's interest in one op.
type mark struct {
	watcher *watcher
	turn    uint64
	index   int // of the op's request, among those that the wait is for
}

func (m mark) stale() bool { return m.watcher == nil || m.watcher.turn != m.turn }

// opWatchers are those who want to know when an op is done.
type opWatchers struct {
	mark  mark
	marks []mark // those that came while mark was taken
	done  chan struct{}
	then  func(Status, error)
	since time.Duration // when a goroutine first slept for it
}

// newWatcher begins a wait. The caller must end it.
func (e *Engine) newWatcher(need need) *watcher {
	w := e.waiters.watchers.Get()
	w.e, w.need = e, need
	return w
}

// end makes all the watcher's marks stale.
func (w *watcher) end() {
	w.turn++
	for w.told.Len() > 0 {
		w.told.Pop()
	}
	w.pending, w.failed = 0, false
	w.forAny, w.source = false, nil
	w.e.waiters.watchers.Put(w)
}

// watch has the watcher told of index when o is done.
func (w *watcher) watch(o *op, index int) {
	w.pending++
	m := mark{w, w.turn, index}
	if o.mark.stale() {
		o.extras().mark = m
		return
	}
	if len(o.marks) == cap(o.marks) {
		// Leaving as much room as is used keeps the cost of this constant for each mark.
		live := slices.DeleteFunc(o.marks, mark.stale)
		o.marks = slices.Grow(live, len(live))
	}
	o.marks = append(o.marks, m)
}

// unwatch undoes watch, if there was one.
func (w *watcher) unwatch(o *op, index int) {
	m := mark{w, w.turn, index}
	if o.mark == m {
		o.mark = mark{}
	} else if i := slices.Index(o.marks, m); i >= 0 {
		o.marks[i] = mark{}
	}
}

// satisfied reports whether the watcher has been told of all that it needs.
func (w *watcher) satisfied() bool {
	if w.need == anyOf {
		return w.told.Len() > 0
	}
	return w.pending <= 0 || w.failed
}

// tell passes on that the mark's op is done.
func (m mark) tell(failed bool) {
	if m.stale() {
		return
	}
	w := m.watcher
	if w.need == anyOf {
		*w.told.Push() = m.index
	}
	w.pending--
	w.failed = w.failed || failed
	if w.parked && w.satisfied() {
		w.e.waiters.ring(w)
	}
}

// wake tells the watchers of an op that is done, or that they have no more reason to wait for.
// Their marks stay, since a cut may take a completion back and repeat it.
func (w *waiters) wake(o *op) {
	o.mark.tell(o.err != nil)
	for _, m := range o.marks {
		m.tell(o.err != nil)
	}
	w.wakeForAny()
}

// tellWatchers follows when an op is done.
func (o *op) tellWatchers() {
	if o.then != nil {
		o.then(o.status, o.failure())
	}
	if o.done != nil {
		o.e.waiters.selections.closeDone(o)
	}
	o.e.waiters.wake(o)
}

// awaited reports whether a goroutine may be asleep for the op.
func (o *op) awaited() bool {
	waiting := func(m mark) bool { return !m.stale() && m.watcher.waiting }
	return waiting(o.mark) || slices.ContainsFunc(o.marks, waiting)
}
