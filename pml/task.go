package pml

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// tasks is the functions that Go has started.
type tasks struct {
	ctx     context.Context // it ends when Close begins
	cancel  context.CancelFunc
	running int
}

func (t *tasks) init(s sched.Scheduler) {
	t.ctx, t.cancel = context.WithCancel(sched.With(context.Background(), s))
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
		return Failed(e.errorOf(opTask.String(), ErrClosed))
	}
	ctx, cancel := context.WithCancel(e.tasks.ctx)
	o := e.newOp(opTask, nil, Undefined, Undefined)
	o.state, o.extras().cancel = stateRunning, cancel
	e.tasks.running++
	e.sched.Go(func() {
		status, err := nullStatus, errors.New("the goroutine exited")
		defer func() {
			cancel()
			e.endTask(o, status, err)
		}()
		status, err = fn(ctx)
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
			why = ErrClosed
		}
		if cause, ok := errors.AsType[*Error](err); ok && why != nil {
			err = &Error{Op: cause.Op, Rank: cause.Rank, Peer: cause.Peer, Tag: cause.Tag, Err: why}
		} else if why != nil {
			err = e.errorOf(opTask.String(), why)
		}
	}
	o.status, o.err = status, err
	e.complete(o)
	e.tasks.running--
	e.closer.stragglerEnded()
}
