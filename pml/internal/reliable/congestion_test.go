package reliable

import (
	"testing"
	"time"
)

func fill(c *congestion, now time.Duration) (flights []*Flight) {
	for c.open() {
		flights = append(flights, new(Flight))
		c.launch(flights[len(flights)-1], 1, now)
	}
	return flights
}

func TestTheCongestionWindowDoublesEachRoundUpToWhatAStatusCanTell(t *testing.T) {
	c := newCongestion()
	for round, want := range []int{16, 32, 64, 128, 256, 256} {
		now := time.Duration(round) * time.Millisecond
		flights := fill(&c, now)
		for _, f := range flights {
			c.arrived(f, now+time.Millisecond)
		}
		if len(flights) != want || c.inFlight != 0 || c.rtt != time.Millisecond {
			t.Fatalf("round %d took %d frames, and left %+v", round, len(flights), c)
		}
	}
}

func TestLossesOfOneRoundShrinkTheWindowOnceAndBackOff(t *testing.T) {
	c := newCongestion()
	var now time.Duration
	for round, want := range []struct {
		frames, ms int
	}{{16, 20}, {12, 40}, {8, 80}, {6, 160}, {4, 320}, {4, 500}, {4, 500}} {
		flights := fill(&c, now)
		now += time.Duration(want.ms) * time.Millisecond
		if len(flights) != want.frames || c.overdue(flights[0], now) || !c.overdue(flights[0], now+1) {
			t.Fatalf("round %d took %d frames, with the timeout %v", round, len(flights), c.timeout())
		}
		now++
		for _, f := range flights {
			c.shrink(f, now)
			c.forget(f)
		}
	}
	f := fill(&c, now)[0]
	f.again = true
	c.arrived(f, now+time.Hour)
	if c.timeout() != firstTimeout {
		t.Errorf("after a retransmitted frame has arrived, the timeout is %v", c.timeout())
	}
}

func TestAGapIsALossOnlyWhenReorderingCannotExplainIt(t *testing.T) {
	var first, second Flight
	c := newCongestion()
	c.launch(&first, 1, 0)
	c.launch(&second, 1, 1)
	c.arrived(&second, 1001)
	if c.overdue(&first, 1250) || !c.overdue(&first, 1251) {
		t.Errorf("got %+v", c)
	}
}
