package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// This file looks at many requests without waiting. Each call scans them once, and locks an
// engine once for each run of requests that are its own.

// A requestSet is the requests of one wait or test. They may be of several engines.
type requestSet []Request

// engine returns the engine of the first request that belongs to a rank, or nil.
func (s requestSet) engine() *Engine {
	for _, r := range s {
		if e := r.ranked(); e != nil {
			return e
		}
	}
	return nil
}

// appendPending appends the tokens of the requests that are pending on e.
func (s requestSet) appendPending(tokens []btl.Token, e *Engine) []btl.Token {
	for _, r := range s {
		if r.pendingOn(e) {
			tokens = append(tokens, r.o.token())
		}
	}
	return tokens
}

// pendingOn reports whether the request is one of e's that is not settled.
func (r Request) pendingOn(e *Engine) bool { return r.o != nil && r.o.e == e && !r.settled() }

// moveLock unlocks one engine and enters another, which it returns. Either may be nil.
func moveLock(from, to *Engine) *Engine {
	if from == to {
		return to
	}
	if from != nil {
		from.unlock()
	}
	if to != nil {
		to.enter()
	}
	return to
}

// A report is given the outcome of the request of an index, which has been spent. The engine is
// locked meanwhile. It returns whether it wants more.
type report func(index int, status Status, err error) (more bool)

// Collect spends and reports the requests that are done. It makes no progress.
func (private) Collect(reqs []Request, report report) {
	var e *Engine
	for i, r := range reqs {
		if r.o == nil {
			continue
		}
		e = moveLock(e, r.o.e)
		if !r.spent() && r.looksDone() && !r.spent() {
			status, err := r.o.report()
			if !report(i, status, err) {
				break
			}
		}
	}
	moveLock(e, nil)
}

// TestSome makes progress, and is then Collect. Unless report has wanted no more, it returns
// whether some request is still active.
func (private) TestSome(reqs []Request, report report) (active bool) {
	t := test{set: reqs}
	for i, r := range reqs {
		switch {
		case !t.visit(i, r):
		case !r.looksDone():
			t.missed(r)
			active = true
		case !r.spent():
			t.passed = true
			status, err := r.o.report()
			if !report(i, status, err) {
				t.leave(i)
				return active
			}
		}
	}
	t.leave(len(reqs))
	return active
}

// TestAll makes progress, and reports whether every request is ready. It spends none.
func (private) TestAll(reqs []Request) bool {
	t, all := test{set: reqs}, true
	for i, r := range reqs {
		if t.visit(i, r) && (!all || !r.looksDone()) {
			t.missed(r)
			all = false
		}
	}
	t.leave(len(reqs))
	return all
}

// A test is one pass over a set. It makes a round of progress on each engine that it comes to.
type test struct {
	set    requestSet
	passed bool // the program will have something to do

	// The rest is about the present run of one engine's requests.
	e        *Engine // it is locked
	from     int
	began    time.Duration
	worked   bool
	question waits.Question
}

// visit locks the engine of the request of an index, and reports whether that request is active.
func (t *test) visit(i int, r Request) bool {
	if r.o == nil {
		return false
	}
	if r.o.e != t.e {
		t.enter(i, r)
	}
	return !r.spent()
}

func (t *test) enter(i int, r Request) {
	t.leave(i)
	t.e, t.from, t.question = r.o.e, i, waits.Question{}
	t.e.enter()
	if r.ranked() != nil {
		t.began = t.e.sched.Now()
		t.worked = t.e.progress()
	}
}

// missed notes a request that the test is not going to report.
func (t *test) missed(r Request) {
	if r.settled() {
		return
	}
	if t.question.Requests == 0 {
		t.question.First, t.question.Requests = r.o.token(), len(t.set)
	}
	t.question.Sum += r.o.token()
}

// leave ends the present run, if there is one, before an index.
func (t *test) leave(end int) {
	e := t.e
	if e == nil {
		return
	}
	if !t.passed {
		e.relax(t.worked)
		if t.question.Requests > 0 {
			e.testFailed(t.began, t.question, t.set[t.from:end])
		}
	}
	e.unlock()
}
