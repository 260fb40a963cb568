package replay

import (
	"errors"
	"strings"
	"testing"

	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
)

func TestAReplacementRepeatsThePrologueAndThenSkipsToTheLastCheckpoint(t *testing.T) {
	j := newJob(t, 2)
	exchange := func(payload string) {
		j.ranks[0].send(1, payload)
		j.ranks[1].recv(0).report()
		j.ranks[1].send(0, payload)
	}
	j.step(contract.Opening, 0)
	exchange("prologue")
	j.step(contract.Restoring, 1)
	exchange("saved")
	j.ranks[1].Choose(j.ranks[1].world, 7)
	j.step(contract.Saving, 2)
	exchange("since")

	r := j.replace(1)
	r.repeatStep(contract.Opening)
	r.hasQueued("prologue")
	r.send(0, "prologue")
	if step := r.enterStep(contract.Restoring); step != (contract.Step{Past: true, Note: 2, Deaths: 1}) {
		t.Errorf("the step is %+v", step)
	}
	j.settle()
	r.hasQueued("prologue") // its saved messages must come first
	if epoch := r.Leave(0, nil); epoch != 3 {
		t.Errorf("it goes on in epoch %d", epoch)
	}
	j.settle()
	r.hasQueued("prologue", "since")
	r.isCaughtUp(false)
	r.send(0, "since")
	r.isCaughtUp(true)
	j.ranks[0].hasQueued("prologue", "saved", "since")
}

func TestAReplacementHasNotCaughtUpUntilItIsInTheEpochOfTheJob(t *testing.T) {
	j := newJob(t, 2)
	j.step(contract.Opening, 0)
	r := j.replace(1)
	r.isCaughtUp(false)
	r.repeatStep(contract.Opening)
	r.isCaughtUp(true)
}

func TestTwoReplacementsAtOnceBothLearnWhereTheJobStands(t *testing.T) {
	j := newJob(t, 4)
	j.step(contract.Restoring, 5)
	j.kill(0)
	j.kill(2)
	a := j.start(0)
	a.Died(2, nil, func() { a.part(2, ErrAwaitsReplacement) })
	b := j.start(2)
	for _, r := range []*rank{b, a} {
		r.join()
		if step := r.enterStep(contract.Restoring); !step.Past || step.Note != 5 || step.Deaths != 2 {
			t.Errorf("rank %d has the step %+v", r.id, step)
		}
	}
	j.goesOn()
}

func TestAReplacementThatGoesAnotherWayThroughTheStepsHasDiverged(t *testing.T) {
	enter := func(r *rank, kind contract.StepKind) {
		if _, err := r.Enter(kind); !errors.Is(err, contract.ErrImpossible) {
			r.job.t.Errorf("Enter returned %v", err)
		}
	}
	for how, story := range map[string]func(*rank){
		"it has sent rank 0 only 0 of the 1 messages": func(r *rank) { enter(r, contract.Restoring) },
		"it is saving where its first incarnation was not": func(r *rank) {
			r.send(0, "prologue")
			enter(r, contract.Saving)
		},
		"it is opening its checkpoints where": func(r *rank) {
			r.send(0, "prologue")
			enter(r, contract.Opening)
		},
		"its first incarnation never sent message 2 to rank 0": func(r *rank) {
			r.send(0, "prologue")
			r.send(0, "more")
		},
		"it calls its checkpoint manager where": func(r *rank) {
			r.send(0, "prologue")
			if _, err := r.AwaitReplacements(r.world); !errors.Is(err, contract.ErrImpossible) {
				r.job.t.Errorf("AwaitReplacements returned %v", err)
			}
		},
	} {
		t.Run(how, func(t *testing.T) {
			j := newJob(t, 2)
			j.ranks[1].send(0, "prologue")
			j.step(contract.Restoring, 0)
			j.step(contract.Saving, 0)
			r := j.replace(1)
			story(r)
			r.hasGivenUp(how)
		})
	}
}

func TestAwaitReplacementsWaitsAndItsCountIsRepeated(t *testing.T) {
	j := newJob(t, 3)
	count := func(r *rank) {
		t.Helper()
		if deaths, err := r.AwaitReplacements(r.world); deaths != 1 || err != nil || r.IsDown(2) {
			t.Fatalf("it returned %d, %v, and down is %t", deaths, err, r.IsDown(2))
		}
		j.settle()
	}
	j.kill(2)
	j.meanwhile = func() { j.start(2).join() }
	count(j.ranks[0])
	r := j.replace(0)
	count(r)
	r.isCaughtUp(true)
}

