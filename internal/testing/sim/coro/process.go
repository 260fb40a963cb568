package coro

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// A Process is a group of goroutines. It is their [sched.Scheduler].
type Process struct {
	loop         *Loop
	name         string
	killed       bool
	stoppedUntil time.Duration
	fuse         int // turns until blow is called
	blow         func()
}

// NewProcess returns a process with no goroutines, and a name for errors.
func (l *Loop) NewProcess(name string) *Process { return &Process{loop: l, name: name} }

// Now returns the virtual time.
func (p *Process) Now() time.Duration { return p.loop.now }

// Go starts f as a goroutine of this process.
func (p *Process) Go(f func()) {
	t := p.newTask(f)
	p.loop.tasks = append(p.loop.tasks, t)
	p.loop.ready = append(p.loop.ready, t)
}

// NewBell returns a bell that has not been rung.
func (p *Process) NewBell() sched.Bell { return &bell{loop: p.loop} }

// Spins returns false: nothing changes during a turn.
func (p *Process) Spins() bool { return false }

// YieldGoroutine gives up the turn.
func (p *Process) YieldGoroutine() { p.Sleep(0) }

// YieldProcess gives up the turn.
func (p *Process) YieldProcess() { p.Sleep(0) }

// Sleep parks the calling goroutine for d.
func (p *Process) Sleep(d time.Duration) { p.loop.running().park(context.Background(), d) }

// Goroutine returns a number for the goroutine whose turn it is, or 0 between
// turns.
func (l *Loop) Goroutine() int {
	if l.current == nil {
		return 0
	}
	return l.current.id
}

// Goroutines counts the goroutines of this process that have not returned.
func (p *Process) Goroutines() int {
	n := 0
	for _, t := range p.loop.tasks {
		if t.process == p {
			n++
		}
	}
	return n
}

// Stop gives the process no new turn for d, as SIGSTOP and SIGCONT would.
func (p *Process) Stop(d time.Duration) { p.stoppedUntil = max(p.stoppedUntil, p.loop.now+d) }

// Kill gives the process no new turn ever.
func (p *Process) Kill() { p.killed = true }

// Killed reports whether Kill has been called.
func (p *Process) Killed() bool { return p.killed }

// AfterTurns calls f, between turns, once the process has finished n more, the
// present one included. It replaces any earlier such call.
func (p *Process) AfterTurns(n int, f func()) { p.fuse, p.blow = max(n, 1), f }

func (p *Process) hadTurn() {
	if p.fuse > 0 {
		p.fuse--
		if p.fuse == 0 {
			p.blow()
		}
	}
}

// WithTimeout is context.WithTimeout on the virtual clock. The result reports
// no Deadline, which would be a real time. A context derived from it ends with
// context.Canceled, and has context.DeadlineExceeded as its cause.
func (l *Loop) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	// Resting on a standard context makes those derived from this one end at
	// once, and not by a real goroutine at some later moment.
	ctx, cancel := context.WithCancelCause(parent)
	if d <= 0 {
		cancel(context.DeadlineExceeded)
	} else {
		l.After(d, func() { cancel(context.DeadlineExceeded) })
	}
	return timedContext{ctx}, func() { cancel(nil) }
}

type timedContext struct{ context.Context }

func (c timedContext) Err() error {
	if c.Context.Err() == nil {
		return nil
	}
	return context.Cause(c.Context)
}
