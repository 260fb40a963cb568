package pml

import (
	"slices"
	"time"
	"unique"

	"github.com/railyard-mpi/railyard/btl"
)

// This file keeps track of the waits that happen outside the library: a loop of tests,
// and a select on Request.Done.

const (
	// maxPolls is the most things whose tests are followed at once.
	maxPolls = 1024
	// pollLapse is the longest pause between two tests of one loop.
	pollLapse = 10 * time.Second
	// pollGrace is how much later than usual a loop's next test may come.
	pollGrace = 500 * time.Millisecond
	// A loop's stack is first taken after pollSettling, so that a short wait does not pay
	// for it, and then once in each pollRefresh.
	pollSettling, pollRefresh = 10 * time.Millisecond, 250 * time.Millisecond
	// A loop that does nothing but test takes less than tightGap between two tests, and
	// gapPerRequest more for each request that it goes through.
	tightGap, gapPerRequest = 2 * time.Microsecond, 200 * time.Nanosecond
)

// A pollKey names what a test asks about: some requests, or a message.
type pollKey struct {
	first       btl.Token // the first of the requests that is pending
	count       int       // of the requests
	digest      btl.Token // the sum of those that are pending
	comm        *Comm     // nil unless it is a probe
	source, tag int
}

// A poll is a run of failed tests of one thing.
type poll struct {
	key         pollKey
	since, last time.Duration
	longestGap  time.Duration
	refreshAt   time.Duration
	stack       unique.Handle[shortStack] // zero until the run has settled
	ops         []btl.Token
}

// live reports whether the loop seems still to be going round.
func (p *poll) live(now time.Duration) bool { return now-p.last <= 2*p.longestGap+pollGrace }

// polls is the things that the program has lately tested in vain.
//
// Invariant: index gives the place in all of each entry, by its key.
type polls struct {
	all   []poll
	index map[pollKey]int
	// sweepAt is the earliest time at which room is made again.
	sweepAt time.Duration
	// Until partialUntil a loop may be testing things that have yet to settle, or that
	// have found no room.
	partialUntil time.Duration

	failed  uint64        // counts the tests
	endedAt time.Duration // when the last returned
	between time.Duration // the sum of the gaps between them that are not tight
}

// testFailed notes a test that is about to return false. The set is its requests.
func (e *Engine) testFailed(began time.Duration, key pollKey, set requestSet) {
	t, now := &e.waiters.polls, e.sched.Now()
	if gap := began - t.endedAt; gap > tightGap+time.Duration(key.count)*gapPerRequest {
		t.between += gap
	}
	t.failed++
	t.endedAt = now

	p := e.pollOf(key, now)
	if p == nil || p.since == now {
		t.partialUntil = now + pollGrace
		return
	}
	p.longestGap = max(p.longestGap, now-p.last)
	p.last = now
	if now >= p.refreshAt {
		var stack shortStack
		takeStack(stack[:])
		p.stack, p.ops, p.refreshAt = unique.Make(stack), set.appendPending(p.ops[:0], e), now+pollRefresh
	}
}

// pollOf returns the run that a failed test belongs to, or nil if there is no room for one.
func (e *Engine) pollOf(key pollKey, now time.Duration) *poll {
	t := &e.waiters.polls
	i, known := t.index[key]
	if known && now-t.all[i].last <= pollLapse {
		return &t.all[i]
	}
	if !known {
		if len(t.all) == maxPolls && now >= t.sweepAt {
			e.sweepPolls(now)
		}
		if len(t.all) == maxPolls {
			return nil
		}
		if t.index == nil {
			t.index = make(map[pollKey]int)
		}
		i = len(t.all)
		t.all = append(t.all, poll{})
		t.index[key] = i
	}
	t.all[i] = poll{key: key, since: now, last: now, refreshAt: now + pollSettling}
	return &t.all[i]
}

// sweepPolls forgets the runs that are over.
func (e *Engine) sweepPolls(now time.Duration) {
	t := &e.waiters.polls
	t.all = slices.DeleteFunc(t.all, func(p poll) bool {
		return now-p.last > pollLapse || p.key.comm == nil && e.pendingOp(p.key.first) == nil
	})
	clear(t.index)
	for i := range t.all {
		t.index[t.all[i].key] = i
	}
	if len(t.all) > maxPolls/2 {
		t.sweepAt = now + pollRefresh
	}
}

// end ends the run of tests for a message that has been found.
func (t *polls) end(key pollKey) {
	i, known := t.index[key]
	if !known {
		return
	}
	last := len(t.all) - 1
	t.all[i], t.index[t.all[last].key] = t.all[last], i
	t.all = slices.Delete(t.all, last, last+1)
	delete(t.index, key)
}

// A selection is a request whose Done channel the program has asked for.
type selection struct {
	op    btl.Token
	since time.Duration
	stack unique.Handle[shortStack]
}

// selections has one for each pending op with a Done channel, and some that are over.
type selections struct {
	all     []selection
	sweepAt int // the length at which those are dropped
}

func (e *Engine) selected(o *op) {
	s := &e.waiters.selections
	if len(s.all) >= s.sweepAt {
		e.sweepSelections()
	}
	var stack shortStack
	takeStack(stack[:])
	s.all = append(s.all, selection{o.token(), e.sched.Now(), unique.Make(stack)})
}

func (e *Engine) sweepSelections() {
	s := &e.waiters.selections
	s.all = slices.DeleteFunc(s.all, func(x selection) bool { return e.pendingOp(x.op) == nil })
	s.sweepAt = 2*len(s.all) + 64
	if cap(s.all) > 4*s.sweepAt {
		s.all = slices.Clone(s.all)
	}
}

// pendingOp returns the op that a token names, or nil if that is complete.
func (e *Engine) pendingOp(token btl.Token) *op {
	if o := e.ops.byToken(token); o != nil && o.state != stateFree && o.state != stateDone {
		return o
	}
	return nil
}
