package team

import (
	"context"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// A Task is work that talks to other ranks in the background.
type Task struct {
	team   Team
	cancel context.CancelFunc
	bell   sched.Bell
	done   atomic.Bool
	err    error // written before done
}

// Go starts f. Its context has the values of ctx, and outlives it.
func Go(ctx context.Context, scheduler sched.Scheduler, t Team, f func(context.Context) error) *Task {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	task := &Task{team: t, cancel: cancel, bell: scheduler.NewBell()}
	scheduler.Go(func() {
		task.err = f(ctx)
		task.done.Store(true)
		task.bell.Ring()
	})
	return task
}

// Done reports whether the task has ended.
func (t *Task) Done() bool { return t.done.Load() }

// Wait returns the task's error. If ctx ends first, it abandons the group and
// stops the task. Either way the task has ended.
func (t *Task) Wait(ctx context.Context) error {
	defer t.cancel()
	for !t.Done() {
		if !t.bell.Wait(ctx, sched.Forever) && !t.Done() {
			err := t.team.Fail(ctx.Err())
			t.Stop(ctx)
			return err
		}
	}
	return t.err
}

// Stop ends a task whose group has been abandoned.
func (t *Task) Stop(ctx context.Context) {
	t.cancel()
	for !t.Done() {
		t.bell.Wait(context.WithoutCancel(ctx), sched.Forever)
	}
}
