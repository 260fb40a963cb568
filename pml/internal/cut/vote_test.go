package cut

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"
)

// deep is the size of a job whose tree has three levels. Rank 1 has the children from 33 to 64,
// and rank 2 has the rest.
const deep = 2*voteFan + 6

func TestCountsReachEveryRankOfADeepTree(t *testing.T) {
	j := newJob(t, deep)
	for _, r := range j.ranks {
		for _, distance := range []int{1, 37} {
			r.send((r.id+distance)%deep, "counted")
		}
	}
	j.succeeds(0)
	for _, r := range j.ranks {
		r.captures("counted", "counted")
	}
}

func TestNoRankEndsBeforeTheLastLeafHasDrained(t *testing.T) {
	j := newJob(t, deep)
	leaf := j.ranks[deep-1]
	leaf.reservations = 1
	j.at(time.Second, func() { leaf.reservations = 0 })
	j.succeeds(time.Second)
}

func TestAnObjectionReachesEveryRankAndTheNextAttemptIsUndisturbed(t *testing.T) {
	errBusy := errors.New("it is busy")
	for _, id := range []int{0, 1, deep - 1} {
		j := newJob(t, deep)
		j.firstTag = maxTag - 1 // so the tags wrap between the attempts
		j.ranks[id].objection = errBusy
		j.fails(0, errBusy, fmt.Sprintf("attempt 1: rank %d cannot take part: it is busy", id))
		j.ranks[id].objection = nil
		j.succeeds(0)
		for _, r := range j.ranks {
			if len(r.ballots) != 0 {
				t.Fatalf("rank %d is left with the ballots %v", r.id, r.ballots)
			}
		}
	}
}

func TestABallotOfALaterAttemptIsKept(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[1].Post(0, 2, []byte{ballotLate})
	j.succeeds(0)
	if len(j.ranks[0].ballots) != 1 {
		t.Errorf("the ballots are %v", j.ranks[0].ballots)
	}
}

func TestADeathFailsTheAttemptOnAllTheOthers(t *testing.T) {
	for _, id := range []int{0, 1, deep - 1} {
		j := newJob(t, deep)
		j.ranks[id].absent = true
		j.at(time.Second, func() { j.ranks[id].dead = true })
		j.fails(0, errDead, fmt.Sprintf("rank %d: the rank is dead", id))
	}
}

func TestAnEngineThatClosesFailsTheAttempt(t *testing.T) {
	j := newJob(t, 3)
	j.ranks[2].absent = true
	j.at(time.Second, func() { j.ranks[1].thawed = errClosing })
	j.fails(0, errClosing, "rank 1 cannot take part")
}

func TestWhenTimeRunsOutEveryRankIsToldWhatWasLate(t *testing.T) {
	for reason, story := range map[string]func(root *rank, j *job){
		"rank 0 waits for rank 2, rank 3:": func(_ *rank, j *job) {
			j.ranks[2].absent, j.ranks[3].absent = true, true
		},
		"rank 0 is held up by its send to rank 1":       func(root *rank, _ *job) { root.leaving = "send to rank 1" },
		"rank 0 has 0 of the 2 messages from rank 3":    func(_ *rank, j *job) { j.ranks[3].sent[0] = 2 },
		"rank 0 has yet to hear whether a send is with": func(root *rank, _ *job) { root.reservations = 1 },
	} {
		t.Run(reason, func(t *testing.T) {
			j := newJob(t, 4)
			story(j.ranks[0], j)
			j.fails(time.Second, context.DeadlineExceeded, reason)
			if j.now != time.Second {
				t.Errorf("the attempt lasted %v", j.now)
			}
		})
	}
}

func TestALateRankWithChildrenIsNotBlamedAlone(t *testing.T) {
	j := newJob(t, deep)
	j.ranks[2].absent = true
	j.take(time.Second)
	j.ranks[voteFan+1].hasFailed(context.DeadlineExceeded, "rank 0 waits for rank 2 (or one that reports to it)")
}

