package replay

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAReplacementGetsItsMessagesAgainAndNobodyGetsItsOwnTwice(t *testing.T) {
	j := newJob(t, 2)
	survivor := j.ranks[0]
	survivor.send(1, "question").is(nil)
	j.ranks[1].recv(0).has("question")
	j.ranks[1].send(0, "first answer")
	j.ranks[1].send(0, "second answer")

	r := j.replace(1)
	r.recv(0).has("question")
	r.send(0, "first answer").is(nil)
	r.isCaughtUp(false)
	r.send(0, "second answer").is(nil)
	r.isCaughtUp(true)
	r.send(0, "news").is(nil)
	survivor.hasQueued("first answer", "second answer", "news")
}

func TestOperationsWithADeadRankWaitForItsReplacement(t *testing.T) {
	j := newJob(t, 2)
	survivor := j.ranks[0]
	survivor.announces = true
	before, receive := survivor.send(1, "before"), survivor.recv(1)
	j.kill(1)
	during := survivor.send(1, "during")
	before.waits()
	during.waits()
	if rank, ok := survivor.Unsent(); !survivor.IsDown(1) || survivor.Deaths() != 1 || !ok || rank != 1 {
		t.Errorf("down is %t after %d deaths, and unsent is %d, %t", survivor.IsDown(1), survivor.Deaths(), rank, ok)
	}

	r := j.start(1)
	r.join()
	r.recv(0).has("before")
	r.recv(0).has("during")
	r.send(0, "back")
	before.is(nil)
	during.is(nil)
	receive.has("back")
	if _, ok := survivor.Unsent(); survivor.IsDown(1) || survivor.Deaths() != 1 || ok {
		t.Errorf("down is %t after %d deaths, and unsent is %t", survivor.IsDown(1), survivor.Deaths(), ok)
	}
}

func TestNoMessageGoesToAReplacementBeforeItHasWelcomedTheSender(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[0].send(1, "old")
	j.kill(1)
	r := j.start(1)
	j.delays = func(p packet) bool { return p.from == r }
	j.ranks[0].send(1, "new")
	r.hasQueued()
	j.delays = nil
	r.join()
	r.hasQueued("old", "new")
}

func TestAReplacementIsFedWhatASurvivorHadSkippedAsDelivered(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[1].send(0, "hello")
	j.replace(1).send(0, "hello")
	r := j.replace(0)
	r.hasQueued("hello")
	r.isCaughtUp(true)
}

func TestAReplacementThatDivergesEndsTheJob(t *testing.T) {
	for name, m := range map[string]Message{
		"other bytes":   {Payload: []byte("tails")},
		"another tag":   {Payload: []byte("heads"), Tag: 1},
		"another type":  {Payload: []byte("heads"), Signature: 1},
		"a shorter one": {Payload: []byte("head")},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 2)
			j.ranks[1].send(0, "heads")
			r := j.replace(1)
			r.sendOn(r.world, m)
			r.hasGivenUp("the checksum differs from that of its first incarnation, at or before message 1 to rank 0")
			r.send(0, "more")
			j.ranks[0].hasQueued("heads")
		})
	}
}

func TestALongLaneIsVerifiedByItsMarks(t *testing.T) {
	const count = 3*maxMarks + 1 // so there is a mark after every fourth message
	for wrong, want := range map[int]string{0: "", 5: "before message 8 ", count: "before message 769 "} {
		j := newJob(t, 2)
		for range count {
			j.ranks[1].send(0, "right")
		}
		r := j.replace(1)
		for n := 1; n <= count; n++ {
			r.send(0, map[bool]string{true: "wrong", false: "right"}[n == wrong])
		}
		if wrong == 0 {
			r.isCaughtUp(true)
		} else {
			r.hasGivenUp(want)
		}
	}
}

func TestARankCannotBeReplacedIfItsHolderDiedWithIt(t *testing.T) {
	j := newJob(t, 3)
	j.ranks[0].send(2, "hello")
	j.kill(0)
	j.kill(1)
	r := j.start(0)
	r.Died(1, nil, func() { r.part(1, ErrAwaitsReplacement) })
	j.start(1)
	if err := r.Join(t.Context()); !errors.Is(err, contract.ErrImpossible) {
		t.Errorf("Join returned %v", err)
	}
	r.hasGivenUp("the record of what rank 0 did was lost")
}

func TestADeathEndsTheJobIfItCannotBeReplayed(t *testing.T) {
	for why, story := range map[string]func(*job, *rank){
		"it uses windows": func(j *job, r *rank) {
			r.Forbid(errors.New("it uses windows"), true)
			j.goesOn()
			j.kill(1)
		},
		"it has revoked meanwhile": func(j *job, r *rank) {
			j.kill(1)
			r.Forbid(errors.New("it has revoked meanwhile"), false)
		},
		"rank 1: it lied": func(_ *job, r *rank) { r.Died(1, errors.New("it lied"), func() {}) },
		"rank 1 died while the job was saving": func(j *job, r *rank) {
			r.enterStep(contract.Saving)
			j.kill(1)
		},
		"the replacement of rank 1: no route": func(j *job, r *rank) {
			j.kill(1)
			r.Replaced(1, errors.New("no route"))
		},
		"rank 1 has come back after it had left": func(_ *job, r *rank) { r.Replaced(1, nil) },
		"no replacement for rank 1 has come in 1m0s": func(j *job, _ *rank) {
			j.pass(time.Hour)
			j.kill(1)
			j.pass(patience)
			j.goesOn()
			j.pass(time.Second)
		},
	} {
		t.Run(why, func(t *testing.T) {
			j := newJob(t, 2)
			story(j, j.ranks[0])
			j.ranks[0].hasGivenUp(why)
		})
	}
}

