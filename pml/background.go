package pml

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
)

// tick is how long the program may leave the rails alone before the background
// goroutine polls them. It is also the grain of timed retransmission.
const tick = time.Millisecond

// background is the goroutine that makes progress when nobody else does. While
// the program is calling it looks in once a tick. After a tick with no call it
// arms the rails and sleeps, until one of them or the next call wakes it.
type background struct {
	e                *Engine
	bell             sched.Bell
	started, running bool
	asleep           bool
	// called and polled say what the program has done since the last look.
	called, polled bool
	handed         bool // it has been handed over to since then
}

// note is rouse for the first call since the last look.
func (b *background) note() {
	if !b.called {
		b.rouse()
	}
}

// rouse notes a call. The first starts the goroutine.
func (b *background) rouse() {
	b.called = true
	switch {
	case b.asleep:
		b.asleep = false
		b.bell.Ring()
	case !b.started && !b.e.closer.ended:
		b.started, b.running = true, true
		b.e.sched.Go(b.run)
	}
}

// handOver has the goroutine take over now, and not after a tick.
func (b *background) handOver() {
	b.called, b.polled = false, false
	b.handed = true
	b.bell.Ring()
}

func (b *background) run() {
	e := b.e
	e.lock()
	for !e.closer.ended {
		timeout := b.lookIn()
		e.unlock()
		if timeout == 0 {
			e.sched.YieldGoroutine()
		} else {
			b.bell.Wait(context.Background(), timeout)
		}
		e.lock()
		b.asleep = false
	}
	b.running = false
	e.closer.goroutineEnded()
	e.unlock()
}

// lookIn does what the program has left undone, and returns how long to sleep.
func (b *background) lookIn() time.Duration {
	e, w := b.e, &b.e.waiters
	attended := w.spinning || b.polled
	active := attended || b.called
	busy := false
	if !attended || e.job.Pending() { // a short wait carries out no verdicts
		steps := e.steps()
		for rounds := 0; !busy && e.progress(); rounds++ {
			e.timers.restless = true
			busy = rounds == busyRounds || e.mu.Wanted()
		}
		// A long message moves faster with a waiter spinning on it.
		if steps != e.steps() && !w.parked.Empty() && w.pacer != nil {
			w.ring(w.parked.Front())
			active = true
		}
	}
	e.timers.restless = e.timers.restless || active || b.handed
	b.called, b.polled, b.handed = false, false, false
	now := e.sched.Now()
	e.timers.run(now)
	e.flush()
	e.onLookIn()
	switch {
	case busy:
		return 0
	case active:
		return tick
	case len(e.peers.due) > 0 || e.job.Pending() || e.rails.Arm():
		return 0
	}
	b.asleep = true
	return e.timers.next(now)
}

// timers runs the work that depends on time. Whoever makes progress runs them.
type timers struct {
	e                         *Engine
	retransmittedAt, tickedAt time.Duration
	// restless says that something may be waiting for the next health tick.
	restless bool
	// watching says that the last tick wanted the next, and pausedAt is when one last came
	// so late that others may have stopped waiting for this rank.
	watching            bool
	pausedAt, pausedFor time.Duration
	overdue             fifo.Ring[overdueSend]
}

// An overdueSend is one that has been asked to end.
type overdueSend struct {
	Request
	at time.Duration // when it must
}

// paused returns for how long this rank did not run, if that ended within the given time. It
// may have woken only now, before the tick that would note that.
func (t *timers) paused(now, within time.Duration) (lasted time.Duration) {
	if now-t.pausedAt < within {
		lasted = t.pausedFor
	}
	if t.watching {
		lasted = max(lasted, now-t.tickedAt)
	}
	return lasted
}

// next returns how long it is until run has something to do.
func (t *timers) next(now time.Duration) time.Duration {
	switch {
	case t.e.reliable.HasTimers():
		return tick
	case t.restless:
		return max(t.tickedAt+bml.TickInterval-now, 1)
	}
	return sched.Forever
}

func (t *timers) run(now time.Duration) {
	e := t.e
	if e.closer.ended {
		return
	}
	if e.reliable.HasTimers() && now-t.retransmittedAt >= tick/2 {
		t.retransmittedAt = now
		for _, p := range e.peers.used {
			p.conn.LoseOverdue(now)
		}
	}
	if now-t.tickedAt >= bml.TickInterval {
		t.tickHealth(now)
	}
	e.sendDue()
}

// tickHealth does all that is measured in health ticks.
func (t *timers) tickHealth(now time.Duration) {
	e := t.e
	elapsed := now - t.tickedAt
	step := bml.TickStep(elapsed)
	if t.watching && elapsed > min(time.Second, e.cfg.Rails.PeerTimeout/2) {
		t.pausedAt, t.pausedFor = now, elapsed
	}
	t.tickedAt, t.restless = now, false
	t.watching = e.rails.Tick(elapsed) || e.job.HasLinks()
	e.comms.polled = max(e.comms.polled-1, 0)
	for _, p := range e.peers.used {
		p.tick(now, step)
	}
	e.onTick(now, e.steps())
	e.job.TickWatch(step)
	t.tickOverdue(now)
	deserted := e.comms.tickDeserted(step)
	oversized, due := e.ops.Tick()
	if due {
		e.trim(pool.Kept)
	}
	lingering := e.closer.op != nil
	t.restless = t.restless || t.watching || t.overdue.Len() > 0 || deserted || oversized || lingering
	if lingering {
		e.job.TickLinger(step)
		e.closer.linger()
	}
}

// hurry has a send's endOverdue called, unless it ends within the grace.
func (t *timers) hurry(o *op, grace time.Duration) {
	*t.overdue.Push() = overdueSend{o.request(), t.e.sched.Now() + grace}
	t.restless = true
}

func (t *timers) tickOverdue(now time.Duration) {
	for ; t.overdue.Len() > 0; t.overdue.Pop() {
		switch s := *t.overdue.At(0); {
		case s.settled():
		case now < s.at:
			return
		default:
			s.o.endOverdue()
		}
	}
	t.overdue = fifo.Ring[overdueSend]{}
}
