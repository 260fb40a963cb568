package pml

import (
	"context"
	"sync"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file waits for many requests at once.

// spareSets keeps WaitAny from allocating.
var spareSets = sync.Pool{New: func() any { return new(requestSet) }}

// WaitAny waits until one of the active requests among at(0) to at(n-1) is
// ready, and returns its index, or -1 if none is active. It neither spends nor
// withdraws any. Those that are pending must be of one engine.
func WaitAny(ctx context.Context, n int, at func(i int) Request) (int, error) {
	if n == 1 {
		return requestSet{at(0)}.choose(ctx, anyOf)
	}
	set := spareSets.Get().(*requestSet)
	for i := range n {
		*set = append(*set, at(i))
	}
	index, err := set.choose(ctx, anyOf)
	clear(*set)
	*set = (*set)[:0]
	spareSets.Put(set)
	return index, err
}

// WaitAny is the function WaitAny for a slice.
func (private) WaitAny(ctx context.Context, reqs []Request) (int, error) {
	return requestSet(reqs).choose(ctx, anyOf)
}

// wait returns the index of a request that is done, or for allOf that of one that has failed.
// It returns -1 once none is pending, or once enough, if not nil, reports true. It spends none.
func (s requestSet) wait(ctx context.Context, need need, enough func() bool) (index int, err error) {
	for again := true; again; {
		var w *watcher
		index, w, err = s.scan(need)
		if w == nil {
			break
		}
		e := w.e
		switch {
		case index >= 0 || err != nil:
			again = false
		case !w.await(ctx, s, enough):
			again, err = false, e.errorOf("WaitAny", ctx.Err())
		case !w.satisfied():
			again = false
		case need == anyOf && s[*w.told.At(0)].done():
			again, index = false, *w.told.At(0)
		}
		w.end()
		e.unlock()
	}
	return index, err
}

// scan returns the index of the first request that would end a wait, or -1. If it has passed
// any that are pending, it returns a watcher of those, whose engine it leaves locked.
func (s requestSet) scan(need need) (index int, w *watcher, err error) {
	var e, watched *Engine
	index, mixed := -1, false
	for i, r := range s {
		if r.o == nil {
			continue
		}
		if r.o.e != e {
			e = moveLock(e, r.o.e)
		}
		if r.spent() {
			continue
		}
		if r.o.is(opstate.Done) {
			if need == allOf && r.o.err == nil {
				continue
			}
			e.flush()
			index = i
			break
		}
		if w == nil {
			w, watched = e.newWatcher(need), e
		}
		if e == watched {
			w.watch(r.o, i)
		} else {
			mixed = true
		}
	}
	moveLock(e, watched)
	if mixed && index < 0 {
		err = watched.errorOf("WaitAny", errs.Invalid("the requests are of different ranks or jobs"))
	}
	return index, w, err
}

// WaitWhileSound waits for the requests in turn, and spends those that succeed. It returns
// their number, or else the index of the first that has failed or that was pending when ctx
// ended, which it leaves as it is. It is the fast way to wait for many, but may stop sooner
// than it must, so wait for the rest one by one.
//
// If note is not nil, it is given the status of each request that this spends. The engine is
// locked meanwhile.
func (private) WaitWhileSound(ctx context.Context, reqs []Request, note func(i int, s Status)) int {
	var e *Engine
	i := 0
	for ; i < len(reqs); i++ {
		r := reqs[i]
		if r.o == nil {
			continue
		}
		if r.o.e != e {
			if e != nil {
				e.unlock()
			}
			e = r.o.e
			e.enter()
			e.flush()
			if e.recordsOutcomes() && ctx.Done() != nil {
				break // the end of ctx must be recorded for each request
			}
		}
		e.beginWait(ctx, r)
		if !r.settled() && !e.spinBriefly(r.o) && !e.await(ctx, r.o, r.settled) {
			break
		}
		if !r.spent() {
			if r.o.err != nil {
				break
			}
			if note != nil {
				note(i, r.o.status)
			}
			r.o.release()
		}
		if note == nil {
			i += recycleSound(e, reqs[i+1:])
		}
	}
	if e != nil {
		e.unlock()
	}
	return i
}

// recycleSound spends the requests at the front that are e's, are plain and have succeeded. It
// returns their number.
func recycleSound(e *Engine, reqs []Request) int {
	for i, r := range reqs {
		o := r.o
		if o == nil || o.e != e || o.Generation != r.generation || !o.state.Is(opstate.Done) || !o.plain || o.err != nil {
			return i
		}
		o.recycle(e)
	}
	return len(reqs)
}

// WaitAllOrError waits until all the requests have succeeded, and then spends them and
// returns -1. If one fails first, it spends only that one, and returns its index and its
// error. If ctx ends first, it spends none, and returns -1 and ctx's error. It withdraws
// nothing. The requests that are pending must be of one engine.
//
// If note is not nil, it is given the status of each request that this spends.
func (p private) WaitAllOrError(ctx context.Context, reqs []Request, note func(i int, s Status)) (int, error) {
	if requestSet(reqs).spendIfSoon(note) {
		return -1, nil
	}
	spend := func(ctx context.Context, i int) error {
		status, err := reqs[i].Wait(ctx)
		if note != nil {
			note(i, status)
		}
		return err
	}
	failed, err := requestSet(reqs).choose(ctx, allOf)
	if err != nil {
		return -1, err
	}
	if failed >= 0 {
		if err := spend(context.Background(), failed); err != nil {
			return failed, err
		}
	}
	// All are done by now, unless another goroutine has taken the failure.
	for i := 0; ; i++ {
		rest := note
		if first := i; note != nil {
			rest = func(j int, s Status) { note(first+j, s) }
		}
		i += p.WaitWhileSound(ctx, reqs[i:], rest)
		if i == len(reqs) {
			return -1, nil
		}
		if err := spend(ctx, i); err != nil {
			return i, err
		}
	}
}

// spendIfSoon spends the requests if they are of one engine, and each succeeds within a brief
// spin. Otherwise it spends none, and reports false. Most waits for all need no more.
func (s requestSet) spendIfSoon(note func(i int, s Status)) bool {
	e := s.engine()
	if e == nil || e.recordsOutcomes() {
		return false
	}
	e.enter()
	e.flush()
	for _, r := range s {
		if r.o != nil && (r.o.e != e || !r.succeedsSoon()) {
			e.unlock()
			return false
		}
	}
	for i, r := range s {
		if r.o == nil || r.spent() {
			continue
		}
		if note != nil {
			note(i, r.o.status)
		}
		r.o.release()
	}
	e.sendDue()
	e.unlock()
	return true
}

// succeedsSoon reports whether a request is spent, or succeeds within a brief spin. It keeps the
// engine locked.
func (r Request) succeedsSoon() bool {
	o := r.o
	return r.spent() || (o.is(opstate.Done) || o.e.spinBriefly(o)) && o.err == nil
}