func TestAFragileStepWaitsForAReplacementAndFeedsIt(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[0].send(1, "hello")
	j.kill(1)
	j.meanwhile = func() { j.start(1).join() }
	j.ranks[0].enterStep(contract.Leaving)
	j.ranks[1].hasQueued("hello")
	j.goesOn()
}

func TestAWildcardThatIsOpenAtACheckpointMatchesTheSameSourceAfterIt(t *testing.T) {
	for name, matchedBefore := range map[string]bool{"it matches before the checkpoint": true, "after": false} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3)
			j.step(contract.Restoring, 0)
			open := j.ranks[0].recv(AnySource)
			if matchedBefore {
				j.ranks[2].send(0, "saved")
			}
			j.step(contract.Saving, 0)
			race(j)
			open.is(nil)

			// One program posts it again before Restore, and another after.
			for _, early := range []bool{true, false} {
				r := j.replace(0)
				if early {
					open = r.recv(AnySource)
				}
				r.repeatStep(contract.Restoring)
				if !early {
					open = r.recv(AnySource)
				}
				open.has("from 2")
				r.isCaughtUp(true)
			}
		})
	}
}

func TestACheckpointEmptiesACrowdedLogAndEndsTheSendsThatItHasTaken(t *testing.T) {
	j := newJob(t, 2, func(j *job) { j.config.Memory = 1 << 16 })
	r := j.ranks[0]
	j.step(contract.Restoring, 0)
	r.send(1, strings.Repeat("x", 1<<15))
	r.announces = true
	send := r.send(1, "announced")
	before, _ := r.LogBytes()
	if !r.Crowded() {
		t.Errorf("a log of %d bytes is not crowded", before)
	}
	j.step(contract.Saving, 0)
	send.is(nil)
	j.ranks[1].recv(0)
	j.ranks[1].recv(0).has("announced")
	if after, _ := r.LogBytes(); r.Crowded() || after != 0 {
		t.Errorf("the log takes %d bytes, and crowded is %t", after, r.Crowded())
	}
}

func TestACheckpointAllowsReplayAgainAfterAStepHasFailed(t *testing.T) {
	j := newJob(t, 2)
	j.step(contract.Restoring, 0)
	for _, r := range j.ranks {
		r.enterStep(contract.Saving)
		if epoch := r.Leave(0, errors.New("the disk is full")); epoch != 1 {
			t.Errorf("epoch %d follows the failure", epoch)
		}
	}
	j.step(contract.Saving, 0)
	j.ranks[1].send(0, "since")
	r := j.replace(1)
	r.repeatStep(contract.Restoring)
	r.send(0, "since")
	r.isCaughtUp(true)
}

func TestSomeStepsRuleReplayOut(t *testing.T) {
	for why, story := range map[string]func(*job){
		"the program has restored twice": func(j *job) {
			j.step(contract.Restoring, 0)
			j.step(contract.Restoring, 0)
			j.step(contract.Saving, 0)
		},
		"the program saves without having called Restore": func(j *job) { j.step(contract.Saving, 0) },
		"a revocation before Restore": func(j *job) {
			j.ranks[0].Forbid(errors.New("a revocation before Restore"), false)
			j.step(contract.Restoring, 0)
			j.step(contract.Saving, 0)
		},
		"saving failed: the disk is full": func(j *job) {
			j.step(contract.Restoring, 0)
			j.ranks[0].enterStep(contract.Saving)
			j.ranks[0].Leave(0, errors.New("the disk is full"))
		},
	} {
		t.Run(why, func(t *testing.T) {
			j := newJob(t, 2)
			story(j)
			j.goesOn()
			j.kill(1)
			j.ranks[0].hasGivenUp(why)
		})
	}
}

func TestStepsDoNotNest(t *testing.T) {
	r := newJob(t, 1).ranks[0]
	r.enterStep(contract.Opening)
	if _, err := r.Enter(contract.Opening); !errors.Is(err, errs.ErrInvalid) {
		t.Errorf("a second Enter returned %v", err)
	}
	if first, second := r.Leave(0, nil), r.Leave(0, nil); first != 1 || second != 1 {
		t.Errorf("Leave returned %d, and then %d", first, second)
	}
}
