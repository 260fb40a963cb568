package pml

import (
	"context"
	"errors"
)

// tasks is the functions that Go has started.
type tasks struct {
	ctx     context.Context // it ends when Close begins
	cancel  context.CancelFunc
	running int
	started uint64
	byOp    map[*op]*task // those that are running
}

// A task is the context of a function that Go has started. By it a dump knows on whose
// behalf a goroutine waits.
type task struct {
	context.Context
	op    *op
	stack shortStack // of the call that started it
}

// Value gives the task itself for the key of its engine's tasks.
func (t *task) Value(key any) any {
	if key == &t.op.e.tasks {
		return t
	}
	return t.Context.Value(key)
}

// of returns the running task that ctx derives from, or nil.
func (t *tasks) of(ctx context.Context) *task {
	if t.running == 0 {
		return nil
	}
	found, _ := ctx.Value(t).(*task)
	return found
}

func (t *tasks) init() {
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.byOp = make(map[*op]*task)
}

// Go runs fn concurrently, and returns a request for its outcome. It is how an
// operation of many messages, such as a collective, is made nonblocking. fn's
// context ends when the request is withdrawn or the engine begins to close.
func (e *Engine) Go(fn func(context.Context) (Status, error)) Request {
	e.enter()
	defer e.unlock()
	switch {
	case fn == nil:
		return Failed(e.errorOf(opTask.String(), invalid("the function is nil")))
	case e.closer.begun:
		return Failed(e.errorOf(opTask.String(), e.closer.closed()))
	}
	ctx, cancel := context.WithCancel(e.tasks.ctx)
	o := e.newOp(opTask, nil, Undefined, Undefined)
	o.state, o.extras().cancel = stateRunning, cancel
	t := &task{Context: ctx, op: o}
	takeStack(t.stack[:])
	e.tasks.byOp[o] = t
	e.tasks.started++
	e.tasks.running++
	e.sched.Go(func() {
		status, err := nullStatus, errors.New("the goroutine exited")
		defer func() {
			cancel()
			e.endTask(o, status, err)
		}()
		status, err = fn(t)
	})
	return o.request()
}

func (e *Engine) endTask(o *op, status Status, err error) {
	e.enter()
	defer e.unlock()
	// The task knows only that its context ended. Say why it did.
	if errors.Is(err, context.Canceled) {
		why := o.withdrawal
		if why == nil && e.closer.begun {
			why = e.closer.closed()
		}
		if cause, ok := errors.AsType[*Error](err); ok && why != nil {
			err = &Error{Op: cause.Op, Rank: cause.Rank, Peer: cause.Peer, Tag: cause.Tag, Err: why}
		} else if why != nil {
			err = e.errorOf(opTask.String(), why)
		}
	}
	o.status, o.err = status, err
	e.complete(o)
	delete(e.tasks.byOp, o)
	e.tasks.running--
	e.closer.stragglerEnded()
}
