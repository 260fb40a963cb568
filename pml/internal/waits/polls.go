package waits

import (
	"slices"
	"time"
	"unique"

	"github.com/railyard-mpi/railyard/btl"
)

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
	// maxRepeats is how many probes in a row of such a loop are only counted. To time and follow
	// one takes longer than the probe does.
	maxRepeats = 63
)

// A Probe is the message that an Iprobe asks for. No communicator has the id 0.
type Probe struct {
	Comm        uint64
	Source, Tag int
}

// A Question is what a test asks about: some requests, or else a message.
type Question struct {
	// First is the first of the requests that is pending, and Sum adds up all that are.
	First, Sum btl.Token
	Requests   int
	Probe
}

// A poll is a run of failed tests of one thing.
type poll struct {
	question    Question
	since, last time.Duration
	longestGap  time.Duration
	refreshAt   time.Duration
	stack       unique.Handle[Stack] // zero until the run has settled
	ops         []btl.Token
}

// live reports whether the loop seems still to be going round.
func (p *poll) live(now time.Duration) bool { return now-p.last <= 2*p.longestGap+pollGrace }

// polls is the things that the program has lately tested in vain.
//
// Invariant: index gives the place in all of each entry, by its question.
type polls struct {
	all   []poll
	index map[Question]int
	// sweepAt is the earliest time at which room is made again.
	sweepAt time.Duration
	// Until partialUntil a loop may be testing things that have yet to settle, or that
	// have found no room.
	partialUntil time.Duration

	failed  uint64        // counts the tests
	endedAt time.Duration // when the last returned
	between time.Duration // the sum of the gaps between them that are not tight

	// repeated is what the last test asked for, if that was a probe in a tight loop, and repeats
	// counts the times that it has been asked for since.
	repeated Probe
	repeats  int
}

// Polling reports whether any loop of tests is being followed.
func (l *Log) Polling() bool { return len(l.polls.all) > 0 }

// FailedTests counts the tests that have failed, and the time that has passed between them,
// other than in loops that only test.
func (l *Log) FailedTests() (count uint64, between time.Duration) {
	return l.polls.failed, l.polls.between
}

// Repeats reports whether a probe only goes on with a tight loop. If it then fails, Repeated
// takes the place of TestFailed.
func (l *Log) Repeats(p Probe) bool { return l.polls.repeats < maxRepeats && l.polls.repeated == p }

// Repeated counts such a probe.
func (l *Log) Repeated() {
	l.polls.repeats++
	l.polls.failed++
}

// TestFailed notes a test that began at one time, and is now about to return false. Now and
// then it calls appendOps, for the operations that the test is about.
func (l *Log) TestFailed(began, now time.Duration, q Question, appendOps func([]btl.Token) []btl.Token) {
	t := &l.polls
	tight := time.Duration(t.repeats+1)*tightGap + time.Duration(q.Requests)*gapPerRequest
	t.repeated, t.repeats = q.Probe, 0
	if gap := began - t.endedAt; gap > tight {
		t.between += gap
		t.repeated = Probe{}
	}
	t.failed++
	t.endedAt = now

	p := l.pollOf(q, now)
	if p == nil || p.since == now {
		t.partialUntil = now + pollGrace
		return
	}
	p.longestGap = max(p.longestGap, now-p.last)
	p.last = now
	if now >= p.refreshAt {
		var stack Stack
		takeStack(stack[:])
		p.stack = unique.Make(stack)
		p.ops = appendOps(p.ops[:0])
		p.refreshAt = now + pollRefresh
	}
}

// pollOf returns the run that a failed test belongs to, or nil if there is no room for one.
func (l *Log) pollOf(q Question, now time.Duration) *poll {
	t := &l.polls
	i, known := t.index[q]
	if known && now-t.all[i].last <= pollLapse {
		return &t.all[i]
	}
	if !known {
		if len(t.all) == maxPolls && now >= t.sweepAt {
			l.sweepPolls(now)
		}
		if len(t.all) == maxPolls {
			return nil
		}
		if t.index == nil {
			t.index = make(map[Question]int)
		}
		i = len(t.all)
		t.all = append(t.all, poll{})
		t.index[q] = i
	}
	t.all[i] = poll{question: q, since: now, last: now, refreshAt: now + pollSettling}
	return &t.all[i]
}

// sweepPolls forgets the runs that are over.
func (l *Log) sweepPolls(now time.Duration) {
	t := &l.polls
	t.all = slices.DeleteFunc(t.all, func(p poll) bool {
		return now-p.last > pollLapse || p.question.Comm == 0 && !l.pending(p.question.First)
	})
	clear(t.index)
	for i := range t.all {
		t.index[t.all[i].question] = i
	}
	if len(t.all) > maxPolls/2 {
		t.sweepAt = now + pollRefresh
	}
}

// Found ends the run of tests for a message that has been found.
func (l *Log) Found(p Probe) {
	t, q := &l.polls, Question{Probe: p}
	i, known := t.index[q]
	if !known {
		return
	}
	last := len(t.all) - 1
	t.all[i] = t.all[last]
	t.index[t.all[i].question] = i
	t.all = slices.Delete(t.all, last, last+1)
	delete(t.index, q)
}
