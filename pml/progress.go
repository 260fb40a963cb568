package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// Progress does the work that is waiting, without blocking. No program needs to
// call it, but one that computes for long can have its peers answered sooner.
func (e *Engine) Progress() {
	e.enter()
	e.relax(e.progress())
	e.unlock()
}

// Await makes progress until ready reports true, or reports false when ctx has ended. ready is
// called with the engine locked, and only the completion of an operation may make it true.
func (private) Await(ctx context.Context, e *Engine, ready func() bool) bool {
	e.enter()
	defer e.unlock()
	return ready() || e.await(ctx, nil, ready)
}

// flush sends the nonblocking sends that are being gathered.
func (e *Engine) flush() {
	e.waiters.flushes++
	e.rails.Flush()
}

// progress is one round: poll the rails, then send what that has made due.
func (e *Engine) progress() (worked bool) {
	if e.closer.ended {
		return false
	}
	e.background.polled = true
	e.flush()
	worked = e.rails.Poll()
	if len(e.peers.due) > 0 || e.job.Pending() || e.closer.op != nil {
		worked = e.followUp(worked)
	}
	if e.driving() && e.advance() {
		worked = true
	}
	return worked
}

func (e *Engine) followUp(worked bool) bool {
	if e.job.Pending() {
		e.job.CarryOut()
		worked = true
	}
	worked = worked || len(e.peers.due) > 0
	e.sendDue()
	if worked && e.closer.op != nil {
		e.closer.linger()
	}
	return worked
}

// sendDue pumps each peer that is due, once.
func (e *Engine) sendDue() {
	if len(e.peers.due) > 0 {
		e.pumpDue()
	}
}

func (e *Engine) pumpDue() {
	if e.closer.ended {
		return
	}
	e.transfers.Deregister()
	t := &e.peers
	n := len(t.due)
	for i := range n {
		p := t.due[i]
		p.due = false
		p.pump()
	}
	t.due = t.due[:copy(t.due, t.due[n:])]
	e.flush()
}

// finish waits for a blocking call's op, and reports it.
func (e *Engine) finish(ctx context.Context, o *op) (Status, error) {
	e.settle(ctx, o)
	return o.report()
}

// settle returns when an op is done, or has been spent by another goroutine. If
// ctx ends first, it withdraws the op, and waits for the outcome of that.
func (e *Engine) settle(ctx context.Context, o *op) {
	e.flush()
	if o.is(opstate.Done) {
		e.sendDue()
		return
	}
	if e.spinBriefly(o) {
		return
	}
	r := o.request()
	if !e.await(ctx, o, r.settled) {
		o.Withdraw(ctx.Err())
		e.await(context.WithoutCancel(ctx), o, r.settled)
	}
}

// spinBriefly is the start of a wait, with nothing in it but polling. Most waits need no more.
// It reports whether the op is done.
func (e *Engine) spinBriefly(o *op) bool {
	e.background.polled = true
	if len(e.drivers.busy) > 0 {
		e.advance()
	}
	for range e.waiters.briefSpin {
		worked := e.rails.PollHot()
		if len(e.peers.due) > 0 {
			e.pumpDue()
		}
		if worked && o.is(opstate.Done) {
			return true
		}
		if e.mu.Wanted() {
			break
		}
	}
	return o.is(opstate.Done)
}

// spinOnce is progress for a caller that spins by calling again and again, and that has a round
// of progress now and then.
func (e *Engine) spinOnce() (worked bool) {
	e.background.polled = true
	e.flush()
	worked = e.rails.PollHot()
	e.sendDue()
	return e.driving() && e.advance() || worked
}

// steps returns a count that grows while a long message moves, which is worth spinning for.
func (e *Engine) steps() uint64 {
	return e.counters.steps + e.transfers.Stats().Steps + e.windows.Stats().Steps
}
