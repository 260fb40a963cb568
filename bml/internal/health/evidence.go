// Package health keeps the facts by which one path is judged: what has arrived on it
// ([Evidence]), for how long it has not answered ([Silence]), and when it may next be
// probed or used ([Backoff]).
//
// Nothing here reads a clock. Times are the running time that the rail manager has
// counted, which leaves out any time in which this rank was stopped.
package health

import "time"

// Evidence is what arriving frames have shown of a path. It is gathered in periods that
// end at each Tick, so that recording a frame needs no clock.
//
// A path is heard when any frame arrives on it. It answers when the frame's sender had
// been hearing this rank on the same path, which proves both directions.
type Evidence struct {
	current, previous signs
	heardEarlier      bool          // in any period before the current one
	answeredAt        time.Duration // the end of the last period in which it answered
}

type signs uint8

const (
	heard signs = 1 << iota
	answered
)

// Record notes that a frame has arrived. echo says that its sender had been hearing this rank.
func (e *Evidence) Record(echo bool) {
	e.current |= heard
	if echo {
		e.current |= answered
	}
}

// Echo returns the echo for a frame that is sent now: whether the path has been heard in
// this period or the one before.
func (e *Evidence) Echo() bool { return e.current|e.previous != 0 }

// Tick ends the current period.
func (e *Evidence) Tick(now time.Duration) {
	e.previous = e.current
	e.current = 0
	if e.Heard() {
		e.heardEarlier = true
	}
	if e.Answered() {
		e.answeredAt = now
	}
}

// Discard drops the evidence of this period and the one before, because the path has failed since.
func (e *Evidence) Discard() {
	e.heardEarlier = e.EverHeard()
	e.current = 0
	e.previous = 0
}

// Heard reports whether the path was heard in the period that the last Tick ended.
func (e *Evidence) Heard() bool { return e.previous != 0 }

// Answered reports whether the path answered in the period that the last Tick ended.
func (e *Evidence) Answered() bool { return e.previous&answered != 0 }

// EverHeard reports whether any frame has ever arrived.
func (e *Evidence) EverHeard() bool { return e.heardEarlier || e.current != 0 }

// AnsweredSinceTick reports whether the path has answered in the current period.
func (e *Evidence) AnsweredSinceTick() bool { return e.current&answered != 0 }

// AnsweredWithin reports whether the path has answered in the current period, or at most span ago.
func (e *Evidence) AnsweredWithin(span, now time.Duration) bool {
	return e.AnsweredSinceTick() || e.heardEarlier && e.SinceAnswer(now) <= span
}

// SinceAnswer returns the time since the end of the last period in which the path answered.
// If it never has, that is all of the running time.
func (e *Evidence) SinceAnswer(now time.Duration) time.Duration { return now - e.answeredAt }
