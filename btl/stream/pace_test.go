package stream

import "testing"

// sweeps counts those among the next polls, before each of which the links are used.
func sweeps(t *testing.T, p *pace, polls int, used ...*link) (n int) {
	gap := 0
	for range polls {
		for _, l := range used {
			p.touch(l)
		}
		gap++
		if p.tick() {
			n, gap = n+1, 0
		}
		if gap >= 64 {
			t.Fatal("64 polls went by without a sweep")
		}
	}
	return n
}

func TestSystemCallsFollowTheTraffic(t *testing.T) {
	var p pace
	a, b, c := &link{direct: true}, &link{direct: true}, &link{direct: true}
	const polls = 4 * warmPolls
	if n := sweeps(t, &p, polls, a, b); n != polls/hotSweep || p.hot != [2]*link{a, b} {
		t.Errorf("two busy links: %d sweeps in %d polls, or they are not hot", n, polls)
	}
	if n := sweeps(t, &p, polls, a, b, c); n != polls {
		t.Errorf("three busy links: %d sweeps in %d polls", n, polls)
	}
	sweeps(t, &p, warmPolls+hotSweep)
	if n := sweeps(t, &p, polls); n != polls/coldSweep || p.hot != [2]*link{} {
		t.Errorf("idle links: %d sweeps in %d polls, or they are still hot", n, polls)
	}
	p.sweepNext()
	if !p.tick() {
		t.Error("the poll after Arm does not sweep")
	}
}
