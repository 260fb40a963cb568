package reliable

import (
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// The congestion window counts frames. Its greatest value is what one
	// status can acknowledge out of order.
	minWindow, firstWindow, maxWindow = 4, 16, wire.StatusBits

	minTimeout, firstTimeout, maxTimeout = 2 * time.Millisecond, 20 * time.Millisecond, 500 * time.Millisecond
)

// congestion paces the frames for one peer on best-effort rails, and judges
// which of them are lost. Frames on other rails never meet it.
//
// Invariant: inFlight counts the frames of the flights that are timed.
type congestion struct {
	inFlight          int
	window, threshold float64
	rtt, rttSpread    time.Duration // smoothed; 0 until measured
	backoff           int           // timeouts since anything arrived
	newest            time.Duration // when the latest flight to arrive was sent
	shrunkAt          time.Duration // when the window last shrank
}

func newCongestion() congestion {
	return congestion{window: firstWindow, threshold: maxWindow, shrunkAt: -1}
}

func (c *congestion) open() bool { return float64(c.inFlight) < c.window }

func (c *congestion) launch(f *Flight, frames int, now time.Duration) {
	f.timed, f.sentAt = int32(frames), now
	c.inFlight += frames
}

// forget takes a flight out of the window, and concludes nothing from it.
func (c *congestion) forget(f *Flight) {
	c.inFlight -= int(f.timed)
	f.timed = 0
}

func (c *congestion) arrived(f *Flight, now time.Duration) {
	c.forget(f)
	c.backoff = 0
	if c.window < c.threshold {
		c.window++
	} else {
		c.window = min(c.window+1/c.window, maxWindow)
	}
	if f.again {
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
func (c *congestion) overdue(f *Flight, now time.Duration) bool {
	age := now - f.sentAt
	return f.sentAt < c.newest && age > c.rtt+c.rtt/4 || age > c.timeout()
}

// shrink hears that a flight is overdue. Losses among the flights that were already under
// way when the window last shrank count as one.
func (c *congestion) shrink(f *Flight, now time.Duration) {
	if f.sentAt < c.shrunkAt {
		return
	}
	if f.sentAt >= c.newest {
		c.backoff++
	}
	c.window = max(c.window*0.7, minWindow)
	c.threshold, c.shrunkAt = c.window, now
}
