package pml

import (
	"cmp"
	"context"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// This file has the goroutines that wait for longer than a brief spin: how they spin, park and are woken.

const (
	// spinTime is how long a waiter polls in vain before it parks.
	spinTime = 500 * time.Microsecond
	// taskTime is how long a waiter leaves the processor to a task, before it waits as for any
	// other op. Until then it has not paid for a call stack, which costs more than a short task.
	taskTime = 5 * time.Millisecond
	// busyRounds is how many rounds that find work a waiter makes before it
	// looks at its context.
	busyRounds = 256
)

// A role says who makes progress while a waiter is parked.
type role uint8

const (
	spinner   role = iota // it has spun in vain, and the background goroutine takes over
	standIn               // another spins, and wakes it to take over
	bystander             // it waits for a goroutine that will do that anyway
)

// await makes progress until ready reports true, or returns false when ctx has
// ended. One waiter at a time spins. It and the others park in the end, and are
// woken by the completion of o, or of any op if that is nil.
func (e *Engine) await(ctx context.Context, o *op, ready func() bool) bool {
	done, role := e.poll(ctx, ready)
	if !done && ctx.Err() == nil {
		w := e.newWatcher(allOf)
		var set requestSet
		if o == nil {
			w.forAny = true
		} else {
			set = requestSet{o.request()}
			w.watch(o, 0)
			o.since = cmp.Or(o.since, e.sched.Now())
		}
		done = w.sleep(ctx, set, ready, role)
		w.end()
	}
	e.waiters.passOn()
	return done
}

// beginWait comes before the usual wait for a request.
func (e *Engine) beginWait(ctx context.Context, r Request) {
	switch r.o.kind {
	case opTask:
		e.yieldToTask(ctx, r)
	case opCollective:
		e.attend(ctx, r)
	}
}

// yieldToTask is the start of a wait for a task, in the place of a spin. The task's goroutine
// makes its own progress, and to spin would only keep the processor from it.
func (e *Engine) yieldToTask(ctx context.Context, r Request) {
	if r.settled() || e.waiters.pacer == nil {
		return
	}
	e.flush()
	w := e.newWatcher(allOf)
	w.watch(r.o, 0)
	w.waiting = true
	w.park(ctx, bystander)
	w.waiting = false
	w.end()
	e.waiters.passOn()
}

// await makes progress until the watcher is satisfied, or until enough, if not nil, reports
// true. It returns false if ctx ends first. A dump shows it as a wait for the set.
func (w *watcher) await(ctx context.Context, set requestSet, enough func() bool) bool {
	ready := func() bool { return w.satisfied() || enough != nil && enough() }
	if ready() {
		return true
	}
	w.forAny, w.waiting = enough != nil, true
	done, role := w.e.poll(ctx, ready)
	if !done && ctx.Err() == nil {
		done = w.sleep(ctx, set, ready, role)
	}
	w.waiting = false
	w.e.waiters.passOn()
	return done
}

// poll is the part of a wait that comes before each sleep. It returns what ready does, and the
// role in which to park.
func (e *Engine) poll(ctx context.Context, ready func() bool) (bool, role) {
	w, role := &e.waiters, spinner
	if w.spinning {
		role = standIn
	}
	if role == spinner && w.pacer != nil {
		e.spin(ctx, ready)
	} else {
		for rounds := 0; rounds < busyRounds && e.progress() && !ready(); {
			rounds++
		}
	}
	return ready(), role
}

// sleep is the rest of a wait whose first poll was in vain. It parks and polls in turn.
func (w *watcher) sleep(ctx context.Context, set requestSet, ready func() bool, role role) (done bool) {
	e := w.e
	b := e.waiters.log.Block(e.sched.Now())
	b.Any, b.Task = w.need == anyOf, e.tasks.of(ctx)
	b.Ops, b.Source = set.appendPending(b.Ops, e), w.source
	w.waiting = true
	for !done && ctx.Err() == nil {
		w.park(ctx, role)
		done = ready()
		if !done {
			done, role = e.poll(ctx, ready)
		}
	}
	w.waiting = false
	e.waiters.log.Unblock(b)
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
			if w.parked.Empty() || steps != e.steps() {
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
	case w.pacer == nil, w.spinning && !worked: // the one that spins may be waiting for this processor
		e.giveWay()
	case worked:
		w.idleTests = 0
	default:
		w.idleTests++
		if w.idleTests >= w.pacer.Spin() {
			w.idleTests = 0
			e.giveWay()
		}
	}
}

// giveWay is pause for a caller that is not the one that spins.
func (e *Engine) giveWay() {
	switch w := &e.waiters; {
	case e.closer.ended:
	case w.pacer == nil || w.spinning:
		e.unlock()
		e.sched.YieldGoroutine()
		e.lock()
	default:
		w.spinning = true
		e.pause()
		w.spinning = false
		w.passOn()
	}
}

// waiters is the goroutines that are inside a wait.
//
// Invariant: while any is parked, either one is spinning, or one has been woken
// to spin, or the background goroutine will poll at its next look.
type waiters struct {
	pacer     *sched.Pacer // nil under a scheduler that does not spin
	spinning  bool
	woke      bool // a sleeper has been woken since the last pause
	briefSpin int  // the rounds of spinBriefly

	flushes   uint64
	idleTests int

	parked   fifo.List[watcher]
	standIns fifo.List[watcher] // the parked that would have spun, had nobody else been
	forAny   fifo.List[watcher] // the parked that any completion wakes
	watchers pool.Spares[watcher]

	selections selections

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

// testFailed notes a test that is about to return false. The set is its requests.
func (e *Engine) testFailed(began time.Duration, q waits.Question, set requestSet) {
	e.waiters.log.TestFailed(began, e.sched.Now(), q, func(ops []btl.Token) []btl.Token { return set.appendPending(ops, e) })
}

// park sleeps until the watcher is satisfied or ctx ends, and perhaps less.
func (w *watcher) park(ctx context.Context, role role) {
	e, all := w.e, &w.e.waiters
	if w.bell == nil {
		w.bell = e.sched.NewBell()
	}
	w.parked = true
	all.parked.Push(w, &w.inParked)
	if w.forAny {
		all.forAny.Push(w, &w.inForAny)
	}
	timeout := sched.Forever
	switch role {
	case bystander:
		timeout = taskTime
	case spinner:
		e.background.handOver()
	case standIn:
		all.standIns.Push(w, &w.inStandIns)
	}
	e.unlock()

	w.bell.Wait(ctx, timeout)

	e.enter()
	w.parked = false
	all.parked.Remove(&w.inParked)
	if w.forAny {
		all.forAny.Remove(&w.inForAny)
	}
	if role == standIn {
		all.standIns.Remove(&w.inStandIns)
	}
}

// ring wakes a watcher that is parked.
func (w *waiters) ring(parked *watcher) {
	w.woke = true
	parked.bell.Ring()
}

// wakeForAny wakes those that wait for something other than their own ops.
func (w *waiters) wakeForAny() {
	for parked := range w.forAny.All() {
		w.ring(parked)
	}
}

// passOn wakes a goroutine to do the spinning, if one is owed its turn.
func (w *waiters) passOn() {
	if !w.standIns.Empty() && !w.spinning {
		w.ring(w.standIns.Front())
	}
}

// watchesAll reports whether the completion of an op that has no watchers must be told too.
func (w *waiters) watchesAll() bool { return !w.forAny.Empty() }
