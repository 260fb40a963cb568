// Package stripe spreads the chunks of long messages over several paths, in proportion
// to the speed that each path shows.
package stripe

import (
	"math"
	"time"
)

const (
	// averagingTime is roughly the busy time over which a speed is averaged.
	averagingTime = 200 * time.Millisecond
	// guessWeight is the busy time that a guess at the speed counts for.
	guessWeight = 100 * time.Microsecond
	// remeasureAfter is how long a path is passed over for being slow before it is given
	// a chunk to measure it again.
	remeasureAfter = time.Second
	// copyAhead is for how long the pieces of copies that a path holds are to keep it busy.
	copyAhead = 2 * time.Millisecond
	// slowestCopy is a speed, in bytes a second, that any working network exceeds.
	slowestCopy = 1e6
)

// A Load is the bulk data in flight on one path, and an estimate of the path's speed. Every
// byte that enters by Sent or CopyStarted leaves by one of Acked, Abandoned, Copied and CopyEnded.
// Only the time in which the path was busy counts towards its speed.
type Load struct {
	inFlight int           // bytes
	since    time.Duration // when the path last became busy or had a chunk leave

	// The speed is ackedBytes / busySeconds. Both are scaled down together, so that old
	// measurements fade.
	ackedBytes, busySeconds float64

	copies     int           // the Gets and Puts in flight
	copyWaited time.Duration // since one of them last ended
}

// NewLoad returns the load of an idle path, with a guess at its speed in bytes a second.
func NewLoad(speed float64) Load {
	var l Load
	l.guess(speed)
	return l
}

// guess sets the speed, with so little weight that the next measurement replaces it.
func (l *Load) guess(speed float64) {
	l.busySeconds = guessWeight.Seconds()
	l.ackedBytes = speed * l.busySeconds
}

// secondsFor returns the time in which the path would deliver its load and n more bytes.
func (l *Load) secondsFor(n int) float64 {
	return float64(l.inFlight+n) * l.busySeconds / l.ackedBytes
}

// Busy reports whether any bytes are in flight.
func (l *Load) Busy() bool { return l.inFlight > 0 }

// Sent records that a chunk is in flight.
func (l *Load) Sent(size int, now time.Duration) {
	if l.inFlight == 0 {
		l.since = now
	}
	l.inFlight += size
}

// Acked records that a chunk has been acknowledged, and updates the speed.
func (l *Load) Acked(size int, now time.Duration) {
	l.ackedBytes += float64(size)
	l.leave(size, now)
}

// Abandoned records that a chunk is no longer in flight, and was not delivered. Its time counts
// and its bytes do not, so a path that loses chunks shows as slow.
func (l *Load) Abandoned(size int, now time.Duration) { l.leave(size, now) }

// leave takes a chunk out of flight, and counts the time for which the path has been busy.
func (l *Load) leave(size int, now time.Duration) {
	l.inFlight -= size
	l.busySeconds += (now - l.since).Seconds()
	l.since = now
	if excess := l.busySeconds / averagingTime.Seconds(); excess > 1 {
		l.ackedBytes = max(l.ackedBytes/excess, 1) // a path with no speed would never be chosen
		l.busySeconds /= excess
	}
}

// CopyStarted records that a Get or a Put is in flight.
func (l *Load) CopyStarted(size int, now time.Duration) {
	l.Sent(size, now)
	l.copies++
}

// CopyEnded records that a Get or a Put is over. It leaves the speed as it is.
func (l *Load) CopyEnded(size int) {
	l.inFlight -= size
	l.copies--
	l.copyWaited = 0
}

// Copied records that a Get or a Put has succeeded, and updates the speed.
func (l *Load) Copied(size int, now time.Duration) {
	l.Acked(size, now)
	l.CopyEnded(0)
}

// Saturated reports whether the path has enough to do without another piece of the given size.
// A module takes any number of copies, so nothing else holds a slow path back.
func (l *Load) Saturated(size int) bool {
	return l.inFlight >= 2*size && l.secondsFor(0) >= copyAhead.Seconds()
}

// Copying reports whether a Get or a Put is in flight.
func (l *Load) Copying() bool { return l.copies > 0 }

// WaitForCopies adds step to the time since a copy last ended. The copies are stuck once that
// exceeds patience plus the time that the slowest network would need for the load. It then
// returns how long they have waited, and counts from zero again.
func (l *Load) WaitForCopies(step, patience time.Duration) (waited time.Duration, stuck bool) {
	l.copyWaited += step
	waited = l.copyWaited
	stuck = waited.Seconds() > patience.Seconds()+float64(l.inFlight)/slowestCopy
	if stuck {
		l.copyWaited = 0
	}
	return waited, stuck
}

// Choose returns the path for a chunk of the given size, or nil if it is better to wait.
// backlog counts all the bytes that wait to be sent, including the chunk. state returns a
// path's load, and whether the path is too full to take a chunk now.
//
// The chunk goes to the path with room that would deliver it soonest, unless that path is
// so slow that a full one would deliver the whole backlog first.
func Choose[P any](paths []*P, state func(*P) (load *Load, full bool), size, backlog int, now time.Duration) *P {
	var choice *P
	soonest, byWaiting := math.Inf(1), math.Inf(1)
	for _, p := range paths {
		l, full := state(p)
		switch {
		case full:
			if l.Busy() {
				byWaiting = min(byWaiting, l.secondsFor(backlog))
			}
		case l.inFlight == 0 && now-l.since > remeasureAfter:
			l.guess(l.ackedBytes / l.busySeconds)
			return p
		case l.secondsFor(size) < soonest:
			choice = p
			soonest = l.secondsFor(size)
		}
	}
	if soonest > byWaiting {
		return nil
	}
	return choice
}
