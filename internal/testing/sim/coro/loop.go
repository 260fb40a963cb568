// Package coro runs goroutines as coroutines on a virtual clock, one at a time,
// in an order that a seed decides.
//
// A [Loop] is one simulated world, and a [Process] is a group of its goroutines
// that can be stopped or killed together. Nothing here is safe for use by
// goroutines that the loop did not start, except before and after Run.
package coro

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"
)

// The ways in which Run finds that a world will never finish.
var (
	ErrDeadlock = errors.New("deadlock: every goroutine waits, and no timer is set")
	ErrDeadline = errors.New("not finished by the virtual deadline")
	ErrLivelock = errors.New("livelock: not finished within the limit on turns")
)

// A Loop owns the clock, and gives its goroutines turns.
type Loop struct {
	// Rand is the source of every choice in this world.
	Rand *rand.Rand
	// Trace, if not nil, gets the lines given to Tracef.
	Trace io.Writer
	// Parallel gives each process a core of its own. Otherwise all share one, on a busy host.
	Parallel bool

	now      time.Duration
	turns    int
	digest   uint64
	timers   timers
	tasks    []*task // all that have not returned
	ready    []*task
	watching []*task // parked under a context that can end
	current  *task
	started  int
	err      error
}

// NewLoop returns an empty world at time zero.
func NewLoop(seed uint64) *Loop {
	return &Loop{Rand: rand.New(rand.NewPCG(seed, 0))}
}

// Now returns the virtual time.
func (l *Loop) Now() time.Duration { return l.now }

// Turns returns how many turns goroutines have had.
func (l *Loop) Turns() int { return l.turns }

// Digest sums up who ran when, and everything given to Record.
func (l *Loop) Digest() uint64 { return l.digest }

// Record adds v to the digest.
func (l *Loop) Record(v uint64) {
	const prime = 0x100000001b3
	l.digest = (l.digest ^ l.digest>>32 ^ v) * prime
}

// Tracef writes a line to Trace, after the time.
func (l *Loop) Tracef(format string, args ...any) {
	if l.Trace != nil {
		fmt.Fprintf(l.Trace, "%12.6f %s\n", l.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// Between returns a random time from lo to hi, in which each order of magnitude
// is about as likely as another. lo must be positive.
func (l *Loop) Between(lo, hi time.Duration) time.Duration {
	doublings := 0
	for lo<<(doublings+1) < hi {
		doublings++
	}
	lo <<= l.Rand.IntN(doublings + 1)
	return min(lo+time.Duration(l.Rand.Int64N(int64(lo))), hi)
}

// Chance returns true with probability p.
func (l *Loop) Chance(p float64) bool { return p > 0 && l.Rand.Float64() < p }

// After calls f once d has passed. f belongs to no process, and must not block.
func (l *Loop) After(d time.Duration, f func()) { l.timers.add(timer{at: l.now + d, call: f}) }

// Fail makes Run return err once the present turn is over. The first error wins.
func (l *Loop) Fail(err error) {
	if l.err == nil {
		l.err = fmt.Errorf("at %v: %w", l.now, err)
	}
}

// Run gives turns until every goroutine has returned or been killed. It gives
// up at the virtual deadline, or after maxTurns.
func (l *Loop) Run(deadline time.Duration, maxTurns int) error {
	for l.err == nil && slices.ContainsFunc(l.tasks, (*task).alive) {
		l.fireTimers()
		l.noticeContexts()
		switch {
		case l.now > deadline:
			l.Fail(ErrDeadline)
		case l.turns >= maxTurns:
			l.Fail(ErrLivelock)
		case len(l.ready) > 0:
			l.giveTurn()
		case !slices.ContainsFunc(l.tasks, (*task).alive):
		default:
			next, ok := l.timers.next()
			if !ok {
				l.Fail(ErrDeadlock)
			}
			l.now = max(l.now, next)
		}
	}
	return l.err
}

// Release ends every goroutine that is left, by a panic where it waits. So its
// deferred calls run, and any of them that waits is ended likewise.
func (l *Loop) Release() {
	for len(l.tasks) > 0 {
		t := l.tasks[0]
		l.tasks = l.tasks[1:]
		l.current = t
		t.stop()
	}
	l.current = nil
}

func (l *Loop) fireTimers() {
	for {
		if next, ok := l.timers.next(); !ok || next > l.now {
			return
		}
		if t := l.timers.pop(); t.sleeper != nil {
			t.sleeper.wake()
		} else {
			t.call()
		}
	}
}

func (l *Loop) noticeContexts() {
	for i := len(l.watching) - 1; i >= 0; i-- {
		if t := l.watching[i]; t.ctx.Err() != nil {
			t.wake()
		}
	}
}

func (l *Loop) giveTurn() {
	i := l.Rand.IntN(len(l.ready))
	t := l.ready[i]
	l.ready = slices.Delete(l.ready, i, i+1)
	p := t.process
	if p.killed {
		return
	}
	if l.now < p.stoppedUntil {
		t.parked = true
		t.wakeAt(p.stoppedUntil)
		return
	}

	l.chargeTurn(p)
	l.turns++
	l.Record(uint64(l.now)<<16 ^ uint64(t.id))

	l.current = t
	_, more := t.resume()
	l.current = nil
	if !more {
		l.tasks = without(l.tasks, t)
	}
	p.hadTurn()
}

// ParallelTurn is how long a turn takes of a core that its process has to itself.
const ParallelTurn = 50 * time.Nanosecond

// chargeTurn has a turn take time, so that a goroutine which only yields cannot hold up the clock.
func (l *Loop) chargeTurn(p *Process) {
	if l.Parallel {
		p.stoppedUntil = l.now + ParallelTurn
		return
	}
	l.now += time.Duration(50 + l.Rand.IntN(500))
	if l.Rand.IntN(64) == 0 { // the host has preempted it
		l.now += l.Between(time.Microsecond, 200*time.Microsecond)
	}
}

func without(tasks []*task, t *task) []*task {
	i := slices.Index(tasks, t)
	return slices.Delete(tasks, i, i+1)
}
