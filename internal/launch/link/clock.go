package link

import "time"

const (
	// firstSamples are taken one after the other when a link begins. Later there is one for each beat.
	firstSamples = 8
	// Two clocks are taken to drift apart by at most one part in driftParts.
	driftParts = 20_000
)

// A skew estimates by how much the other end's monotonic clock is ahead, as NTP does.
//
// Invariant: it holds the sample with the least error, which is half its round trip plus the drift since.
type skew struct {
	ahead   time.Duration
	doubt   time.Duration // half the round trip
	taken   time.Duration
	samples int
}

// sample takes in a ping that left at sent, was answered at theirs, and came back at now.
func (s *skew) sample(sent, theirs, now time.Duration) {
	doubt := (now - sent) / 2
	if s.samples == 0 || doubt <= s.doubt+(now-s.taken)/driftParts {
		s.ahead, s.doubt, s.taken = theirs-(sent+doubt), doubt, now
	}
	s.samples++
}
