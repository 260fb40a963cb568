package pml

import (
	"context"
	"slices"
)

// WaitAllOrError waits until all the requests have succeeded, and then spends them and
// returns -1. If one fails first, it spends only that one, and returns its index and its
// error. If ctx ends first, it spends none, and returns -1 and ctx's error. It withdraws
// nothing. The requests that are pending must be of one engine.
func WaitAllOrError(ctx context.Context, reqs []Request) (int, error) {
	at := func(i int) Request { return reqs[i] }
	var (
		failed int
		err    error
	)
	if r := replayerOf(len(reqs), at); r != nil {
		failed, err = r.choose(ctx, len(reqs), at, firstFailure)
	} else {
		failed, err = waitFailure(ctx, len(reqs), at)
	}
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
		i += WaitWhileSound(ctx, reqs[i:])
		if i == len(reqs) {
			return -1, nil
		}
		if _, err := reqs[i].Wait(ctx); err != nil {
			return i, err
		}
	}
}

// waitFailure returns the index of a request that has failed, or -1 once none is pending.
// It spends none.
func waitFailure(ctx context.Context, n int, at func(int) Request) (int, error) {
	for {
		var e *Engine
		mixed := false
		for i := range n {
			r := at(i)
			pending, failed := r.peekFailure()
			if failed {
				return i, nil
			}
			if pending {
				mixed = mixed || e != nil && e != r.o.e
				e = r.o.e
			}
		}
		switch {
		case e == nil:
			return -1, nil
		case mixed:
			return -1, e.errorOf("wait", invalid("the requests are of different ranks or jobs"))
		case !e.awaitFailure(ctx, requestSet{n, at}, nil):
			return -1, e.errorOf("wait", ctx.Err())
		}
	}
}

func (r Request) peekFailure() (pending, failed bool) {
	if r.o == nil {
		return false, false
	}
	r.o.e.lock()
	defer r.o.e.unlock()
	return !r.settled(), r.failed()
}

func (r Request) failed() bool { return !r.spent() && r.o.state == stateDone && r.o.err != nil }

// awaitFailure reports whether one of the requests has failed, or all are settled, before
// ctx ended. It also returns true once enough, if not nil, reports true.
//
// Each pending op gets a lookout in the place of a sleeper, which hears if it fails. So a
// completion costs the same however many requests there are.
func (e *Engine) awaitFailure(ctx context.Context, set requestSet, enough func() bool) bool {
	e.enter()
	w := &e.waiters
	lookout := w.sleepers.get()
	lookout.lookout, lookout.failed = true, false
	var shared []Request // those for which another goroutine sleeps already
	for i := range set.n {
		switch r := set.at(i); {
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
		for settled < set.n && !set.at(settled).pendingOn(e) {
			settled++
		}
		return settled == set.n || lookout.failed || slices.ContainsFunc(shared, Request.failed) || enough != nil && enough()
	}
	ok := ready() || e.awaitSet(ctx, nil, set, allOf, ready)
	for i := range set.n {
		if o := set.at(i).o; o != nil && o.e == e && o.sleeper == lookout {
			o.sleeper = nil
		}
	}
	lookout.lookout = false
	w.sleepers.put(lookout)
	e.unlock()
	return ok
}
