package replay

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// race has rank 2's message reach rank 0 before rank 1's. A replacement gets them the other way round.
func race(j *job) {
	j.ranks[2].send(0, "from 2")
	j.ranks[1].send(0, "from 1")
}

func TestAWildcardMatchesTheSameSourceInAReplacement(t *testing.T) {
	j := newJob(t, 3)
	race(j)
	j.ranks[0].recv(AnySource).has("from 2")
	j.settle()
	for range 2 {
		r := j.replace(0)
		r.hasQueued("from 1", "from 2")
		r.isCaughtUp(false)
		r.recv(AnySource).has("from 2")
		r.isCaughtUp(true)
	}
}

func TestAnIprobeSucceedsAtTheSameCallAndFindsTheSameSource(t *testing.T) {
	j := newJob(t, 3)
	j.ranks[0].iprobe()
	race(j)
	j.ranks[0].iprobe()
	j.settle()
	r := j.replace(0)
	if _, found := r.iprobe(); found {
		t.Error("the first Iprobe found a message")
	}
	if source, found := r.iprobe(); !found || source != 2 {
		t.Errorf("the second returned %d, %t", source, found)
	}
	r.isCaughtUp(true)
}

func TestATestSucceedsAtTheSameCall(t *testing.T) {
	j := newJob(t, 2)
	tests := func(r *rank, receive *op, n int) (found []bool) {
		for range n {
			done, _ := r.Test(receive.note)
			found = append(found, done)
		}
		return found
	}
	first := j.ranks[0]
	receive := first.recv(1)
	got := tests(first, receive, 2)
	j.ranks[1].send(0, "late")
	got = append(got, tests(first, receive, 2)...)
	j.settle()

	r := j.replace(0)
	again := tests(r, r.recv(1), 4)
	if want := []bool{false, false, true, true}; !slices.Equal(got, want) || !slices.Equal(again, want) {
		t.Errorf("the tests found %v, and then %v", got, again)
	}
	r.isCaughtUp(true)
}

func TestATestOfATaskWaitsIfTheFirstIncarnationFoundItDone(t *testing.T) {
	j := newJob(t, 2)
	task := func(r *rank) *op {
		o := r.newOp(r.world, Task, 0)
		r.NameTask(o.note)
		return o
	}
	quick := task(j.ranks[0])
	quick.Finish(nil)
	j.ranks[0].Test(quick.note)
	j.settle()
	r := j.replace(0)
	if found, wait := r.Test(task(r).note); !found || !wait {
		t.Errorf("found is %t, and wait is %t", found, wait)
	}
}

func TestUnaskStartsTheCountOfTestsAndProbesAgain(t *testing.T) {
	j := newJob(t, 2)
	poll := func(r *rank, receive *op) (done, found bool) {
		done, _ = r.Test(receive.note)
		_, found = r.iprobe()
		return done, found
	}
	first := j.ranks[0]
	receive := first.recv(1)
	poll(first, receive)
	j.ranks[1].send(0, "one")
	j.ranks[1].send(0, "two")
	poll(first, receive)
	j.settle()

	r := j.replace(0)
	receive = r.recv(1)
	poll(r, receive)
	r.Unask()
	for i, want := range []bool{false, true} {
		if done, found := poll(r, receive); done != want || found != want {
			t.Errorf("in round %d the test found %t, and the probe %t", i, done, found)
		}
	}
}

func TestAWaitForSeveralEndsAsItDid(t *testing.T) {
	j := newJob(t, 2)
	first := j.ranks[0]
	a, b := first.recv(1), first.recv(1)
	first.WaitFailed(first.BeginChoice(a.note, 2), context.DeadlineExceeded)
	first.Chose(first.BeginChoice(a.note, 2), 1, b.note, true)
	first.Chose(first.BeginChoice(a.note, 2), 0, a.note, false)
	first.send(1, "owed")

	r := j.replace(0)
	a = r.recv(1)
	if c := r.BeginChoice(a.note, 2); !c.Known || !errors.Is(c.Err, context.DeadlineExceeded) {
		t.Errorf("the wait that timed out is %+v", c)
	}
	if c := r.BeginChoice(a.note, 2); !c.Known || c.Err != nil || c.Index != 1 {
		t.Errorf("the wait that chose the second is %+v", c)
	}
	if c := r.BeginChoice(a.note, 2); c.Known || !c.Hold {
		t.Errorf("the wait that had no choice is %+v", c)
	}

	r = j.replace(0)
	a = r.recv(1)
	r.BeginChoice(a.note, 1)
	r.BeginChoice(a.note, 1)
	r.hasGivenUp("it waits for other requests")
}

func TestAReceiveThatWasCancelledIsCancelledAgain(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[0].recv(1).Withdraw(errs.ErrCancelled)
	j.ranks[1].send(0, "too late")
	r := j.replace(0)
	r.recv(1).is(errs.ErrCancelled)
	r.hasQueued("too late")
	r.isCaughtUp(true)
}

func TestAWithdrawalThatIsNewWaitsUntilTheReplacementHasCaughtUp(t *testing.T) {
	_, r := stuckReplacement(t, 0)
	receive := r.recv(0)
	receive.Withdraw(context.Canceled)
	receive.waits()
	r.send(0, "owed")
	receive.is(context.Canceled)
}

