package ckpt

import (
	"context"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// A task is work that a manager does while the program goes on. A nil one has ended.
type task struct {
	cancel context.CancelFunc
	bell   sched.Bell
	done   atomic.Bool
}

// startTask gives work a context that has the values of ctx, and outlives it.
func startTask(ctx context.Context, scheduler sched.Scheduler, work func(context.Context)) *task {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t := &task{cancel: cancel, bell: scheduler.NewBell()}
	scheduler.Go(func() {
		work(ctx)
		cancel()
		t.done.Store(true)
		t.bell.Ring()
	})
	return t
}

func (t *task) running() bool { return t != nil && !t.done.Load() }

// wait reports whether the task ends before ctx does.
func (t *task) wait(ctx context.Context) bool {
	for t.running() {
		if !t.bell.Wait(ctx, sched.Forever) {
			return !t.running()
		}
	}
	return true
}

// stop ends the task's context, and waits for it.
func (t *task) stop(ctx context.Context) {
	if t.running() {
		t.cancel()
		t.wait(context.WithoutCancel(ctx))
	}
}
