package coro

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// ErrPanic is in the error of a run in which a goroutine panicked.
var ErrPanic = errors.New("panic")

// errReleased unwinds a goroutine whose world has ended.
var errReleased = errors.New("the simulation is over")

// A task is one simulated goroutine. It is running, ready, or parked.
type task struct {
	id      int
	process *Process
	resume  func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool

	parked   bool
	released bool
	naps     int             // how many times it has been woken
	ctx      context.Context // while it is in Loop.watching
}

func (p *Process) newTask(f func()) *task {
	l := p.loop
	l.started++
	t := &task{id: l.started, process: p}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		defer func() {
			if v := recover(); v != nil && !t.released {
				l.Fail(fmt.Errorf("%s: %w: %v\n%s", p.name, ErrPanic, v, debug.Stack()))
			}
		}()
		f()
	})
	return t
}

func (t *task) alive() bool { return !t.process.killed }

// park gives up the turn until wake is called, ctx ends or the timeout passes.
func (t *task) park(ctx context.Context, timeout time.Duration) {
	l := t.process.loop
	t.parked = true
	if timeout < sched.Forever-l.now {
		t.wakeAt(l.now + max(timeout, 0))
	}
	if ctx.Done() != nil {
		t.ctx = ctx
		l.watching = append(l.watching, t)
	}
	if !t.yield(struct{}{}) {
		t.released = true
		panic(errReleased)
	}
}

func (t *task) wakeAt(at time.Duration) {
	t.process.loop.timers.add(timer{at: at, sleeper: t, nap: t.naps})
}

func (t *task) wake() {
	if !t.parked {
		return
	}
	l := t.process.loop
	t.parked = false
	t.naps++
	if t.ctx != nil {
		t.ctx = nil
		l.watching = without(l.watching, t)
	}
	l.ready = append(l.ready, t)
}

// A bell is a sched.Bell for simulated goroutines.
type bell struct {
	loop   *Loop
	rung   bool
	waiter *task
}

func (b *bell) Ring() {
	b.rung = true
	if b.waiter != nil {
		b.waiter.wake()
	}
}

// Wait gives up the turn even if the bell has been rung, since a real goroutine
// may be overtaken at any moment. For the same reason, if the bell has been rung
// and ctx has ended too, either may win.
func (b *bell) Wait(ctx context.Context, timeout time.Duration) bool {
	if b.waiter != nil {
		panic("two goroutines wait on one bell")
	}
	if b.rung {
		timeout = 0
	}
	b.waiter = b.loop.running()
	defer func() { b.waiter = nil }()
	b.waiter.park(ctx, timeout)
	if !b.rung || ctx.Err() != nil && b.loop.Chance(0.5) {
		return false
	}
	b.rung = false
	return true
}

func (l *Loop) running() *task {
	if l.current == nil {
		panic("only a simulated goroutine may wait")
	}
	return l.current
}
