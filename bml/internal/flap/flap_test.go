package flap

import (
	"errors"
	"testing"
	"time"
)

var errDown = errors.New("down")

// flap fails and heals the path n times, and returns how many changes were to be logged.
func flap(l *Limiter, n int, now time.Duration) (lines int) {
	for range n {
		for _, down := range []error{errDown, nil} {
			log := l.Changed(down, now)
			if log {
				lines++
			}
		}
	}
	return lines
}

func TestEveryFailureIsLoggedOrSummedUpAtDoublingPeriods(t *testing.T) {
	var l Limiter
	lines := flap(&l, 2, 0)
	if lines != freeLines || l.Behind(nil) {
		t.Fatalf("%d lines were logged, and the log is behind: %v", lines, l.Behind(nil))
	}
	var now time.Duration
	for _, seconds := range []int{10, 20, 40, 80, 160, 320, 600, 600} {
		lines = flap(&l, 3, now)
		now += time.Duration(seconds) * time.Second
		if lines != 0 || !l.Behind(nil) || !l.OwesFailures() || l.Due(now-1) || !l.Due(now) {
			t.Fatalf("at %v, after %d lines: %+v", now, lines, l)
		}
		summary := l.Summarize(nil, now)
		if summary != (Summary{Failures: 3, Cause: errDown}) || l.Behind(nil) {
			t.Fatalf("at %v the summary is %+v", now, summary)
		}
	}
	lines = flap(&l, 3, now+lastPeriod)
	if lines != freeLines {
		t.Errorf("after a quiet period, %d lines were logged", lines)
	}
}

func TestTheLogComesToShowThatAPathHasHealed(t *testing.T) {
	var l Limiter
	flap(&l, 2, 0)
	l.Changed(errDown, 0)
	l.Summarize(errDown, firstPeriod)
	l.Changed(nil, firstPeriod)
	if !l.Behind(nil) || l.OwesFailures() {
		t.Fatalf("got %+v", l)
	}
	summary := l.Summarize(nil, 3*firstPeriod)
	if summary.Failures != 0 || !summary.WasDown || l.Behind(nil) {
		t.Errorf("the summary is %+v", summary)
	}
}

func TestADelayedFailureIsNotOwedAndLaterChangesAreLoggedAtOnce(t *testing.T) {
	var l Limiter
	l.Delay(0)
	log := l.Changed(errDown, 0)
	if log || l.OwesFailures() || !l.Behind(errDown) || l.Due(delay-1) || !l.Due(delay) {
		t.Fatalf("logged %v: %+v", log, l)
	}
	summary := l.Summarize(errDown, delay)
	log = l.Changed(nil, delay)
	if summary.Failures != 1 || !log {
		t.Errorf("the summary is %+v, and the next change is logged: %v", summary, log)
	}
}
