package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/btl"
)

// This file waits for many requests at once.

// A requestSet is the requests at(0) to at(n-1).
type requestSet struct {
	n  int
	at func(i int) Request
}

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

// WaitWhileSound waits for the requests in turn, and spends those that succeed. It returns
// their number, or else the index of the first that has failed or that was pending when ctx
// ended, which it leaves as it is. It is the fast way to wait for many, but may stop sooner
// than it must, so wait for the rest one by one.
func WaitWhileSound(ctx context.Context, reqs []Request) int {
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
			if e.replay != nil && ctx.Done() != nil {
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
			e.release(r.o)
		}
		i += e.releaseSound(reqs[i+1:])
	}
	if e != nil {
		e.unlock()
	}
	return i
}

// releaseSound spends the requests at the front that are plain and have succeeded, and
// returns their number. It is release, for ops of which that much is known.
func (e *Engine) releaseSound(reqs []Request) (n int) {
	free := e.ops.free
	for _, r := range reqs[:min(len(reqs), cap(free)-len(free))] {
		o := r.o
		if o == nil || o.e != e || o.generation != r.generation || o.state != stateDone || !o.plain || o.err != nil {
			break
		}
		o.generation++
		o.state = stateFree
		o.blocking = false
		o.peer = nil
		o.buf = nil
		free = free[:len(free)+1]
		free[len(free)-1] = o
	}
	n = len(free) - len(e.ops.free)
	e.ops.free = free
	return n
}

// WaitAny waits until one of the active requests among at(0) to at(n-1) is
// ready, and returns its index, or -1 if none is active. It neither spends nor
// withdraws any. Those that are pending must be of one engine, which may be
// locked while at is called.
func WaitAny(ctx context.Context, n int, at func(i int) Request) (int, error) {
	if r := replayerOf(n, at); r != nil {
		return r.waitAny(ctx, n, at, true)
	}
	return waitAny(ctx, n, at)
}

// replayerOf returns the replayer, if any, of the first request that belongs to a rank.
func replayerOf(n int, at func(int) Request) *replayer {
	for i := range n {
		if o := at(i).o; o != nil && o.e.rails != &noRails {
			return o.e.replay
		}
	}
	return nil
}

func waitAny(ctx context.Context, n int, at func(int) Request) (int, error) {
	for {
		var e *Engine
		mixed := false
		for i := range n {
			r := at(i)
			active, done := r.peek()
			if done {
				r.o.e.Flush()
				return i, nil
			}
			if active {
				mixed = mixed || e != nil && e != r.o.e
				e = r.o.e
			}
		}
		if e == nil {
			return -1, nil
		}
		if mixed {
			return -1, e.errorOf("wait", invalid("the requests are of different ranks or jobs"))
		}
		if !e.awaitAny(ctx, n, at, nil) {
			return -1, e.errorOf("wait", ctx.Err())
		}
	}
}

// awaitAny reports whether one of the requests is done, or was spent by another
// goroutine, before ctx ended. It also returns true once enough, if not nil, reports true.
func (e *Engine) awaitAny(ctx context.Context, n int, at func(int) Request, enough func() bool) bool {
	e.enter()
	pending := func() (count int) {
		for i := range n {
			if r := at(i); r.pendingOn(e) {
				count++
			} else if r.o != nil && r.o.e == e && !r.spent() {
				return -1
			}
		}
		return count
	}
	before, seen := pending(), e.ops.completions
	changed := before <= 0
	ok := e.awaitSet(ctx, nil, requestSet{n, at}, anyOf, func() bool {
		if !changed && seen != e.ops.completions {
			changed = pending() != before
			seen = e.ops.completions
		}
		return changed || enough != nil && enough()
	})
	e.unlock()
	return ok
}

// Poll makes one round of progress for the requests at(0) to at(n-1). The engine
// may be locked while at is called.
func Poll(n int, at func(i int) Request) {
	var last *Engine
	for i := range n {
		if o := at(i).o; o != nil && o.e != last && o.e.rails != &noRails {
			last = o.e
			last.poll(requestSet{n, at}, i)
		}
	}
}

// poll is Progress for a test of a set, whose requests on e begin at from.
func (e *Engine) poll(set requestSet, from int) {
	e.enter()
	for from < set.n && !set.at(from).pendingOn(e) {
		from++
	}
	if from == set.n {
		e.relax(e.progress())
		e.unlock()
		return
	}
	first, began := set.at(from), e.sched.Now()
	e.relax(e.progress())
	if !first.settled() {
		key := pollKey{first: first.o.token(), count: set.n}
		for i := from; i < set.n; i++ {
			if r := set.at(i); r.pendingOn(e) {
				key.digest += r.o.token()
			}
		}
		e.testFailed(began, key, set)
	}
	e.unlock()
}
