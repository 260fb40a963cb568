package root

import "time"

const (
	// roundsPerPatience is how often the ranks are asked within the patience, unless that
	// would take a launcher more than pulsesPerPatience questions: by default 200 a second.
	roundsPerPatience, pulsesPerPatience = 12, 12000
	// maxDoublings bounds the growth of the patience.
	maxDoublings = 6
)

// A stall decides from the rounds of pulses when a job is to be reported as stuck.
//
// Invariant: between two reports the job has moved. Each report doubles the patience, so
// that a job which is often idle does not fill its log, and one that hangs in the end is
// still reported.
type stall struct {
	interval time.Duration // between rounds
	patience time.Duration
	still    time.Duration // for how long every round has been still
	reports  int
	reported bool // since the job last moved
}

func newStall(patience time.Duration, ranks int) stall {
	interval := patience / time.Duration(min(roundsPerPatience, max(pulsesPerPatience/ranks, 1)))
	return stall{interval: max(interval, time.Millisecond), patience: patience}
}

// moved notes a round in which a message moved or an operation completed.
func (s *stall) moved() { s.still, s.reported = 0, false }

// busy notes a round in which nothing moved, but some rank may have been working.
func (s *stall) busy() { s.still = 0 }

// stood notes a round in which all ranks only waited, and reports whether to say so now.
func (s *stall) stood() bool {
	s.still += s.interval
	// Half an interval makes up for the rounding of the interval.
	if s.reported || s.still+s.interval/2 < s.limit() {
		return false
	}
	s.reported = true
	s.reports++
	return true
}

// limit returns how long the job must stand still before the next report.
func (s *stall) limit() time.Duration { return s.patience << min(s.reports, maxDoublings) }
