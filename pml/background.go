package pml

import (
	"context"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// tick is how long the program may leave the rails alone before the background
// goroutine polls them. It is also the grain of timed resends.
const tick = time.Millisecond

// background is the goroutine that makes progress when nobody else does. While
// the program is calling it looks in once a tick. After a tick with no call it
// arms the rails and sleeps, until one of them or the next call wakes it.
type background struct {
	bell             sched.Bell
	started, running bool
	asleep           bool
	// called and polled say what the program has done since the last look.
	called, polled bool
	handed         bool // it has been handed over to since then
}

// note is rouse for the first call since the last look.
func (b *background) note(e *Engine) {
	if !b.called {
		b.rouse(e)
	}
}

// rouse notes a call. The first starts the goroutine.
func (b *background) rouse(e *Engine) {
	b.called = true
	switch {
	case b.asleep:
		b.asleep = false
		b.bell.Ring()
	case !b.started && !e.closer.ended:
		b.started, b.running = true, true
		e.sched.Go(e.runBackground)
	}
}

// handOver has the goroutine take over now, and not after a tick.
func (b *background) handOver() {
	b.called = false
	b.polled = false
	b.handed = true
	b.bell.Ring()
}

func (e *Engine) runBackground() {
	b := &e.background
	e.lock()
	for !e.closer.ended {
		timeout := e.lookIn()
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
	e.closer.stragglerEnded()
	e.unlock()
}

// lookIn does what the program has left undone, and returns how long to sleep.
func (e *Engine) lookIn() time.Duration {
	b, w := &e.background, &e.waiters
	attended := w.spinning || b.polled
	active := attended || b.called
	busy := false
	if !attended || len(e.verdicts.pending) > 0 { // a short wait leaves those alone
		bulk := w.bulk
		for rounds := 0; !busy && e.progress(); rounds++ {
			e.timers.restless = true
			busy = rounds == busyRounds || e.mu.Wanted()
		}
		// A long message moves faster with a waiter spinning on it.
		if bulk != w.bulk && len(w.parked) > 0 && w.pacer != nil {
			w.ring(w.parked[0])
			active = true
		}
	}
	e.timers.restless = e.timers.restless || active || b.handed
	b.called = false
	b.polled = false
	b.handed = false
	now := e.sched.Now()
	e.runTimers(now)
	e.flush()
	if e.cut != nil {
		e.cut.nudge()
	}
	switch {
	case busy:
		return 0
	case active:
		return tick
	case len(e.peers.due) > 0 || len(e.verdicts.pending) > 0 || e.rails.Arm():
		return 0
	}
	b.asleep = true
	return e.timers.next(now, e.sent.timed > 0)
}

// timers schedules the work that depends on time.
type timers struct {
	resentAt, tickedAt time.Duration
	// restless says that something may be waiting for the next health tick.
	restless bool
	// watching says that the last tick wanted the next, and stalledAt is when one last came
	// so late that others may have stopped waiting for this rank.
	watching              bool
	stalledAt, stalledFor time.Duration
	overdue               ring[overdueSend]
}

// stalled returns for how long this rank did not run, if that ended within the given time. It
// may have woken only now, before the tick that would note that.
func (t *timers) stalled(now, within time.Duration) (lasted time.Duration) {
	if now-t.stalledAt < within {
		lasted = t.stalledFor
	}
	if t.watching {
		lasted = max(lasted, now-t.tickedAt)
	}
	return lasted
}

func (t *timers) next(now time.Duration, resends bool) time.Duration {
	switch {
	case resends:
		return tick
	case t.restless:
		return max(t.tickedAt+bml.TickInterval-now, 1)
	}
	return sched.Forever
}

func (e *Engine) runTimers(now time.Duration) {
	t := &e.timers
	if e.closer.ended {
		return
	}
	if e.sent.timed > 0 && now-t.resentAt >= tick/2 {
		t.resentAt = now
		for _, p := range e.peers.used {
			e.loseOverdue(p, now)
		}
	}
	if now-t.tickedAt >= bml.TickInterval {
		e.tickHealth(now)
	}
	e.sendDue()
}

// tickHealth does all that is measured in health ticks.
func (e *Engine) tickHealth(now time.Duration) {
	t := &e.timers
	elapsed := now - t.tickedAt
	step := bml.TickStep(elapsed)
	if t.watching && elapsed > min(time.Second, e.cfg.Rails.PeerTimeout/2) {
		t.stalledAt, t.stalledFor = now, elapsed
	}
	t.tickedAt, t.restless = now, false
	t.watching = e.rails.Tick(elapsed) || len(e.watch.links) > 0
	e.comms.polled = max(e.comms.polled-1, 0)
	for _, p := range e.peers.used {
		e.tickPeer(p, now, step)
	}
	if e.replay != nil {
		e.replay.tick(now)
	}
	e.tickWatch(step)
	again := [...]bool{t.watching, e.tickOverdue(now), e.tickDeserted(step), e.tickOps(), e.closer.op != nil}
	t.restless = t.restless || slices.Contains(again[:], true)
	if e.closer.op != nil {
		e.closer.ran += step
		e.closer.patience -= step
		e.linger()
	}
}

// tickPeer sends the acks that have found no frame to ride on, and repeats those
// of chunks, which nothing else would if one were lost.
func (e *Engine) tickPeer(p *peer, now, step time.Duration) {
	switch {
	case p.route == nil:
		return
	case p.gone != nil:
		e.retire(p, now)
		return
	case p.in.reported != p.in.next && !e.trusts(p.lastPath):
		e.answer(p, p.lastPath)
	}
	e.tickFate(p, step)
	e.ageMarks(p)
	if p.fate.dismissal != nil {
		return
	}
	stalled, size := e.tickHeadway(p, step)
	e.tickDoubt(p, step, stalled, size)
	if p.room.wanted {
		e.reviewCredit(p)
	}
	if p.stranded() {
		p.route.CheckAllPaths()
	}
	p.polled = max(p.polled-1, 0)
	for _, t := range p.pulls {
		if t.chunk != 0 {
			t.ackDue = true
			e.schedule(p)
		}
	}
}
