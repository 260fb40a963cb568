package pml

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// This file has the goroutines that wait for longer than a brief spin: how they spin, park and are woken.

const (
	// spinTime is how long a waiter polls in vain before it parks.
	spinTime = 500 * time.Microsecond
	// busyRounds is how many rounds that find work a waiter makes before it
	// looks at its context.
	busyRounds = 256
)

// await makes progress until ready reports true, or returns false when ctx has
// ended. One waiter at a time spins. It and the others park in the end, and are
// woken by the completion of o, or of any op if that is nil.
func (e *Engine) await(ctx context.Context, o *op, ready func() bool) bool {
	return e.awaitSet(ctx, o, requestSet{}, allOf, ready)
}

// awaitSet is await for a wait that a dump is to show as one for a set of requests.
func (e *Engine) awaitSet(ctx context.Context, o *op, set requestSet, need need, ready func() bool) (done bool) {
	w := &e.waiters
	var b *waits.Blocked
	for !done {
		spins := !w.spinning
		if spins && w.pacer != nil {
			e.spin(ctx, ready)
		} else {
			for rounds := 0; rounds < busyRounds && e.progress() && !ready(); {
				rounds++
			}
		}
		done = ready()
		if done || ctx.Err() != nil {
			break
		}
		if b == nil {
			b = e.block(ctx, o, set, need)
		}
		e.park(ctx, o, spins)
		done = ready()
	}
	if b != nil {
		w.log.Unblock(b)
	}
	w.passOn()
	return done
}

// spin polls until ready reports true, ctx ends, or nothing has happened for
// spinTime.
func (e *Engine) spin(ctx context.Context, ready func() bool) {
	w := &e.waiters
	w.spinning = true
	var since time.Duration
	idle, busy, steps := w.pacer.Spin(), busyRounds, e.steps()
	for {
		if e.progress() {
			if ready() {
				break
			}
			// With others parked, work is no sign that this wait will end.
			if len(w.parked) == 0 || steps != e.steps() {
				since = 0
				steps = e.steps()
			}
			idle = w.pacer.Spin()
			busy--
			if busy > 0 && !w.woke && !e.mu.Wanted() {
				continue
			}
		} else {
			idle--
			if idle > 0 && !e.mu.Wanted() {
				continue
			}
		}
		if ready() || ctx.Err() != nil {
			break
		}
		now := e.pause()
		if since == 0 {
			since = now
		}
		if ready() || now-since > spinTime {
			break
		}
		idle = w.pacer.Spin()
		busy = busyRounds
	}
	w.spinning = false
}

// pause lets others have the engine and the processor, and runs the timers. The
// caller is the one that spins.
func (e *Engine) pause() (now time.Duration) {
	w := &e.waiters
	w.woke = false
	contended := e.mu.Wanted()
	e.unlock()
	if contended {
		e.sched.YieldGoroutine()
	}
	now = w.pacer.Pause()
	e.lock()
	w.briefSpin = w.pacer.BriefSpin()
	e.background.rouse()
	e.timers.run(now)
	return now
}

// relax follows a test that failed. A program that tests in a loop is spinning
// too, and must let its peers run.
func (e *Engine) relax(worked bool) {
	switch w := &e.waiters; {
	case e.closer.ended:
	case w.pacer == nil, w.spinning && !worked: // the one that spins may be waiting for this processor
		e.unlock()
		e.sched.YieldGoroutine()
		e.lock()
	case worked:
		w.idleTests = 0
	default:
		w.idleTests++
		if w.idleTests >= w.pacer.Spin() {
			w.idleTests, w.spinning = 0, true
			e.pause()
			w.spinning = false
			w.passOn()
		}
	}
}

// waiters is the goroutines that are inside a wait.
//
// Invariant: while any is parked, either one is spinning, or one has been woken
// to spin, or the background goroutine will poll within a tick.
type waiters struct {
	pacer     *sched.Pacer // nil under a scheduler that does not spin
	spinning  bool
	woke      bool // a sleeper has been woken since the last pause
	briefSpin int  // the rounds of spinBriefly

	flushes   uint64
	idleTests int

	parked   []*sleeper
	forAny   int // the parked that any completion wakes
	standIns int // the parked that would have spun, had nobody else been
	sleepers pool.Spares[sleeper]

	log waits.Log // only for telling what the program waits for
}

