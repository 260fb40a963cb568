package pml

import (
	"context"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/plumbing/drive"
)

// This file has progress drive the collectives. port.go has what they need of the engine.

// drivers lists the ports whose drivers are to be called.
type drivers struct {
	busy, watched, sharing []*port
	lent                   []*lent
	// advancing is set while they are being called, since a send may make a round of progress.
	advancing bool
	// attending is set during the brief spin of a wait for a collective.
	attending bool
}

// opDriven is an op's share of a collective.
type opDriven struct {
	operation   drive.Operation[Request] // nil once it has ended
	description drive.Description[Request]
	// attended says that a goroutine waits for it, and will make its call.
	attended bool
	call     call
}

// A call is a function that must run with the engine unlocked, such as a program's reduction.
type call struct{ f, after func() }

func (o *op) describeCollective() drive.Description[Request] {
	if o.operation != nil {
		return o.operation.Describe()
	}
	return o.description
}

// driving reports whether a round of progress has drivers to call.
func (e *Engine) driving() bool { return len(e.drivers.busy) > 0 || e.draining() }

// advance calls the busy drivers once. During a cut it also calls those that share memory, since a
// rank that has yet to come to the cut may be waiting for room there.
func (e *Engine) advance() (worked bool) {
	d := &e.drivers
	if d.advancing {
		return false
	}
	d.advancing = true
	idle := false
	for _, p := range d.busy {
		worked = p.busy && p.driver.Advance() || worked
		idle = idle || !p.busy
	}
	if idle {
		d.busy = slices.DeleteFunc(d.busy, func(p *port) bool {
			p.listed = p.busy
			return !p.busy
		})
	}
	if e.draining() {
		for _, p := range d.sharing {
			worked = p.driver.Advance() || worked
		}
	}
	d.advancing = false
	if worked {
		e.sendDue()
		e.flush()
	}
	return worked
}

// arm has the rails wake the engine when there is work, and reports whether there is some already.
func (e *Engine) arm() bool {
	if e.driving() {
		for _, p := range e.drivers.sharing {
			p.driver.Arm()
		}
		if e.advance() || len(e.peers.due) > 0 {
			return true
		}
	}
	return e.rails.Arm()
}

// tickDrivers reports whether it wants the next tick too.
func (e *Engine) tickDrivers(step time.Duration) (again bool) {
	d := &e.drivers
	if d.advancing {
		return true
	}
	d.advancing = true
	d.watched = slices.DeleteFunc(d.watched, func(p *port) bool {
		p.watched = p.driver.Tick(step)
		return !p.watched
	})
	d.advancing = false
	e.reclaim()
	return len(d.watched) > 0
}

// attend is the start of a wait for a collective. It makes the collective's calls, and returns once
// that is done or ctx has ended.
func (e *Engine) attend(ctx context.Context, r Request) {
	o := r.o
	if r.settled() || o.attended {
		return
	}
	o.attended = true
	needed := func() bool { return r.settled() || o.call.f != nil }
	for waiting := true; waiting; {
		e.drivers.attending = true
		e.advance()
		for n := 0; n < e.waiters.briefSpin && !needed() && !e.mu.Wanted(); n++ {
			e.spinOnce()
		}
		e.drivers.attending = false
		waiting = needed() || e.await(ctx, o, needed)
		if r.current() == nil {
			return
		}
		if c := o.call; c.f != nil {
			o.call = call{}
			e.unlock()
			c.f()
			e.enter()
			c.after()
		}
		waiting = waiting && !r.settled()
	}
	if r.current() != nil {
		o.attended = false
	}
}

// spawn calls f in a new goroutine, and then after with the engine locked. Close waits for it.
func (e *Engine) spawn(f, after func()) {
	e.tasks.running++
	e.sched.Go(func() {
		f()
		e.enter()
		after()
		e.sendDue()
		e.flush()
		e.tasks.running--
		e.closer.goroutineEnded()
		e.unlock()
	})
}

// ofCollective reports whether the op is a message that a collective will wait for.
func (o *op) ofCollective() bool { return o.blocking && o.comm != nil && o.comm.isCollective() }
