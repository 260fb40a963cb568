package coro

import "time"

// A timer either wakes a sleeper or makes a call.
type timer struct {
	at    time.Duration
	order int
	call  func()

	sleeper *task
	nap     int // the sleep that it ends; after any other it is stale
}

func (t *timer) before(u *timer) bool { return t.at < u.at || t.at == u.at && t.order < u.order }

// timers is a binary heap. Timers for the same moment fire in the order set.
// It is spelled out because container/heap would allocate for every timer.
type timers struct {
	heap  []timer
	added int
}

func (ts *timers) add(t timer) {
	ts.added++
	t.order = ts.added
	ts.heap = append(ts.heap, t)
	h := ts.heap
	for i := len(h) - 1; i > 0 && h[i].before(&h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

// next returns the time of the first timer that is not stale, which pop then
// removes.
func (ts *timers) next() (time.Duration, bool) {
	for len(ts.heap) > 0 {
		if t := &ts.heap[0]; t.sleeper == nil || t.sleeper.naps == t.nap {
			return t.at, true
		}
		ts.pop()
	}
	return 0, false
}

func (ts *timers) pop() timer {
	first, last := ts.heap[0], len(ts.heap)-1
	ts.heap[0], ts.heap[last] = ts.heap[last], timer{}
	ts.heap = ts.heap[:last]
	h := ts.heap
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return first
}
