package bml

import (
	"testing"
	"time"
)

const stripeChunk = 64 << 10

// stripe moves bulk data for a second over paths that each take so long for a
// chunk and have room for four, and returns how many chunks each has landed.
func stripe(r *Route, from time.Duration, takes [2]time.Duration) (landed [2]int) {
	var queues [2][]time.Duration // when each chunk lands
	for now := from; now < from+time.Second; now += 100 * time.Microsecond {
		for i, p := range r.paths {
			if q := queues[i]; len(q) > 0 && q[0] <= now {
				p.ChunkAcked(stripeChunk, now)
				queues[i], p.full = q[1:], false
				landed[i]++
			}
		}
		for p := r.BulkPath(stripeChunk, 1<<30, now); p != nil; p = r.BulkPath(stripeChunk, 1<<30, now) {
			i, start := 0, now
			if p != r.paths[0] {
				i = 1
			}
			if q := queues[i]; len(q) > 0 {
				start = q[len(q)-1]
			}
			p.ChunkSent(stripeChunk, now)
			queues[i] = append(queues[i], start+takes[i])
			p.full = len(queues[i]) == 4
		}
	}
	for i, p := range r.paths {
		p.ChunkAbandoned(len(queues[i]) * stripeChunk)
		p.full = false
	}
	return landed
}

func TestStripingFollowsTheSpeedThatEachRailShows(t *testing.T) {
	r := tell(t, network("a", 1), network("b", 1)).route()
	for round, takes := range [][2]time.Duration{{time.Millisecond, 10 * time.Millisecond}, {10 * time.Millisecond, time.Millisecond}} {
		end := time.Duration(round+1) * time.Second
		landed, fast, slow := stripe(r, end-time.Second, takes), r.paths[round], r.paths[1-round]
		if landed[round] < 990 || landed[1-round] < 95 {
			t.Errorf("chunks that take %v: %v have landed", takes, landed)
		}
		// The last chunk of a message waits for the fast rail, rather than take the slow one.
		fast.ChunkSent(stripeChunk, end)
		fast.full = true
		if r.BulkPath(stripeChunk, stripeChunk, end) != nil || r.BulkPath(stripeChunk, 1<<30, end) != slow {
			t.Errorf("chunks that take %v: the slow rail must help with a long backlog only", takes)
		}
		if round == 1 && r.BulkPath(stripeChunk, stripeChunk, end+2*remeasureAfter) != slow {
			t.Error("the slow rail never gets to prove itself")
		}
		fast.ChunkAbandoned(stripeChunk)
		fast.full = false
	}
}
