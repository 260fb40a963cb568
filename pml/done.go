package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file serves a program that selects on its requests. A goroutine that sleeps on a channel
// makes no progress, and to wake it costs far more than a short message does. So Done polls for
// a moment before it returns, and then the background goroutine spins in the place of a waiter.

const (
	// doneSpin is the longest that Done polls. It is about what a sleep at each end would cost.
	doneSpin = 50 * time.Microsecond
	// pauseEvery is how long it polls between two pauses, while nobody else wants the processor.
	pauseEvery = 5 * time.Microsecond
	// maxDoneSkips is the most calls that do not poll, after one that has polled in vain.
	maxDoneSkips = 255
)

// selections is what an engine knows of the selects on its requests.
type selections struct {
	// Each time in a row that Done polls in vain, twice as many calls then skip the polling. So
	// a program that asks for channels long before it needs them loses next to nothing.
	skips, backOff int
	// fresh says that a channel has been made, for which the background goroutine is yet to spin.
	fresh  bool
	closed uint64 // counts the channels
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the request is ready. It spends nothing. The first
// call may poll for some microseconds, and after that the background goroutine makes the progress.
func (r Request) Done() <-chan struct{} {
	e := r.enter()
	if e == nil {
		return closedChannel
	}
	e.flush()
	if !r.o.is(opstate.Done) && r.o.done == nil {
		e.pollForSelect(r)
	}
	done := closedChannel
	switch {
	case r.settled():
		e.sendDue()
	case r.o.done == nil:
		done = make(chan struct{})
		r.o.extras().done = done
		e.waiters.log.Selected(r.o.token(), e.sched.Now())
		e.waiters.selections.fresh = true
		e.background.handOver()
	default:
		done = r.o.done
		e.background.standBy()
	}
	e.unlock()
	return done
}

// pollForSelect polls until the request is settled, or until another is that the same select may
// be for. It lets go of the lock meanwhile.
func (e *Engine) pollForSelect(r Request) {
	w := &e.waiters
	s := &w.selections
	if w.pacer == nil || w.spinning || e.closer.ended {
		return
	}
	if s.skips > 0 {
		s.skips--
		return
	}
	closed := s.closed
	if e.spinFor(doneSpin, func() bool { return r.settled() || s.closed != closed }) {
		s.backOff = 0
		return
	}
	s.backOff = min(2*s.backOff+1, maxDoneSkips)
	s.skips = s.backOff
}

// spinForSelect is the background goroutine's spin after a channel has been made. It ends when
// one is closed, or when the program calls again.
func (e *Engine) spinForSelect() {
	w := &e.waiters
	s := &w.selections
	fresh, closed := s.fresh, s.closed
	s.fresh = false
	if fresh && w.pacer != nil && !w.spinning {
		e.spinFor(spinTime, func() bool { return s.closed != closed || e.mu.Wanted() || !w.standIns.Empty() || e.closer.ended })
	}
}

// spinFor polls until ready reports true, and reports false if the time is up first. Unlike a
// waiter's spin it reads the clock after each poll, and no work earns it more time.
func (e *Engine) spinFor(limit time.Duration, ready func() bool) (done bool) {
	w := &e.waiters
	w.spinning = true
	began := e.sched.Now()
	for now, paused := began, began; !done && now-began < limit; done = done || ready() {
		e.progress()
		done = ready()
		switch {
		case done:
		case now-paused > pauseEvery || w.briefSpin == 0 || e.mu.Wanted():
			now = e.pause()
			paused = now
		default:
			now = e.sched.Now()
		}
	}
	w.spinning = false
	w.passOn()
	return done
}

// closeDone closes the channel of an op that is done.
func (s *selections) closeDone(o *op) {
	close(o.done)
	s.closed++
	s.fresh = false
}
