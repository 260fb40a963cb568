package stream

import (
	"testing"
	"time"
)

// A trialRun drives a spread with waits of 10 ms.
type trialRun struct {
	spread
	now       time.Time
	delivered int
}

// waitFor lets bulk frames wait at one speed while there is one connection, and at another while
// there are several. It returns for how long there were several.
func (r *trialRun) waitFor(d time.Duration, narrow, wide int) (spentWide time.Duration) {
	const step = 10 * time.Millisecond
	for range d / step {
		r.wait(r.now, r.delivered)
		r.now, r.usedAt = r.now.Add(step), r.now
		if r.wide {
			r.delivered += wide
			spentWide += step
		} else {
			r.delivered += narrow
		}
		r.room(r.now, r.delivered)
	}
	return spentWide
}

func TestSidesAreKeptOnlyWhileTheyMakeAPathFaster(t *testing.T) {
	const run, trial = 2*retryAfter - time.Second, poorTrials * trialTime
	for wide, want := range map[int]time.Duration{400: run, 130: 2 * trial, 0: 2 * trial} {
		r := trialRun{now: time.Unix(1, 0)}
		if got := r.waitFor(run, 100, wide); got > want || got < want/100*99 {
			t.Errorf("at %d%% of the speed they were used for %v; want %v", wide, got, want)
		}
	}
}

func TestSidesThatOnlySeemedFasterAreSoonGivenUp(t *testing.T) {
	r := trialRun{now: time.Unix(1, 0)}
	r.waitFor(trialTime, 30, 100) // as while the link is busy the other way
	if got := r.waitFor(retryAfter, 100, 100); got > 2*firstTerm {
		t.Errorf("they were used for %v", got)
	}
}

func TestIdleSidesAreClosedAndMayBeOpenedAgainAtOnce(t *testing.T) {
	r := trialRun{now: time.Unix(1, 0)}
	r.waitFor(time.Second, 100, 400)
	for _, idle := range []time.Duration{sidesIdle / 2, sidesIdle + time.Second} {
		r.age(r.now.Add(idle))
		if r.wide != (idle < sidesIdle) {
			t.Fatalf("after %v, wide is %v", idle, r.wide)
		}
	}
	if r.waitFor(trialTime, 100, 400) == 0 {
		t.Error("they were not opened again")
	}
}