func TestAReplacementThatIsNotWelcomedDoesNotWaitForEver(t *testing.T) {
	unwelcome := func() (*job, *rank) {
		j := newJob(t, 3)
		j.kill(1)
		j.delays = func(p packet) bool { return p.from.id == 2 }
		return j, j.start(1)
	}
	_, r := unwelcome()
	ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if err := r.Join(ctx); !errors.Is(err, contract.ErrImpossible) || !strings.Contains(err.Error(), "1 ranks have not welcomed") {
		t.Errorf("at its deadline Join returned %v", err)
	}

	j, r := unwelcome()
	j.meanwhile = func() { j.pass(patience + time.Second) }
	if err := r.Join(t.Context()); !errors.Is(err, contract.ErrImpossible) {
		t.Errorf("out of patience Join returned %v", err)
	}
	r.hasGivenUp("rank 2 has not welcomed the replacement")

	j, r = unwelcome()
	j.meanwhile = func() { r.closing = true }
	if err := r.Join(t.Context()); !errors.Is(err, errs.ErrClosed) {
		t.Errorf("as the engine closed Join returned %v", err)
	}
}

// stuckReplacement returns a replacement that owes a message, in a job that has run for so long.
func stuckReplacement(t *testing.T, ran time.Duration) (*job, *rank) {
	j := newJob(t, 2)
	j.ranks[1].send(0, "owed")
	j.pass(ran)
	return j, j.replace(1)
}

func TestAReplacementMayWaitForItsPatienceAndTwiceWhatTheJobHasRun(t *testing.T) {
	j, r := stuckReplacement(t, 10*time.Second)
	r.recv(0).facts.Awaited = true
	j.pass(patience + 20*time.Second)
	j.goesOn()
	j.pass(2 * time.Second)
	r.hasGivenUp("it has waited for 1m20s where its first incarnation went on: an operation with rank 0")
}

func TestAReplacementThatComputesOrMovesALongMessageIsNotStuck(t *testing.T) {
	j, r := stuckReplacement(t, 0)
	receive := r.recv(0)
	j.pass(2 * patience)
	receive.facts.Awaited = true
	for range 4 {
		r.moves++
		j.pass(patience / 2)
	}
	r.isCaughtUp(false)
}

func TestAReplacementThatWaitsInAnIprobeForAMessageThatNeverComesHasDiverged(t *testing.T) {
	j, r := stuckReplacement(t, 0)
	probe := r.newOp(r.world, Iprobe, 0)
	r.Begin(probe.note)
	probe.facts.Stage, probe.facts.Awaited = Posted, true
	j.pass(2 * patience)
	r.hasGivenUp("where its first incarnation went on")
}

func TestADoubtedReplacementHasLessTime(t *testing.T) {
	j, r := stuckReplacement(t, 0)
	r.Doubt(true)
	r.recv(0).facts.Awaited = true
	j.pass(doubtedPatience + 2*time.Second)
	r.hasGivenUp("it has waited for 10s")
}

func TestADoubtedReplacementIsWatchedEvenOnceItHasCaughtUp(t *testing.T) {
	j := newJob(t, 2)
	r := j.replace(1)
	r.recv(0).facts.Awaited = true
	j.pass(2 * patience)
	r.isCaughtUp(true)
	r.Doubt(true)
	j.pass(2 * patience)
	r.hasGivenUp("has yet to show that it is in step")
}

func TestTheFirstMessageOfADoubtedReplacementMustBeOneThatCanBeVerified(t *testing.T) {
	_, r := stuckReplacement(t, 0)
	r.Doubt(true)
	r.send(1, "to itself, which does not count")
	r.send(0, "owed")
	r.send(0, "new")
	r.isCaughtUp(true)

	r = newJob(t, 2).replace(1)
	r.Doubt(true)
	r.send(0, "new")
	r.hasGivenUp("may be out of step")
}

func TestFramesThatMakeNoSenseAreFaults(t *testing.T) {
	type frames = []wire.Frame
	for name, c := range map[string]struct {
		from   int
		frames frames
	}{
		"an ack of too much":                   {1, frames{wire.OutcomesAck{Count: 2}.Encode()}},
		"an ack from a rank that is no holder": {2, frames{wire.OutcomesAck{Count: 1}.Encode()}},
		"a checkpoint in the future":           {1, frames{wire.Welcome{Epoch: 1, Resume: 1, Base: 2}.Encode()}},
		"a checkpoint before Restore":          {1, frames{wire.Welcome{Epoch: 3, Resume: 2, Base: 1}.Encode()}},
		"a second welcome":                     {1, frames{wire.Welcome{}.Encode(), wire.Welcome{}.Encode()}},
		"a past outcome":                       {1, frames{wire.PastOutcome{Key: 8}.Encode()}},
		"a past digest":                        {1, frames{wire.PastDigest{Count: 1}.Encode()}},
		"a past hole":                          {1, frames{wire.PastHole{}.Encode()}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newJob(t, 3).ranks[0]
			for _, f := range c.frames {
				r.hear(c.from, f)
			}
			if len(r.faults) != 1 {
				t.Errorf("the faults are %q", r.faults)
			}
		})
	}
}

func TestAReplacementTakesNoMoreOfItsPastOnceItHasJoined(t *testing.T) {
	_, r := stuckReplacement(t, 0)
	r.hear(0, wire.PastDigest{Comm: 8, Count: 1}.Encode())
	r.send(0, "owed")
	if len(r.faults) != 1 || !r.CaughtUp() {
		t.Errorf("the faults are %q, and caught up is %t", r.faults, r.CaughtUp())
	}
}
