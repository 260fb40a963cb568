// Package flap keeps a path that fails and heals over and over from filling the log.
package flap

import "time"

const (
	// freeLines is how many changes of a path are logged as they come. Later ones are summed
	// up, after a period that doubles from firstPeriod to lastPeriod while they go on.
	freeLines   = 4
	firstPeriod = 10 * time.Second
	lastPeriod  = 10 * time.Minute
	// delay is for how long Delay keeps changes out of the log.
	delay = 2 * time.Second
)

// A Limiter decides which changes of one path are logged. Each failure is either logged at
// once or counted in the next summary, and the log always comes to show the path's last state.
//
// The zero value is for a path that is up. In every method, down is why the path is down
// now, or nil if it is up.
type Limiter struct {
	lines      int   // logged one by one
	failures   int   // not logged yet
	cause      error // of the last of those
	loggedDown bool  // the state that the log last showed

	due    time.Duration // of the next summary
	period time.Duration // between summaries; zero during a Delay
}

// A Summary is what the log has not shown yet.
type Summary struct {
	// Failures counts the failures, and Cause is that of the last.
	Failures int
	Cause    error
	// WasDown is the state that the log last showed.
	WasDown bool
}

// Delay holds back the changes of the next moments. If the path is gone by then, they are
// never logged.
func (l *Limiter) Delay(now time.Duration) {
	l.lines = freeLines
	l.due = now + delay
}

// Changed records that the path has failed or healed, and reports whether to log that now.
func (l *Limiter) Changed(down error, now time.Duration) (log bool) {
	if now >= l.due && l.failures == 0 {
		*l = Limiter{loggedDown: l.loggedDown, due: now + firstPeriod, period: firstPeriod}
	}
	if l.lines < freeLines {
		l.lines++
		l.loggedDown = down != nil
		return true
	}
	if down != nil {
		l.failures++
		l.cause = down
	}
	return false
}

// Behind reports whether the log lacks something that a summary will tell.
func (l *Limiter) Behind(down error) bool {
	return l.lines >= freeLines && (l.failures > 0 || l.loggedDown != (down != nil))
}

// Due reports whether it is time for that summary.
func (l *Limiter) Due(now time.Duration) bool { return now >= l.due }

// OwesFailures reports whether there are failures to be summed up before the path is gone.
func (l *Limiter) OwesFailures() bool { return l.failures > 0 && l.period > 0 }

// Summarize returns what is to be logged, and starts the next period.
func (l *Limiter) Summarize(down error, now time.Duration) Summary {
	s := Summary{Failures: l.failures, Cause: l.cause, WasDown: l.loggedDown}
	if l.period == 0 {
		*l = Limiter{loggedDown: down != nil}
		return s
	}
	l.failures = 0
	l.loggedDown = down != nil
	l.period = min(2*l.period, lastPeriod)
	l.due = now + l.period
	return s
}