func TestARankWhoseParentNeverComesGivesUpAfterAGrace(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[0].absent = true
	j.fails(time.Second, context.DeadlineExceeded, "rank 1 waits for rank 0")
	if j.now != time.Second+lateGrace {
		t.Errorf("the attempt lasted %v", j.now)
	}
}

// An expiring context passes its deadline when it is told to.
type expiring struct {
	context.Context
	err error
}

func (c *expiring) Err() error { return c.err }

func TestARankThatIsOutOfTimeHasItsParentNameTheLateOne(t *testing.T) {
	j := newJob(t, 4)
	ctx := &expiring{Context: t.Context()}
	j.ranks[1].ctx = ctx
	j.ranks[2].absent = true
	// The root reads the word of rank 1 before the counts of rank 3, which is not late.
	j.ranks[0].deaf = true
	j.at(time.Second, func() { ctx.err = context.DeadlineExceeded })
	j.at(time.Second+tick, func() { j.ranks[0].deaf = false })
	j.fails(0, context.DeadlineExceeded, "rank 0 waits for rank 2:")
}

func TestARankThatIsCancelledFailsTheAttemptAtOnce(t *testing.T) {
	j := newJob(t, 3)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	j.ranks[1].ctx = ctx
	j.ranks[2].absent = true
	j.at(time.Second, cancel)
	j.fails(0, context.Canceled, "rank 1 cannot take part")

	j.ranks[2].absent = false
	j.fails(0, context.Canceled, "attempt 2: rank 1 cannot take part")
}

func TestARankThatHasSaidThatItHasDrainedCannotGiveUpAlone(t *testing.T) {
	j := newJob(t, 3)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	bound, slow := j.ranks[1], j.ranks[2]
	bound.ctx = ctx
	slow.reservations = 1
	j.at(tick, func() {
		bound.deaf = true // so the root's word that all have drained is long on its way
		slow.reservations = 0
	})
	j.at(time.Second, cancel)
	j.at(10*time.Second, func() { bound.deaf = false })
	j.take(0)
	for _, r := range j.ranks {
		if r.err != nil {
			t.Errorf("rank %d: %v", r.id, r.err)
		}
	}
}

func TestATimeoutTooLongForTheClockIsNone(t *testing.T) {
	j := newJob(t, 1)
	j.now = time.Hour
	r := j.ranks[0]
	r.reservations = 1
	j.at(time.Second, func() { r.reservations = 0 })
	j.take(math.MaxInt64)
	if r.err != nil {
		t.Error(r.err)
	}
}

func TestABallotThatMakesNoSenseFailsTheAttempt(t *testing.T) {
	counts := func(n count) []byte { return appendCounts([]byte{ballotCounts}, []count{n}) }
	for name, ballot := range map[string][]byte{
		"an empty one":              {},
		"an unknown kind":           {ballotFailed + 1},
		"a failure with no reason":  {ballotFailed},
		"part of a count":           counts(count{1, 0, 1})[:countSize],
		"a count from a non-member": counts(count{3, 0, 1}),
		"a count for a non-member":  counts(count{1, 3, 1}),
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3)
			j.ranks[1].absent = true
			j.ranks[1].Post(0, 1, ballot)
			j.fails(0, errBadBallot, "rank 1: its message about the cut makes no sense")
		})
	}
}

func FuzzBallot(f *testing.F) {
	f.Add(appendCounts([]byte{ballotCounts}, []count{{1, 2, 3}}))
	f.Add([]byte{ballotFailed, 1, 'x'})
	f.Fuzz(func(t *testing.T, ballot []byte) {
		var l link
		err := l.take(ballot, 3)
		if err == nil && !l.drained && !bytes.Equal(appendCounts([]byte{ballotCounts}, l.counts), ballot) {
			t.Fatalf("%x was read as %v", ballot, l.counts)
		}
	})
}
