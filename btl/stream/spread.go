package stream

import "time"

const (
	// A path tries side connections once its bulk frames have waited for tryAfter in all.
	tryAfter = 20 * time.Millisecond
	// They are given up if, for poorTrials waits of trialTime in a row, they are not leastGain times
	// as fast as one connection was.
	trialTime, poorTrials, leastGain = 250 * time.Millisecond, 2, 1.25
	// retryAfter is the least time from one try to the next.
	retryAfter = 30 * time.Second
	// sidesIdle is how long they stay open unused.
	sidesIdle = 10 * time.Second
)

// A spread decides whether a path's bulk frames are to take several connections. That helps where a
// network limits each flow, or where a socket's buffer is too small for a far link. Where the link
// or the peer is the limit, it would only take more of the buffers on the way.
//
// A speed is measured only while bulk frames wait, since only then is it the path's own.
type spread struct {
	wide bool // they are

	waitingSince time.Time // zero unless bulk frames wait
	deliveredBy  int       // what had been delivered by then
	waited       time.Duration
	delivered    int // in that time

	narrowSpeed float64 // in bytes a second
	poor        int
	retryAt     time.Time
	usedAt      time.Time
}

// wait says that a bulk frame has found no room, when so many bytes have ever been delivered.
func (s *spread) wait(now time.Time, delivered int) { s.waitingSince, s.deliveredBy = now, delivered }

func (s *spread) waiting() bool { return !s.waitingSince.IsZero() }

// room ends the wait. It may change wide.
func (s *spread) room(now time.Time, delivered int) {
	s.waited += now.Sub(s.waitingSince)
	s.delivered += delivered - s.deliveredBy
	s.waitingSince = time.Time{}
	if s.waited < tryAfter || s.wide && s.waited < trialTime {
		return
	}
	speed := float64(s.delivered) / s.waited.Seconds()
	s.waited, s.delivered = 0, 0
	switch {
	case !s.wide && !now.Before(s.retryAt):
		*s = spread{wide: true, narrowSpeed: speed, retryAt: now.Add(retryAfter), usedAt: now}
	case !s.wide:
	case speed >= leastGain*s.narrowSpeed:
		s.poor = 0
	default:
		s.poor++
		s.wide = s.poor < poorTrials
	}
}

// age gives up side connections that are idle. Those that were of use may be tried again at once.
func (s *spread) age(now time.Time) {
	if s.wide && !s.waiting() && now.Sub(s.usedAt) > sidesIdle {
		*s = spread{}
	}
}
