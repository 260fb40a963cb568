package stream

import "time"

const (
	// A path tries side connections once its bulk frames have waited for so many samples of
	// sampleTime each. The fastest of those is taken for the speed of one connection.
	samples, sampleTime = 3, 15 * time.Millisecond
	// They are given up if, for poorTrials waits of trialTime in a row, they are not leastGain times
	// as fast as that. The next try then comes after retryAfter.
	trialTime, poorTrials, leastGain = 250 * time.Millisecond, 2, 1.5
	retryAfter                       = 30 * time.Second
	// One connection may have been slow for a reason that has passed. So it is measured again after
	// firstTerm of waiting, and then after four times as long each time, up to longestTerm.
	firstTerm, longestTerm = time.Second, time.Minute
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

	narrowSpeed   float64 // in bytes a second
	sampled, poor int
	term, served  time.Duration
	retryAt       time.Time
	usedAt        time.Time
}

// wait says that a bulk frame has found no room, when so many bytes have ever been delivered.
func (s *spread) wait(now time.Time, delivered int) { s.waitingSince, s.deliveredBy = now, delivered }

func (s *spread) waiting() bool { return !s.waitingSince.IsZero() }

// room ends the wait. It may change wide.
func (s *spread) room(now time.Time, delivered int) {
	s.waited += now.Sub(s.waitingSince)
	s.delivered += delivered - s.deliveredBy
	s.waitingSince = time.Time{}
	if s.waited < sampleTime || s.wide && s.waited < trialTime {
		return
	}
	speed := float64(s.delivered) / s.waited.Seconds()
	if s.wide {
		s.judge(now, speed)
	} else {
		s.sample(now, speed)
	}
	s.waited, s.delivered = 0, 0
}

func (s *spread) sample(now time.Time, speed float64) {
	if now.Before(s.retryAt) {
		return
	}
	s.narrowSpeed = max(s.narrowSpeed, speed)
	s.sampled++
	if s.sampled == samples {
		s.wide, s.usedAt = true, now
		s.term = min(max(4*s.term, firstTerm), longestTerm)
	}
}

func (s *spread) judge(now time.Time, speed float64) {
	s.served += s.waited
	s.poor++
	if speed >= leastGain*s.narrowSpeed {
		s.poor = 0
	}
	switch {
	case s.poor == poorTrials:
		*s = spread{retryAt: now.Add(retryAfter)}
	case s.served >= s.term:
		*s = spread{term: s.term}
	}
}

// age gives up side connections that are idle. Those that were of use may be tried again at once.
func (s *spread) age(now time.Time) {
	if s.wide && !s.waiting() && now.Sub(s.usedAt) > sidesIdle {
		*s = spread{}
	}
}
