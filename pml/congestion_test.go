package pml

import (
	"testing"
	"time"
)

func fill(c *congestion, now time.Duration) (flights []*flight) {
	for c.open() {
		flights = append(flights, new(flight))
		c.launch(flights[len(flights)-1], now)
	}
	return flights
}

func TestTheWindowDoublesEachRoundUpToWhatAStatusCanTell(t *testing.T) {
	var c congestion
	c.init()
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

func TestLossesOfOneRoundCutTheWindowOnceAndBackOff(t *testing.T) {
	var c congestion
	c.init()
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
			c.lose(f, now)
		}
	}
	f := fill(&c, now)[0]
	f.resent = true
	c.arrived(f, now+time.Hour)
	if c.timeout() != firstTimeout {
		t.Errorf("after a resent frame has arrived, the timeout is %v", c.timeout())
	}
}

func TestAGapIsALossOnlyWhenReorderingCannotExplainIt(t *testing.T) {
	var c congestion
	var first, second flight
	c.init()
	c.launch(&first, 0)
	c.launch(&second, 1)
	c.arrived(&second, 1001)
	if c.overdue(&first, 1250) || !c.overdue(&first, 1251) {
		t.Errorf("got %+v", c)
	}
}
