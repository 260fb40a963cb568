package pml

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
)

const (
	// tick is the grain of timed retransmission, and the time between the background goroutine's
	// looks while they find work.
	tick = time.Millisecond
	// lookInterval is the time between its other looks. Each takes some 15 µs from a rank that
	// has one core. Go's poller sleeps for whole milliseconds and rounds down, so without the
	// excess it would wake twice.
	lookInterval = 2*tick + 20*time.Microsecond
	// vigil is how long it goes on looking after a call. A call that has to wake it costs more
	// than a look does.
	vigil = 4 * lookInterval
	// maxUnseen is how long it may leave its looks out because the engine is locked.
	maxUnseen = 4 * lookInterval
	// attendedRounds is the most rounds that it makes for a program that has been polling too.
	// More would store the messages whose receives are about to be posted.
	attendedRounds = 16
)

// background is the goroutine that makes progress when nobody else does. While the program is
// calling, it looks in now and then. Once the program has left the rails alone it arms them, so
// that what arrives is seen to at once. In the end it sleeps until a rail or a call wakes it.
type background struct {
	e                *Engine
	bell             sched.Bell
	started, running bool
	asleep           bool // a call must wake it
	// called and polled say what the program has done since the last look.
	called, polled bool
	handed         bool // it has been handed over to since then

	lookedAt    time.Duration
	vigilEndsAt time.Duration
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

// handOver has the goroutine take over now, and not at its next look.
func (b *background) handOver() {
	b.called, b.polled = false, false
	b.handed = true
	b.bell.Ring()
}

// standBy is handOver for a caller that is likely to be back soon. It arms the rails itself, and
// so wakes the goroutine only if there is work.
func (b *background) standBy() {
	e := b.e
	if b.handed && !b.polled || e.waiters.spinning || e.closer.ended {
		return
	}
	b.polled, b.handed = false, true
	if len(e.peers.due) > 0 || e.arm() {
		b.bell.Ring()
	}
}

func (b *background) run() {
	e := b.e
	e.lock()
	for !e.closer.ended {
		timeout := b.lookIn()
		e.unlock()
		b.sleep(timeout)
		b.asleep = false
	}
	b.running = false
	e.closer.goroutineEnded()
	e.unlock()
}

// sleep waits for the bell or the timeout, and locks the engine.
func (b *background) sleep(timeout time.Duration) {
	e := b.e
	if timeout == 0 {
		e.sched.YieldGoroutine()
		e.lock()
		return
	}
	// A locked engine shows that the program is calling, and to ask for it would hold that up.
	for !b.bell.Wait(context.Background(), timeout) && timeout == lookInterval && e.sched.Now()-b.lookedAt < maxUnseen {
		if e.mu.TryLock() {
			return
		}
	}
	e.lock()
}

// lookIn does what the program has left undone, and returns how long to sleep.
func (b *background) lookIn() time.Duration {
	e, w := b.e, &b.e.waiters
	attended, called, completions := b.polled, b.called, e.counters.completions
	if !attended {
		e.spinForSelect()
	}
	attended = attended || w.spinning
	var worked, busy bool
	if !w.spinning || e.job.Pending() { // a short wait carries out no verdicts
		worked, busy = b.work(attended)
	}
	// Whoever is woken for a completion is about to call.
	active := attended || called || completions != e.counters.completions || w.woke
	e.timers.restless = e.timers.restless || active || worked || b.handed
	b.called, b.polled, b.handed = false, false, false
	w.woke = w.woke && w.spinning
	now := e.sched.Now()
	e.timers.run(now)
	e.flush()
	e.onLookIn()
	b.lookedAt = now
	if active {
		b.vigilEndsAt = now + vigil
	}
	switch {
	case e.closer.ended:
		return 0
	case attended && busy:
		return tick
	case attended && !worked:
		return min(lookInterval, max(tick, e.timers.next(now)))
	case busy || len(e.peers.due) > 0 || e.job.Pending() || e.arm():
		return 0
	case now < b.vigilEndsAt:
		return min(lookInterval, e.timers.next(now))
	}
	b.asleep = true
	return e.timers.next(now)
}

// work makes rounds of progress. It reports whether they found any work, and whether more may wait.
func (b *background) work(attended bool) (worked, busy bool) {
	e, w := b.e, &b.e.waiters
	rounds, steps := busyRounds, e.steps()
	if attended {
		rounds = attendedRounds
	}
	for ; !busy && e.progress(); rounds-- {
		worked = true
		busy = rounds == 0 || e.mu.Wanted()
	}
	// A long message moves faster with a waiter spinning on it.
	if steps != e.steps() && !w.parked.Empty() && w.pacer != nil {
		w.ring(w.parked.Front())
	}
	return worked, busy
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
	driven := e.tickDrivers(step)
	oversized, due := e.ops.Tick()
	if due {
		e.trim(pool.Kept)
	}
	lingering := e.closer.op != nil
	t.restless = t.restless || t.watching || t.overdue.Len() > 0 || deserted || driven || oversized || lingering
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
