package pml

import (
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// This file waits for many requests at once.

// A requestSet is the requests at(0) to at(n-1). The engine may be locked while at is called.
type requestSet struct {
	n  int
	at func(i int) Request
}

// A goal is what a wait on a set is for.
type goal uint8

const (
	contextEnd   goal = iota // it does not wait, and only asks whether the context has ended
	firstDone                // a request that is done
	firstFailure             // one that has failed, or else all done
)

// appendPending appends the tokens of the requests that are pending on e.
func (s requestSet) appendPending(tokens []btl.Token, e *Engine) []btl.Token {
	for i := range s.n {
		if r := s.at(i); r.pendingOn(e) {
			tokens = append(tokens, r.o.token())
		}
	}
	return tokens
}

// pendingOn reports whether the request is one of e's that is not settled.
func (r Request) pendingOn(e *Engine) bool { return r.o != nil && r.o.e == e && !r.settled() }

// WaitAny waits until one of the active requests among at(0) to at(n-1) is
// ready, and returns its index, or -1 if none is active. It neither spends nor
// withdraws any. Those that are pending must be of one engine, which may be
// locked while at is called.
func WaitAny(ctx context.Context, n int, at func(i int) Request) (int, error) {
	return requestSet{n, at}.choose(ctx, firstDone)
}

// wait returns the index of a request that meets the goal, or -1 once none is pending. It spends none.
func (s requestSet) wait(ctx context.Context, g goal) (int, error) {
	for {
		var e *Engine
		mixed := false
		for i := range s.n {
			r := s.at(i)
			switch active, done, failed := r.peek(); {
			case done && g == firstDone:
				private{}.Flush(r.o.e)
				return i, nil
			case failed:
				return i, nil
			case active && !done:
				mixed = mixed || e != nil && e != r.o.e
				e = r.o.e
			}
		}
		switch {
		case e == nil:
			return -1, nil
		case mixed:
			return -1, e.errorOf("WaitAny", errs.Invalid("the requests are of different ranks or jobs"))
		case !s.await(ctx, e, g, nil):
			return -1, e.errorOf("WaitAny", ctx.Err())
		}
	}
}

// await reports whether the requests on e may have met the goal before ctx ended. It also returns
// true once enough, if not nil, reports true.
func (s requestSet) await(ctx context.Context, e *Engine, g goal, enough func() bool) (ok bool) {
	if enough == nil {
		enough = func() bool { return false }
	}
	e.enter()
	if g == firstDone {
		ok = s.awaitDone(ctx, e, enough)
	} else {
		ok = s.awaitFailure(ctx, e, enough)
	}
	e.unlock()
	return ok
}

// awaitDone waits until one of the requests is done, or has been spent by another goroutine.
func (s requestSet) awaitDone(ctx context.Context, e *Engine, enough func() bool) bool {
	pending := func() (count int) {
		for i := range s.n {
			if r := s.at(i); r.pendingOn(e) {
				count++
			} else if r.o != nil && r.o.e == e && !r.spent() {
				return -1
			}
		}
		return count
	}
	before, seen := pending(), e.counters.completions
	changed := before <= 0
	return e.awaitSet(ctx, nil, s, anyOf, func() bool {
		if !changed && seen != e.counters.completions {
			seen = e.counters.completions
			changed = pending() != before
		}
		return changed || enough()
	})
}

// awaitFailure waits until one of the requests has failed, or all are settled.
//
// Each pending op gets a lookout in the place of a sleeper, which hears if it fails. So a
// completion costs the same however many requests there are.
func (s requestSet) awaitFailure(ctx context.Context, e *Engine, enough func() bool) bool {
	w := &e.waiters
	lookout := w.sleepers.Get()
	lookout.lookout, lookout.failed = true, false
	var shared []Request // those for which another goroutine sleeps already
	for i := range s.n {
		switch r := s.at(i); {
		case r.o == nil || r.o.e != e:
		case r.settled():
			lookout.failed = lookout.failed || r.failed()
		case r.o.sleeper == nil:
			r.o.extras().sleeper = lookout
		case r.o.sleeper != lookout:
			shared = append(shared, r)
		}
	}
	settled := 0 // the requests before this one are
	ready := func() bool {
		for settled < s.n && !s.at(settled).pendingOn(e) {
			settled++
		}
		return settled == s.n || lookout.failed || slices.ContainsFunc(shared, Request.failed) || enough()
	}
	ok := ready() || e.awaitSet(ctx, nil, s, allOf, ready)
	for i := range s.n {
		if o := s.at(i).o; o != nil && o.e == e && o.sleeper == lookout {
			o.sleeper = nil
		}
	}
	lookout.lookout = false
	w.sleepers.Put(lookout)
	return ok
}

// WaitWhileSound waits for the requests in turn, and spends those that succeed. It returns
// their number, or else the index of the first that has failed or that was pending when ctx
// ended, which it leaves as it is. It is the fast way to wait for many, but may stop sooner
// than it must, so wait for the rest one by one.
func (private) WaitWhileSound(ctx context.Context, reqs []Request) int {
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
		if !r.settled() && !e.spinBriefly(r.o) && !e.await(ctx, r.o, r.settled) {
			break
		}
		if !r.spent() {
			if r.o.err != nil {
				break
			}
			r.o.release()
		}
		i += recycleSound(e, reqs[i+1:])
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
func (p private) WaitAllOrError(ctx context.Context, reqs []Request) (int, error) {
	failed, err := requestSet{len(reqs), func(i int) Request { return reqs[i] }}.choose(ctx, firstFailure)
	if err != nil {
		return -1, err
	}
	if failed >= 0 {
		if _, err := reqs[failed].Wait(context.Background()); err != nil {
			return failed, err
		}
	}
	// All are done by now, unless another goroutine has taken the failure.
	for i := 0; ; i++ {
		i += p.WaitWhileSound(ctx, reqs[i:])
		if i == len(reqs) {
			return -1, nil
		}
		if _, err := reqs[i].Wait(ctx); err != nil {
			return i, err
		}
	}
}

// Poll makes one round of progress for the requests at(0) to at(n-1). The engine
// may be locked while at is called.
func (private) Poll(n int, at func(i int) Request) {
	var last *Engine
	for i := range n {
		if e := at(i).ranked(); e != nil && e != last {
			last = e
			requestSet{n, at}.poll(e, i)
		}
	}
}

// poll is Progress for a test of a set, whose requests on e begin at from.
func (s requestSet) poll(e *Engine, from int) {
	e.enter()
	for from < s.n && !s.at(from).pendingOn(e) {
		from++
	}
	if from == s.n {
		e.relax(e.progress())
		e.unlock()
		return
	}
	first, began := s.at(from), e.sched.Now()
	e.relax(e.progress())
	if !first.settled() {
		q := waits.Question{First: first.o.token(), Requests: s.n}
		for i := from; i < s.n; i++ {
			if r := s.at(i); r.pendingOn(e) {
				q.Sum += r.o.token()
			}
		}
		e.testFailed(began, q, s)
	}
	e.unlock()
}
