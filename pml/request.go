package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// A Request names an operation that has been started. It is a small value. The
// zero Request is complete, with the source ProcNull. Once its outcome has been
// reported a Request is spent: it acts as the zero one does, and can never touch
// another operation.
type Request struct {
	o          *op
	generation uint64
}

// completed returns a request that is complete, and whose wait reports err, which may be nil.
func (e *Engine) completed(err error) Request {
	o := e.newOp(opTask, nil, Undefined, Undefined)
	o.status, o.err = nullStatus, err
	o.state.Complete()
	return o.request()
}

// failed is completed for a call that was refused, and is slow: the request belongs to no rank,
// so it brings an engine of its own.
func failed(err error) Request {
	e := &Engine{rails: new(bml.Manager)}
	e.closer.ended, e.background.called = true, true
	o := &op{e: e, kind: opTask, status: nullStatus, err: err}
	o.state.Complete()
	return o.request()
}

// ranked returns the request's engine, or nil if it is zero or belongs to no rank.
func (r Request) ranked() *Engine {
	if r.o == nil || r.o.e.sched == nil {
		return nil
	}
	return r.o.e
}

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

// current returns the request's op, or nil if that has been released.
func (r Request) current() *op {
	if r.o.Generation != r.generation {
		return nil
	}
	return r.o
}

func (r Request) spent() bool { return r.o.Generation != r.generation || r.o.detached }

func (r Request) done() bool { return !r.spent() && r.o.is(opstate.Done) }

func (r Request) settled() bool { return r.spent() || r.o.is(opstate.Done) }

// Wait returns the operation's outcome, and spends the request. If ctx ends
// first, the operation is withdrawn unless it has committed.
func (r Request) Wait(ctx context.Context) (Status, error) {
	e := r.enter()
	if e == nil {
		return nullStatus, nil
	}
	status, err := nullStatus, error(nil)
	e.beginWait(ctx, r)
	if !r.spent() {
		e.settle(ctx, r.o)
	}
	if !r.spent() {
		status, err = r.o.report()
	}
	e.unlock()
	return status, err
}

// Test makes progress, and is then like Wait if the operation is complete.
// Otherwise it reports false.
func (r Request) Test() (Status, bool, error) { return r.look(true) }

// Peek is Test that does not spend the request.
func (private) Peek(r Request) (Status, bool, error) { return r.look(false) }

func (r Request) look(spend bool) (Status, bool, error) {
	e := r.enter()
	if e == nil {
		return nullStatus, true, nil
	}
	recorded := r.o.recorded()
	if !recorded {
		e.flush()
	}
	if (recorded || !r.o.is(opstate.Done)) && !r.test() {
		e.unlock()
		return Status{}, false, nil
	}
	status, err := r.o.status, r.o.failure()
	if spend {
		r.o.release()
	} else {
		r.o.notePeek()
	}
	e.unlock()
	return status, true, err
}

// notePeek comes when the program can learn that an op is done without spending it. The buffer of a
// receive may change from then on, so a checkpoint cannot take the message back out of it.
func (o *op) notePeek() {
	if o.kind == opRecv {
		o.extras().peeked = true
	}
}

// test makes a round of progress, and reports whether the request is to be reported.
func (r Request) test() (done bool) {
	e := r.o.e
	began := e.sched.Now()
	worked := e.progress()
	if r.looksDone() && !r.spent() {
		return true
	}
	e.relax(worked)
	if !r.settled() {
		e.testFailed(began, waits.Question{First: r.o.token(), Requests: 1}, requestSet{r})
	}
	return false
}

// Cancel asks for the operation to be withdrawn. Its wait then reports either
// ErrCancelled, or the usual outcome if it had committed.
func (r Request) Cancel() {
	if e := r.enter(); e != nil {
		defer e.unlock()
		r.o.Withdraw(ErrCancelled)
		e.sendDue()
	}
}

// Active reports whether the request is neither zero nor spent.
func (r Request) Active() bool {
	if r.o == nil {
		return false
	}
	r.o.e.lock()
	defer r.o.e.unlock()
	return !r.spent()
}

// Ready reports whether Wait would return at once. It makes no progress.
func (r Request) Ready() bool {
	if r.o == nil {
		return true
	}
	e := r.o.e
	e.lock()
	if !r.spent() && r.o.recorded() {
		e.background.note()
	}
	ready := r.spent() || r.looksDone()
	e.unlock()
	return ready
}

// Then has f called once with the outcome of an active request, before any wait
// reports it. The engine is locked meanwhile, so f must not call this package.
func (r Request) Then(f func(Status, error)) {
	e := r.enter()
	if e == nil {
		return
	}
	defer e.unlock()
	r.o.whenDone(f)
}

// whenDone is Then with the engine locked.
func (o *op) whenDone(f func(Status, error)) {
	switch earlier := o.then; {
	case f == nil:
	case o.is(opstate.Done):
		f(o.status, o.failure())
	case earlier == nil:
		o.extras().then = f
	default:
		o.then = func(s Status, err error) {
			earlier(s, err)
			f(s, err)
		}
	}
}

// Detach spends the request and lets the operation go on. Close lingers for a
// detached send, and reports it if it failed.
func (r Request) Detach() {
	if e := r.enter(); e != nil {
		defer e.unlock()
		r.o.letGo()
	}
}

// letGo detaches an op for which somebody may be waiting.
func (o *op) letGo() {
	if !o.is(opstate.Done) {
		o.e.waiters.wake(o)
	}
	o.detach()
}

// FreeRequest is Then and Detach at once, for a program's request. It leaves an access to its
// window's next flush.
func (private) FreeRequest(r Request, then func(Status, error)) {
	e := r.enter()
	if e == nil {
		return
	}
	defer e.unlock()
	o := r.o
	switch {
	case o.kind == opRecv:
		e.onUnrepeatable("the program frees the request of a receive")
	case then != nil || o.kind == opCollective:
		e.onUnrepeatable("the program frees a request and learns of its end at no fixed point")
	}
	o.whenDone(then)
	if !o.kind.isAccess() {
		o.extras().freed = true
		o.letGo()
	}
	e.flush()
}
