package ofi

import (
	"errors"
	"slices"
	"time"
)

// stallLimit is for how long the provider may sit on an operation while the peer answers. It
// allows a piece of a transfer 1 Mbit/s.
const stallLimit = 5 * time.Second

var errStalled = errors.New("the provider has not completed an operation in " + stallLimit.String() + ", although the peer answers")

// A watchdog holds the operations of one kind that a path has posted, and times the oldest.
// Time counts only while the peer answers: one that has stopped is the stack's to judge.
type watchdog[T comparable] struct {
	posted []T
	waited int // ticks
}

func (w *watchdog[T]) len() int { return len(w.posted) }

func (w *watchdog[T]) add(op T) {
	if len(w.posted) == 0 {
		w.waited = 0
	}
	w.posted = append(w.posted, op)
}

func (w *watchdog[T]) remove(op T) {
	i := slices.Index(w.posted, op)
	w.posted = slices.Delete(w.posted, i, i+1)
	if i == 0 {
		w.waited = 0
	}
}

// tick counts a tick in which something was expected of the provider, and reports whether it has stalled.
// The first counts in any case, so that the peer comes to be asked.
func (w *watchdog[T]) tick(answered bool) (stalled bool) {
	if answered || w.waited == 0 {
		w.waited++
	}
	return w.waited >= int(stallLimit/tickInterval)
}

// suspects reports whether the oldest has outlasted a whole tick, so that the peer is to be asked.
func (w *watchdog[T]) suspects() bool { return w.waited > 0 }

// A backoff spaces out the tries of something that the provider has no room for. Each try of a
// peer that has gone makes the provider dial it again. The zero backoff lets it be tried.
type backoff struct{ since, until time.Time }

// refused puts off the next try by an eighth of the time for which they have been refused.
func (b *backoff) refused() {
	now := time.Now()
	if b.since.IsZero() {
		b.since = now
	}
	b.until = now.Add(min(now.Sub(b.since)/8, tickInterval))
}

func (b *backoff) accepted() { *b = backoff{} }

// holds reports whether the next try has been put off, and has not been let go by expire.
func (b *backoff) holds() bool { return !b.until.IsZero() }

// expire reports whether it is time for the next try.
func (b *backoff) expire() bool {
	if b.holds() && !time.Now().Before(b.until) {
		b.until = time.Time{}
	}
	return !b.holds()
}
