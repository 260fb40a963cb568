package health

import "time"

const (
	// MinHoldDown is for how long a path that has failed is held down. It is doubled for each
	// recent failure, up to maxHoldDown, so that a path which flaps does little harm.
	MinHoldDown = 125 * time.Millisecond
	maxHoldDown = 4 * time.Second
	// A path that has wasted time is held down for penaltyFactor times as long, doubled in
	// the same way up to maxPenalty.
	penaltyFactor = 8
	maxPenalty    = 10 * time.Minute
	// SteadyAfter is how long a path must work for its failures to be forgotten.
	SteadyAfter = 10 * time.Second
	// firstRedialInterval follows the first probe of a path that is down. Each later
	// interval is twice as long, up to MaxProbeInterval.
	firstRedialInterval = 25 * time.Millisecond
)

// Backoff says when a path may next be probed, and when one that has failed may be used
// again. Until then the path is held down. The more often it fails, the longer both take.
//
// The zero value is a path that has never failed, and may be probed at once.
type Backoff struct {
	nextProbe time.Duration // no probe before this
	redials   int           // probes since the path went down

	heldUntil time.Duration
	upSince   time.Duration
	failures  int           // since the path was last steady
	wasted    time.Duration // see Penalize
}

// Failed records that the path has gone down, and holds it down.
func (b *Backoff) Failed(now time.Duration) {
	if now-b.upSince > SteadyAfter+b.wasted {
		b.failures = 0
	}
	doublings := min(b.failures, 16)
	hold := min(MinHoldDown<<doublings, maxHoldDown)
	if b.wasted > 0 {
		hold = min(penaltyFactor*b.wasted<<doublings, maxPenalty)
	}
	b.failures++
	b.wasted = 0
	b.heldUntil = now + hold
	b.nextProbe = b.heldUntil
	b.redials = 0
}

// Penalize lengthens the next hold-down. It is for a path that answered probes but did not
// deliver, which took the given time to find out. No probe can show that such a path has
// healed, so each new try of it may waste as much again.
func (b *Backoff) Penalize(wasted time.Duration) { b.wasted = wasted }

// Healed records that the path is up again.
func (b *Backoff) Healed(now time.Duration) {
	b.upSince = now
	b.nextProbe = now
}

// Held reports whether the path is still held down.
func (b *Backoff) Held(now time.Duration) bool { return now < b.heldUntil }

// ReleaseBy makes the hold-down end, and a probe possible, no later than the deadline.
func (b *Backoff) ReleaseBy(deadline time.Duration) {
	b.heldUntil = min(b.heldUntil, deadline)
	b.nextProbe = min(b.nextProbe, deadline)
}

// TryProbe reports whether the path may be probed now. If so, the next probe must wait for interval.
func (b *Backoff) TryProbe(now, interval time.Duration) bool {
	if now < b.nextProbe {
		return false
	}
	b.nextProbe = now + interval
	return true
}

// TryRedial is TryProbe for a path that is down, whose intervals grow with each try.
func (b *Backoff) TryRedial(now time.Duration) bool {
	interval := min(firstRedialInterval<<min(b.redials, 8), MaxProbeInterval)
	if !b.TryProbe(now, interval) {
		return false
	}
	b.redials++
	return true
}

// RestartRedials lets the next TryRedial succeed at once, with the shortest interval.
func (b *Backoff) RestartRedials() {
	b.nextProbe = 0
	b.redials = 0
}