func newWaiters(s sched.Scheduler, log waits.Log) waiters {
	w := waiters{flushes: 1, log: log}
	if s.Spins() {
		w.pacer = sched.NewPacer(s)
		w.briefSpin = w.pacer.BriefSpin()
	}
	return w
}

// A sleeper is a parked goroutine.
type sleeper struct {
	bell            sched.Bell
	index           int // in parked
	forAny, standIn bool
	// A lookout is not parked. It only notes that one of its ops has failed.
	lookout, failed bool
}

// A need says how many of its operations a wait is for.
type need bool

const allOf, anyOf need = false, true

// block notes a wait for an op, which may be nil, and for a set of requests.
func (e *Engine) block(ctx context.Context, o *op, set requestSet, need need) *waits.Blocked {
	b := e.waiters.log.Block(e.sched.Now())
	b.Any = need == anyOf
	b.Task = e.tasks.of(ctx)
	b.Ops = set.appendPending(b.Ops, e)
	if o != nil {
		b.Ops = append(b.Ops, o.token())
	}
	return b
}

// testFailed notes a test that is about to return false. The set is its requests.
func (e *Engine) testFailed(began time.Duration, q waits.Question, set requestSet) {
	e.waiters.log.TestFailed(began, e.sched.Now(), q, func(ops []btl.Token) []btl.Token { return set.appendPending(ops, e) })
}

// park sleeps until o is done or ctx ends, and perhaps less. If the caller was
// the one that spins, the background goroutine takes over.
func (e *Engine) park(ctx context.Context, o *op, spun bool) {
	w := &e.waiters
	s := w.sleepers.Get()
	if s.bell == nil {
		s.bell = e.sched.NewBell()
	}
	s.index = len(w.parked)
	s.standIn = !spun
	s.forAny = o == nil || o.sleeper != nil
	w.parked = append(w.parked, s)
	w.count(s, 1)
	if !s.forAny {
		o.extras().sleeper = s
		if o.since == 0 {
			o.since = e.sched.Now()
		}
	}
	if spun {
		e.background.handOver()
	}
	e.unlock()

	s.bell.Wait(ctx, sched.Forever)

	e.enter()
	if o != nil && o.sleeper == s {
		o.sleeper = nil
	}
	w.count(s, -1)
	last := w.parked[len(w.parked)-1]
	w.parked[s.index], last.index = last, s.index
	w.parked = w.parked[:len(w.parked)-1]
	w.sleepers.Put(s)
}

func (w *waiters) count(s *sleeper, n int) {
	if s.forAny {
		w.forAny += n
	}
	if s.standIn {
		w.standIns += n
	}
}

func (w *waiters) ring(s *sleeper) {
	w.woke = true
	s.bell.Ring()
}

// wake wakes those that wait for an op that is done.
func (w *waiters) wake(o *op) {
	switch s := o.sleeper; {
	case s == nil:
	case s.lookout:
		s.failed = s.failed || o.err != nil
	default:
		w.ring(s)
	}
	w.wakeForAny()
}

// wakeForAny wakes those that wait for something other than one op.
func (w *waiters) wakeForAny() {
	for i, left := 0, w.forAny; left > 0; i++ {
		if s := w.parked[i]; s.forAny {
			w.ring(s)
			left--
		}
	}
}

// passOn wakes a goroutine to do the spinning, if one is owed its turn.
func (w *waiters) passOn() {
	if w.standIns > 0 && !w.spinning {
		w.wakeStandIn()
	}
}

func (w *waiters) wakeStandIn() {
	for _, s := range w.parked {
		if s.standIn {
			w.ring(s)
			return
		}
	}
}

// opWatchers are those who want to know when an op is done.
type opWatchers struct {
	sleeper *sleeper
	done    chan struct{}
	then    func(Status, error)
	since   time.Duration // when a goroutine first slept for it
}

// tellWatchers follows when an op is done.
func (o *op) tellWatchers() {
	if o.then != nil {
		o.then(o.status, o.failure())
	}
	if o.done != nil {
		close(o.done)
	}
	o.e.waiters.wake(o)
}

// watchesAll reports whether the completion of an op that has no watchers must be told too.
func (w *waiters) watchesAll() bool { return w.forAny > 0 }
