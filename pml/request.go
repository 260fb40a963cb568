package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/bml"
)

// A Request names an operation that has been started. It is a small value. The
// zero Request is complete, with the source ProcNull. Once its outcome has been
// reported a Request is spent: it acts as the zero one does, and can never touch
// another operation.
type Request struct {
	o          *op
	generation uint64
}

// Completed returns a request that is complete, and whose wait reports err, which
// may be nil. Like any other, it must be waited on.
func (e *Engine) Completed(err error) Request {
	e.lock()
	defer e.unlock()
	o := e.newOp(opTask, nil, Undefined, Undefined)
	o.state = stateDone
	o.status = nullStatus
	o.err = err
	return o.request()
}

// Failed returns a request that is complete, and whose wait reports err. It is
// for a call that was refused, and is slow: the request belongs to no rank, so it
// brings an engine of its own.
func Failed(err error) Request {
	e := &Engine{rails: &noRails}
	e.closer.ended, e.background.called = true, true
	o := &op{e: e, kind: opTask, state: stateDone, status: nullStatus, err: err, plain: true}
	return o.request()
}

var noRails bml.Manager

// enter locks the request's engine and returns it, unless the request is zero
// or spent.
func (r Request) enter() *Engine {
	if r.o == nil {
		return nil
	}
	e := r.o.e
	e.enter()
	if r.spent() {
		e.unlock()
		return nil
	}
	return e
}

func (r Request) spent() bool { return r.o.generation != r.generation || r.o.detached }

func (r Request) settled() bool { return r.spent() || r.o.state == stateDone }

// Wait returns the operation's outcome, and spends the request. If ctx ends
// first, the operation is withdrawn unless it has committed.
func (r Request) Wait(ctx context.Context) (Status, error) {
	e := r.enter()
	if e == nil {
		return nullStatus, nil
	}
	status, err := nullStatus, error(nil)
	e.settle(ctx, r.o)
	if !r.spent() {
		status, err = e.report(r.o)
	}
	e.unlock()
	return status, err
}

// Test makes progress, and is then like Wait if the operation is complete.
// Otherwise it reports false.
func (r Request) Test() (Status, bool, error) {
	e := r.enter()
	if e == nil {
		return nullStatus, true, nil
	}
	if !r.o.named() {
		e.flush()
	}
	if (r.o.named() || r.o.state != stateDone) && !e.test(r) {
		e.unlock()
		return Status{}, false, nil
	}
	status, err := e.report(r.o)
	e.unlock()
	return status, true, err
}

// test makes a round of progress, and reports whether the request is to be reported.
func (e *Engine) test(r Request) (done bool) {
	began, named := e.sched.Now(), r.o.named()
	worked := e.progress()
	if named {
		done = e.replay.shows(r) && !r.spent()
	} else {
		done = r.o.state == stateDone
	}
	if done {
		return true
	}
	e.relax(worked)
	if !r.settled() {
		e.testFailed(began, pollKey{first: r.o.token(), count: 1}, requestSet{1, func(int) Request { return r }})
	}
	return false
}

// Cancel asks for the operation to be withdrawn. Its wait then reports either
// ErrCancelled, or the usual outcome if it had committed.
func (r Request) Cancel() {
	if e := r.enter(); e != nil {
		defer e.unlock()
		e.withdraw(r.o, ErrCancelled)
		e.sendDue()
	}
}

// Active reports whether the request is neither zero nor spent.
func (r Request) Active() bool {
	active, _ := r.peek()
	return active
}

// Ready reports whether Wait would return at once. It makes no progress.
func (r Request) Ready() bool {
	if r.o != nil && r.o.e.replay != nil {
		return r.o.e.replay.isReady(r)
	}
	active, done := r.peek()
	return done || !active
}

func (r Request) peek() (active, done bool) {
	if r.o == nil {
		return false, false
	}
	r.o.e.lock()
	defer r.o.e.unlock()
	return !r.spent(), !r.spent() && r.o.state == stateDone
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the request is ready. It spends
// nothing. The background goroutine makes the progress.
func (r Request) Done() <-chan struct{} {
	e := r.enter()
	if e == nil {
		return closedChannel
	}
	defer e.unlock()
	e.flush()
	if r.o.state == stateDone {
		return closedChannel
	}
	if r.o.done == nil {
		r.o.extras().done = make(chan struct{})
		e.selected(r.o)
	}
	e.background.handOver()
	return r.o.done
}

// Then has f called once with the outcome of an active request, before any wait
// reports it. The engine is locked meanwhile, so f must not call this package.
func (r Request) Then(f func(Status, error)) {
	e := r.enter()
	if e == nil {
		return
	}
	defer e.unlock()
	switch o, earlier := r.o, r.o.then; {
	case f == nil:
	case o.state == stateDone:
		f(o.status, o.failure())
	case earlier == nil:
		o.extras().then = f
	default:
		o.then = func(s Status, err error) { earlier(s, err); f(s, err) }
	}
}

// Detach spends the request and lets the operation go on. Close lingers for a
// detached send, and reports it if it failed.
func (r Request) Detach() {
	if e := r.enter(); e != nil {
		defer e.unlock()
		r.o.detached, r.o.plain = true, false
		if r.o.state == stateDone {
			e.forget(r.o)
		}
	}
}
