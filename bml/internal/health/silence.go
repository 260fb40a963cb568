package health

import "time"

const (
	// MinProbeInterval is the time between the first probes of a silent path.
	MinProbeInterval = 50 * time.Millisecond
	// MaxProbeInterval is the longest that the time between probes grows to.
	MaxProbeInterval = 500 * time.Millisecond
	// OutvoteAfter is how long another path must have been answering for a silent one to
	// fail. A peer that wakes from a pause answers on both well within it.
	OutvoteAfter = 100 * time.Millisecond
	// staleAfter is how long a path that is down may stay silent before its connection is reset.
	staleAfter = 4 * time.Second
)

// Silence measures for how long a path has not answered. Silence alone does not fail a
// path, since it may be the peer that has paused. The path fails when it is outvoted,
// which is when another path to the same peer answers while its own probes go unanswered.
//
// The zero value is a path that is not silent.
type Silence struct {
	length     time.Duration
	probing    bool          // the silence has outlasted its grace
	unanswered time.Duration // since probing began
	outvoted   time.Duration // for how long another path has been answering, without a break
}

// Extend adds step to the silence of a path that is up. It reports whether the path is to
// be probed, which it is from the time that the silence has lasted for grace.
func (s *Silence) Extend(step, grace time.Duration) (probe bool) {
	s.length += step
	if s.probing {
		s.unanswered += step
	} else {
		s.probing = s.length >= grace
	}
	return s.probing
}

// Unanswered returns the time since the first probe of this silence.
func (s *Silence) Unanswered() time.Duration { return s.unanswered }

// ProbeInterval returns the time to leave between probes. It grows with the silence.
func (s *Silence) ProbeInterval() time.Duration {
	return min(max(MinProbeInterval, s.unanswered/8), MaxProbeInterval)
}

// IsOutvotedBy reports whether another path, which last answered the given time ago, counts
// against this one. Its answer must be recent, and later than this path's first probe.
func (s *Silence) IsOutvotedBy(sinceAnswer time.Duration) bool {
	return sinceAnswer < s.unanswered && sinceAnswer <= 2*s.ProbeInterval()+OutvoteAfter
}

// Vote records whether the path was outvoted during step. It reports whether the path has
// now been outvoted for long enough to fail.
func (s *Silence) Vote(step time.Duration, outvoted bool) (failed bool) {
	if !outvoted {
		s.outvoted = 0
		return false
	}
	s.outvoted += step
	return s.outvoted >= OutvoteAfter
}

// ExtendWhileDown adds step to the silence of a path that is down. It reports whether
// the connection that the probes have opened is stale, and should be reset.
func (s *Silence) ExtendWhileDown(step time.Duration) (stale bool) {
	s.length += step
	return s.length >= staleAfter
}

// Restart counts the silence and the votes from zero. Probes that are unanswered stay so.
func (s *Silence) Restart() {
	s.length = 0
	s.outvoted = 0
}

// StopProbing forgets the probes that are unanswered.
func (s *Silence) StopProbing() {
	s.probing = false
	s.unanswered = 0
}

// End ends the silence, because the path has answered or nothing depends on it.
func (s *Silence) End() { *s = Silence{} }
