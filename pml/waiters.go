package pml

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
)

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
	bulk      uint64 // counts the steps of long messages, which are worth spinning for
	idleTests int

	parked   []*sleeper
	forAny   int // the parked that any completion wakes
	standIns int // the parked that would have spun, had nobody else been
	sleepers freeList[sleeper]

	// The rest is only for telling what the program waits for.
	blocked    []*blockage
	blockages  freeList[blockage]
	polls      polls
	selections selections
	movement   movement
}

// A sleeper is a parked goroutine.
type sleeper struct {
	bell            sched.Bell
	index           int // in parked
	forAny, standIn bool
	// A lookout is not parked. It only notes that one of its ops has failed.
	lookout, failed bool
}

// A blockage describes a wait, from when its goroutine first parks until it returns.
type blockage struct {
	index int // in blocked
	since time.Duration
	ops   []btl.Token
	need  need
	task  *task // that the goroutine works for, if any
	stack deepStack
}

// A need says how many of its operations a wait is for.
type need bool

const allOf, anyOf need = false, true

// block notes a wait for an op, which may be nil, and for a set of requests.
func (e *Engine) block(ctx context.Context, o *op, set requestSet, need need) *blockage {
	w := &e.waiters
	b := w.blockages.get()
	b.index, b.since, b.need, b.task = len(w.blocked), e.sched.Now(), need, e.tasks.of(ctx)
	b.ops = set.appendPending(b.ops[:0], e)
	if o != nil {
		b.ops = append(b.ops, o.token())
	}
	takeStack(b.stack[:])
	w.blocked = append(w.blocked, b)
	return b
}

func (w *waiters) unblock(b *blockage) {
	last := w.blocked[len(w.blocked)-1]
	w.blocked[b.index], last.index = last, b.index
	w.blocked = w.blocked[:len(w.blocked)-1]
	b.task = nil
	w.blockages.put(b)
}

func (w *waiters) init(s sched.Scheduler) {
	w.flushes = 1
	if s.Spins() {
		w.pacer = sched.NewPacer(s)
		w.briefSpin = w.pacer.BriefSpin()
	}
}

// park sleeps until o is done or ctx ends, and perhaps less. If the caller is
// tired of spinning, the background goroutine takes over.
func (e *Engine) park(ctx context.Context, o *op, tired bool) {
	w := &e.waiters
	s := w.sleepers.get()
	if s.bell == nil {
		s.bell = e.sched.NewBell()
	}
	s.index = len(w.parked)
	s.standIn = !tired
	s.forAny = o == nil || o.sleeper != nil
	w.parked = append(w.parked, s)
	w.count(s, 1)
	if !s.forAny {
		o.extras().sleeper = s
		if o.since == 0 {
			o.since = e.sched.Now()
		}
	}
	if tired {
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
	w.sleepers.put(s)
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