func TestASendThatItsContextRefusedIsRefusedAgainAndNoOtherIs(t *testing.T) {
	j := newJob(t, 2)
	first := j.ranks[0]
	if !first.Refuses(first.world, 1, 0, context.DeadlineExceeded) {
		t.Error("the send is not refused")
	}
	first.send(1, "second")

	r := j.replace(0)
	r.send(1, "first").is(context.DeadlineExceeded)
	if r.Refuses(r.world, 1, 0, context.Canceled) {
		t.Error("the send that had gone is refused")
	}
	r.send(1, "second").is(nil)
	r.isCaughtUp(true)
}

func TestChooseRepeatsItsValues(t *testing.T) {
	j := newJob(t, 2)
	choose := func(r *rank, values ...uint64) (chosen []uint64) {
		for _, v := range values {
			chosen = append(chosen, r.Choose(r.world, v))
		}
		j.settle()
		return chosen
	}
	choose(j.ranks[0], 0, 7)
	if got := choose(j.replace(0), 1, 2, 3); !slices.Equal(got, []uint64{0, 7, 3}) {
		t.Errorf("the replacement chose %v", got)
	}
}

func TestNoMessageLeavesUntilTheHolderHasTheOutcomesFromBeforeIt(t *testing.T) {
	j := newJob(t, 3)
	r := j.ranks[0]
	j.delays = func(p packet) bool { return p.frame.Kind == wire.KindOutcomesAck }
	r.send(2, "before").is(nil)
	r.Choose(r.world, 7)
	after := r.send(2, "after")
	after.waits()
	r.send(1, "to the holder, behind the outcome").is(nil)
	r.send(0, "to itself").is(nil)
	j.delays = nil
	j.settle()
	after.is(nil)
}

func TestTheReplacementOfAHolderIsGivenTheOutcomesAgain(t *testing.T) {
	j := newJob(t, 3)
	first := j.ranks[0]
	first.Choose(first.world, 7)
	j.kill(1)
	first.Choose(first.world, 8)
	held := first.send(2, "after")
	held.waits()
	j.start(1).join()
	held.is(nil)

	r := j.replace(0)
	if a, b := r.Choose(r.world, 1), r.Choose(r.world, 2); a != 7 || b != 8 {
		t.Errorf("the replacement chose %d and %d", a, b)
	}
}

func TestAReplacementHandsItsPastOutcomesOnToTheReplacementOfItsHolder(t *testing.T) {
	for name, joinsFirst := range map[string]bool{"the holder dies after it has joined": true, "before": false} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3)
			j.ranks[0].Choose(j.ranks[0].world, 7)
			j.settle()
			j.kill(0)
			r := j.start(0)
			j.settle()
			if joinsFirst {
				r.join()
			}
			j.replace(1)
			if !joinsFirst {
				r.join()
			}

			r = j.replace(0)
			if got := r.Choose(r.world, 1); got != 7 {
				t.Errorf("the third incarnation chose %d", got)
			}
			r.isCaughtUp(true)
		})
	}
}

func TestAHolderGivesNothingBackIfItsRankHadStoppedRecording(t *testing.T) {
	j := newJob(t, 2)
	first := j.ranks[0]
	first.Forbid(errors.New("it uses windows"), true)
	first.send(1, "after an outcome that nobody has")
	j.kill(0)
	r := j.start(0)
	if err := r.Join(t.Context()); err == nil {
		t.Error("the replacement has joined")
	}
	r.hasGivenUp("or was never kept")
}

func TestARankThatLeavesFailsTheSendsToItAndHoldsNoOthersBack(t *testing.T) {
	j := newJob(t, 3)
	r := j.ranks[0]
	j.delays = func(p packet) bool { return p.to.id == 1 }
	r.Choose(r.world, 7)
	toHolder, toOther := r.send(1, "never"), r.send(2, "held")
	r.Gone(1, errs.Left(1))
	j.settle()
	toHolder.is(errs.ErrPeerClosed)
	toOther.is(nil)
	j.goesOn()
	j.kill(2)
	r.hasGivenUp("rank 1 has left")
}

func TestHoldersAreOnAnotherNodeAndNoneHoldsForTwo(t *testing.T) {
	j := newJob(t, 6, func(j *job) { j.nodes = []string{"a", "a", "b", "b", "c", "c"} })
	var holders []int
	for _, r := range j.ranks {
		r.Choose(r.world, 7)
		holders = append(holders, j.packets[len(j.packets)-1].to.id)
	}
	if !slices.Equal(holders, []int{2, 3, 4, 5, 0, 1}) {
		t.Errorf("the holders are %v", holders)
	}
}

func TestActivityAndReceivingFollowWhatTheProgramHasBeenTold(t *testing.T) {
	r := newJob(t, 1).ranks[0]
	r.send(0, "hello")
	r.iprobe()
	receive := r.recv(0)
	receive.facts.Into = make([]byte, 5)
	if r.Activity() != 2 || len(r.Receiving()) != 1 {
		t.Errorf("before the report the activity is %d, and receives may write %v", r.Activity(), r.Receiving())
	}
	receive.report()
	if r.Activity() != 3 || len(r.Receiving()) != 0 {
		t.Errorf("after it the activity is %d, and receives may write %v", r.Activity(), r.Receiving())
	}
}
