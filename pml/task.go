package pml

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// tasks is the functions that Go has started.
type tasks struct {
	ctx     context.Context // it ends when Close begins
	cancel  context.CancelFunc
	running int
	started uint64
	// detached counts those that are running with nobody to report to.
	detached int
}

// A task is the context of a function that Go has started. By it a dump knows on whose
// behalf a goroutine waits. Nothing else is looked up in a context.
type task struct {
	context.Context
	cancel     context.CancelFunc
	withdrawal error // why it has been cancelled, if it has
	owner      *tasks
	token      btl.Token   // of its op
	stack      waits.Stack // of the call that started it
}

// Value gives the task itself for the key of its engine's tasks.
func (t *task) Value(key any) any {
	if key == t.owner {
		return t
	}
	return t.Context.Value(key)
}

func (t *task) withdraw(why error) {
	if t.withdrawal == nil {
		t.withdrawal = why
		t.cancel()
	}
}

// of returns the token of the task that ctx derives from, or 0.
func (t *tasks) of(ctx context.Context) btl.Token {
	if t.running == 0 {
		return 0
	}
	if found, ok := ctx.Value(t).(*task); ok {
		return found.token
	}
	return 0
}

func (t *tasks) init() { t.ctx, t.cancel = context.WithCancel(context.Background()) }

// Go runs fn concurrently, and returns a request for its outcome. It is how an
// operation of many messages, such as a collective, is made nonblocking. fn's
// context ends when the request is withdrawn or the engine begins to close.
func (e *Engine) Go(fn func(context.Context) (Status, error)) Request {
	return private{}.GoAs(e, "Go", fn)
}

// GoAs is Go for a call of another name, which a refusal then has.
func (private) GoAs(e *Engine, name string, fn func(context.Context) (Status, error)) Request {
	e.enter()
	defer e.unlock()
	switch {
	case fn == nil:
		return failed(e.errorOf(name, errs.Invalid("the function is nil")))
	case e.closer.begun:
		return failed(e.errorOf(name, e.closer.closed()))
	}
	o := e.newOp(opTask, nil, Undefined, Undefined)
	t := &task{owner: &e.tasks, token: o.token()}
	t.Context, t.cancel = context.WithCancel(e.tasks.ctx)
	t.stack.Take()
	o.extras().task = t
	o.state.Run()
	e.tasks.started++
	e.tasks.running++
	e.sched.Go(func() {
		status, err := nullStatus, errors.New("the goroutine exited")
		defer func() {
			t.cancel()
			o.endTask(status, err)
		}()
		status, err = fn(t)
	})
	return o.request()
}

func (o *op) endTask(status Status, err error) {
	e := o.e
	e.enter()
	defer e.unlock()
	// The task knows only that its context ended. Say why it did.
	if errors.Is(err, context.Canceled) {
		why := o.task.withdrawal
		if why == nil && e.closer.begun {
			why = e.closer.closed()
		}
		if cause, ok := errors.AsType[*Error](err); ok && why != nil {
			err = &Error{Op: cause.Op, Rank: cause.Rank, Peer: cause.Peer, Tag: cause.Tag, Err: why}
		} else if why != nil {
			err = e.errorOf("Go", why)
		}
	}
	if o.detached {
		e.tasks.detached--
	}
	o.status, o.err = status, err
	o.complete()
	e.tasks.running--
	e.closer.goroutineEnded()
}
