package health

import (
	"slices"
	"testing"
	"time"
)

// A flapper is a path that heals as soon as it may.
type flapper struct {
	Backoff
	now time.Duration
}

// fail requires that a failure now holds the path down, unprobed, for just so long.
func (f *flapper) fail(t *testing.T, want time.Duration) {
	t.Helper()
	f.Failed(f.now)
	f.now += want
	probedEarly := f.TryRedial(f.now - 1)
	if probedEarly || !f.Held(f.now-1) || f.Held(f.now) {
		t.Fatalf("it is held for %v, want %v; probed early: %v", f.heldUntil-f.now+want, want, probedEarly)
	}
	f.Healed(f.now)
}

func TestTheHoldDownDoublesToItsLimitAndIsForgottenOnceThePathIsSteady(t *testing.T) {
	var f flapper
	for doublings := range 100 {
		f.fail(t, MinHoldDown<<min(doublings, 5))
	}
	f.now += SteadyAfter
	f.fail(t, maxHoldDown)
	f.now += SteadyAfter + 1
	f.fail(t, MinHoldDown)
}

func TestAPenaltyServesForOneFailureAndWastedTimeIsNotSteady(t *testing.T) {
	var f flapper
	for _, want := range []time.Duration{4 * time.Minute, 8 * time.Minute, maxPenalty} {
		f.now += 30 * time.Second
		f.Penalize(30 * time.Second)
		f.fail(t, want)
	}
	f.fail(t, 8*MinHoldDown)
}

func TestAReleaseShortensAHoldDownAndNeverLengthensIt(t *testing.T) {
	var b Backoff
	b.Failed(0)
	b.ReleaseBy(time.Hour)
	if b.Held(MinHoldDown) {
		t.Error("the hold-down has grown")
	}
	b.ReleaseBy(tick)
	probed := b.TryProbe(tick, tick)
	if b.Held(tick) || !probed {
		t.Errorf("held %v, probed %v", b.Held(tick), probed)
	}
}

func TestRedialsGrowRarerUntilTheyAreRestarted(t *testing.T) {
	var b Backoff
	for _, from := range []time.Duration{0, 2 * time.Second} {
		var got []int64
		for now := from; now < from+2*time.Second; now += tick {
			redialled := b.TryRedial(now)
			if redialled {
				got = append(got, (now - from).Milliseconds())
			}
		}
		if want := []int64{0, 25, 75, 175, 375, 775, 1275, 1775}; !slices.Equal(got, want) {
			t.Errorf("redials at %v ms, want %v", got, want)
		}
		b.RestartRedials()
	}
}
