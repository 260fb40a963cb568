package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file follows a slice of requests while the program changes it.
//
// A completion names its own place in the slice, so finding it takes no search. A request that
// the program has put in does take one. The likely places are looked at after each completion.
// The rest are swept in the time that would otherwise be spent waiting, and before any sleep.

const (
	// busyStretch is how many places are swept for each completion, so that a new request is
	// found even in a loop that never waits.
	busyStretch = 8
	// idleStretch is how many are swept between two polls.
	idleStretch = 512
)

// EachDone calls yield with the index of each request that is done, until none is active or
// yield returns false. yield must spend that request, and may change the slice. EachDone returns
// an error once ctx has ended, or if the pending requests are of several engines.
func (private) EachDone(ctx context.Context, reqs []Request, yield func(index int) bool) error {
	if len(reqs) == 0 {
		return nil
	}
	f := follow(reqs)
	defer f.stop()
	for {
		i, err := f.choose(ctx)
		if i < 0 || !yield(i) {
			return err
		}
		f.yielded, f.unswept = i, len(reqs)
	}
}

// A follower is the state of EachDone.
//
// Invariant: the request at each open place has the watcher's mark, or its place is among
// those that the watcher has been told of.
type follower struct {
	set     requestSet
	e       *Engine
	watcher *watcher
	*places
	// mixed says that a request of another rank has been seen. Each wait then scans the set.
	mixed bool

	yielded int // the place that the program has last been given
	found   int // the last other place at which it has put a request
	cursor  int // where the sweep goes on
	unswept int // the places that the sweep has not passed since the program ran
	anchor  int // see choose
}

// places is what a follower has seen of its set. The engine's lock guards it.
type places struct {
	e    *Engine
	seen []Request
	open []bool // the request was active when it was last looked at
	left int    // the open places
}

// AppendPending makes places a [waits.Source].
func (p *places) AppendPending(tokens []btl.Token) []btl.Token {
	return requestSet(p.seen).appendPending(tokens, p.e)
}

func follow(set requestSet) follower {
	e := set.engine()
	if e == nil {
		e = failed(nil).o.e // there is nothing to wait for, so one of no rank's will do
	}
	f := follower{set: set, e: e, places: &places{e: e, seen: make([]Request, len(set)), open: make([]bool, len(set))}}
	e.lock()
	defer e.unlock()
	f.watcher = e.newWatcher(anyOf)
	f.watcher.source = f.places
	f.unswept = len(set)
	f.sweep(len(set))
	return f
}

func (f *follower) stop() {
	f.e.lock()
	defer f.e.unlock()
	f.watcher.told = fifo.Ring[int]{} // it may be as long as the set
	f.watcher.end()
}

// wait returns the place of a request that is done, or -1 if none is active. It also returns
// -1 once enough, if not nil, reports true.
func (f *follower) wait(ctx context.Context, enough func() bool) (int, error) {
	e := f.e
	if err := ctx.Err(); err != nil {
		return -1, e.errorOf("WaitAny", err)
	}
	e.enter()
	e.flush()
	f.look(f.yielded)
	for f.look((f.found + 1) % len(f.set)) {
		f.found = (f.found + 1) % len(f.set)
	}
	f.sweep(busyStretch)
	index := f.take()
	ended := false
	for ; index < 0 && !f.mixed && !ended && (f.left > 0 || f.unswept > 0); index = f.take() {
		if f.unswept == 0 {
			ended = !f.watcher.await(ctx, nil, enough) || enough != nil && enough()
			continue
		}
		f.sweep(idleStretch)
		if f.unswept > 0 && f.left > 0 && !e.progress() {
			e.giveWay()
		}
	}
	e.unlock()
	switch {
	case index >= 0:
		return index, nil
	case f.mixed:
		return f.set.wait(ctx, anyOf, enough)
	case ended && ctx.Err() != nil:
		return -1, e.errorOf("WaitAny", ctx.Err())
	}
	return -1, nil
}

// take returns a place whose request is done, or -1 if the watcher knows of none.
func (f *follower) take() int {
	for told := &f.watcher.told; told.Len() > 0; {
		i := *told.At(0)
		told.Pop()
		if f.look(i) || !f.open[i] {
			continue
		}
		r := f.seen[i]
		f.close(i)
		switch {
		case r.o.e != f.e:
			if r.Active() { // it is of no rank's, so its engine's lock leads to no other
				return i
			}
		case r.spent():
		case r.o.is(opstate.Done):
			return i
		default: // a cut has taken its completion back
			f.adopt(i)
		}
	}
	return -1
}

// sweep looks at the next places, at most count of them.
func (f *follower) sweep(count int) {
	count = min(count, f.unswept)
	f.unswept -= count
	for count > 0 {
		from, to := f.cursor, min(f.cursor+count, len(f.set))
		seen := f.seen[from:to]
		for i, r := range f.set[from:to] {
			if r != seen[i] && f.look(from+i) {
				f.found = from + i
			}
		}
		count -= to - from
		f.cursor = to % len(f.set)
	}
}

// look notes what is at a place, and reports whether that has changed.
func (f *follower) look(i int) (changed bool) {
	if f.set[i] == f.seen[i] {
		return false
	}
	f.close(i)
	f.seen[i] = f.set[i]
	f.adopt(i)
	return true
}

// adopt opens a place, if its request may be active.
func (f *follower) adopt(i int) {
	switch r := f.seen[i]; {
	case r.o == nil, r.o.e == f.e && r.spent():
		return
	case r.pendingOn(f.e):
		f.watcher.watch(r.o, i)
	case r.o.e == f.e || r.ranked() == nil:
		*f.watcher.told.Push() = i
	default:
		f.mixed = true
		return
	}
	f.open[i] = true
	f.left++
}

func (f *follower) close(i int) {
	if !f.open[i] {
		return
	}
	f.open[i] = false
	f.left--
	if r := f.seen[i]; r.o.e == f.e && !r.spent() {
		f.watcher.unwatch(r.o, i)
	}
}
