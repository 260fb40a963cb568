package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/bml"
)

const (
	// The congestion window counts frames. Its greatest value is what one
	// status can acknowledge out of order.
	minWindow, firstWindow, maxWindow = 4, 16, frameMaskBits

	minTimeout, firstTimeout, maxTimeout = 2 * time.Millisecond, 20 * time.Millisecond, 500 * time.Millisecond
)

// A flight is one sending of a kept frame or of a chunk.
type flight struct {
	// path is where it is in flight. It is nil if it must be sent again, or
	// if it has arrived.
	path    *bml.Path
	sentAt  time.Duration
	order   uint64 // among the peer's flights
	timed   bool   // it is on a best-effort rail, and in the congestion window
	resent  bool
	arrived bool
}

func (f *flight) lost() bool { return f.path == nil && !f.arrived }

// congestion paces the frames for one peer on best-effort rails, and judges
// which of them are lost. Frames on other rails never meet it.
//
// Invariant: inFlight counts the flights that are timed.
type congestion struct {
	inFlight          int
	window, threshold float64
	rtt, rttSpread    time.Duration // smoothed; 0 until measured
	backoff           int           // timeouts since anything arrived
	newest            time.Duration // when the latest flight to arrive was sent
	cutAt             time.Duration // when the window was last cut
}

func (c *congestion) init() { *c = congestion{window: firstWindow, threshold: maxWindow, cutAt: -1} }

func (c *congestion) open() bool { return float64(c.inFlight) < c.window }

func (c *congestion) launch(f *flight, now time.Duration) {
	f.timed, f.sentAt = true, now
	c.inFlight++
}

// forget takes a flight out of the window, and concludes nothing from it.
func (c *congestion) forget(f *flight) {
	f.timed = false
	c.inFlight--
}

func (c *congestion) arrived(f *flight, now time.Duration) {
	c.forget(f)
	c.backoff = 0
	if c.window < c.threshold {
		c.window++
	} else {
		c.window = min(c.window+1/c.window, maxWindow)
	}
	if f.resent {
		return // nobody knows which copy arrived
	}
	c.newest = max(c.newest, f.sentAt)
	sample := max(now-f.sentAt, 1)
	if c.rtt == 0 {
		c.rtt = sample
		c.rttSpread = sample / 2
		return
	}
	c.rttSpread += ((sample - c.rtt).Abs() - c.rttSpread) / 4
	c.rtt += (sample - c.rtt) / 8
}

func (c *congestion) timeout() time.Duration {
	t := firstTimeout
	if c.rtt > 0 {
		t = max(c.rtt+4*c.rttSpread, minTimeout)
	}
	return min(t<<min(c.backoff, 8), max(t, maxTimeout))
}

// overdue reports whether a timed flight is to be taken for lost: a later one
// has arrived and reordering cannot explain it, or its timeout has passed.
func (c *congestion) overdue(f *flight, now time.Duration) bool {
	age := now - f.sentAt
	return f.sentAt < c.newest && age > c.rtt+c.rtt/4 || age > c.timeout()
}

// lose takes an overdue flight out of the window. Losses among the flights that
// were already under way at the last cut count as one.
func (c *congestion) lose(f *flight, now time.Duration) {
	c.forget(f)
	if f.sentAt < c.cutAt {
		return
	}
	if f.sentAt >= c.newest {
		c.backoff++
	}
	c.window = max(c.window*0.7, minWindow)
	c.threshold, c.cutAt = c.window, now
}
