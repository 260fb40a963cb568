package stripe

import (
	"testing"
	"time"
)

const chunk = 64 << 10

// A path takes a fixed time for each chunk, and has room for four.
type path struct {
	load  Load
	full  bool
	takes time.Duration
	acks  []time.Duration // when each chunk in flight will be acknowledged
	acked int
}

func choose(paths []*path, backlog int, now time.Duration) *path {
	return Choose(paths, func(p *path) (*Load, bool) { return &p.load, p.full }, chunk, backlog, now)
}

// run sends chunks for a second, and then abandons those in flight.
func run(paths []*path, from time.Duration) {
	for now := from; now < from+time.Second; now += 100 * time.Microsecond {
		for _, p := range paths {
			if len(p.acks) > 0 && p.acks[0] <= now {
				p.load.Acked(chunk, now)
				p.acks = p.acks[1:]
				p.full = false
				p.acked++
			}
		}
		for p := choose(paths, 1<<30, now); p != nil; p = choose(paths, 1<<30, now) {
			start := now
			if len(p.acks) > 0 {
				start = p.acks[len(p.acks)-1]
			}
			p.load.Sent(chunk, now)
			p.acks = append(p.acks, start+p.takes)
			p.full = len(p.acks) == 4
		}
	}
	for _, p := range paths {
		p.load.Abandoned(len(p.acks)*chunk, from+time.Second)
		p.acks = nil
		p.full = false
	}
}

func TestStripingFollowsTheSpeedThatEachPathShows(t *testing.T) {
	paths := []*path{{load: NewLoad(1e9)}, {load: NewLoad(1e9)}}
	for round := range 2 {
		fast, slow := paths[round], paths[1-round]
		fast.takes, slow.takes = time.Millisecond, 10*time.Millisecond
		fast.acked, slow.acked = 0, 0
		end := time.Duration(round+1) * time.Second
		run(paths, end-time.Second)
		if fast.acked < 990 || slow.acked < 95 {
			t.Errorf("round %d: the fast path delivered %d chunks, and the slow one %d", round, fast.acked, slow.acked)
		}

		// The last chunk of a message waits for the fast path, rather than take the slow one.
		fast.load.Sent(chunk, end)
		fast.full = true
		if choose(paths, chunk, end) != nil || choose(paths, 1<<30, end) != slow {
			t.Errorf("round %d: the slow path must help with a long backlog only", round)
		}
		if round == 1 && choose(paths, chunk, end+2*remeasureAfter) != slow {
			t.Error("the slow path is never measured again")
		}
		fast.load.Abandoned(chunk, end)
		fast.full = false
	}
}

func TestAPathThatLosesItsChunksIsPassedOverButUsedIfItIsTheOnlyOne(t *testing.T) {
	lossy, slow := &path{load: NewLoad(1e9)}, &path{load: NewLoad(1e7)}
	for now := time.Duration(0); now < time.Hour; {
		lossy.load.Sent(chunk, now)
		slow.load.Sent(chunk, now)
		slow.load.Acked(chunk, now+10*time.Millisecond)
		now += 500 * time.Millisecond
		lossy.load.Abandoned(chunk, now)
		if choose([]*path{lossy, slow}, chunk, now) != slow {
			t.Fatalf("at %v the chunk goes to the path that has lost it", now)
		}
		if choose([]*path{lossy}, chunk, now) != lossy {
			t.Fatalf("at %v the only path is not used", now)
		}
	}
}

func TestCopiesAreStuckWhenNoneHasEndedInTheTimeThatTheirSizeAllows(t *testing.T) {
	const patience = 5 * time.Second
	l := NewLoad(1e9)
	expect := func(step, wantWaited time.Duration, wantStuck bool) {
		t.Helper()
		waited, stuck := l.WaitForCopies(step, patience)
		if waited != wantWaited || stuck != wantStuck {
			t.Errorf("waited %v, stuck %v", waited, stuck)
		}
	}
	l.CopyStarted(slowestCopy, 0)
	l.CopyStarted(slowestCopy, 0)
	expect(7*time.Second, 7*time.Second, false)

	l.CopyEnded(slowestCopy)
	expect(6*time.Second, 6*time.Second, false)
	expect(time.Second, 7*time.Second, true)
	expect(time.Second, time.Second, false)

	l.CopyEnded(slowestCopy)
	if l.Copying() || l.Busy() {
		t.Errorf("the load is %+v", l)
	}
}
