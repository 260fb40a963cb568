package membership

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// wantDismissed checks which ranks have ended because the job has given them up.
func (w *world) wantDismissed(want ...int) {
	w.t.Helper()
	for _, r := range w.ranks {
		if errors.Is(r.expired, errs.ErrGivenUp) != slices.Contains(want, r.Number) {
			w.t.Errorf("rank %d has expired with %v, and only %v should be dismissed", r.Number, r.expired, want)
		}
	}
}

// witnessesAsked returns the ranks to which rank 0 has sent a trial, in the order of the first.
func (w *world) witnessesAsked() (ranks []int) {
	for _, f := range w.Sent(wire.KindTrial) {
		if f.From == 0 && !slices.Contains(ranks, f.To) {
			ranks = append(ranks, f.To)
		}
	}
	return ranks
}

func TestASilentPeerIsGivenUpEverywhereIfThereIsAWitness(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(1, 0, 2)
	w.peer(0, 1).awaited = true
	w.ranks[1].Stopped = true
	w.Run(timeout/2 - tick)
	if asked := w.witnessesAsked(); asked != nil {
		t.Errorf("%v are asked in the first half of the timeout", asked)
	}
	w.wantAbout(w.until(w.peer(0, 1).gone), timeout/2)
	w.want(1, givenUp, 0, 2)
	for _, f := range w.Sent(wire.KindTrial) {
		if len(f.Payload) != w.peer(0, 2).Conn.Limits().Payload {
			t.Errorf("%v is not as long as the rail allows", f)
		}
	}
	judge, other := w.ranks[0], w.ranks[2]
	if !slices.Equal(judge.gaveUp, []int{1}) || other.gaveUp != nil || len(judge.job.GivenUp()) != 1 || len(other.job.GivenUp()) != 1 {
		t.Errorf("rank 0 has given up %v, and rank 2 %v", judge.gaveUp, other.gaveUp)
	}
	w.wantText(w.peer(2, 1).member.Gone(), "rank 0 gave it up")
}

func TestAVerdictWithNoWitnessCountsOnlyOnItsOwnNodeAndOthersCheckForThemselves(t *testing.T) {
	for story, alive := range map[string]bool{"the judge is at fault": true, "the peer has stopped": false} {
		t.Run(story, func(t *testing.T) {
			w := newWorld(t, "abac")
			w.talk(1, 0, 2, 0, 3)
			w.peer(0, 1).awaited = true
			w.ranks[1].Stopped = !alive
			w.Loses = func(f *conntest.Frame) bool { return between(f, 0, 1) || f.From == 0 && f.Kind == wire.KindTrial }
			w.until(w.peer(0, 1).gone)
			w.want(1, givenUp, 0, 2)
			w.want(1, present, 3)

			w.Run(timeout + 4*tick)
			if !alive {
				w.want(1, givenUp, 3)
				return
			}
			w.want(1, present, 3)
			if got := w.peer(3, 1).member.Interest(); got != 0 {
				t.Errorf("rank 3 still has the interest %d in a rank that has answered", got)
			}
		})
	}
}

func TestAWitnessWhoseAnswerComesAtTheVeryEndDoesNotCount(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(1, 0, 2)
	w.peer(0, 1).awaited = true
	w.ranks[1].Stopped = true
	w.Loses = func(f *conntest.Frame) bool { return f.From == 2 && f.Kind == wire.KindTrial }
	w.Run(timeout / 16 * 15)
	w.sent(wire.KindTrial, 2, 0)[0].Deliver()
	w.until(w.peer(0, 1).gone)
	w.want(1, present, 2)
}

func TestWitnessesAreSoughtOffThisNodeAndOnThePeersOnlySecond(t *testing.T) {
	w := newWorld(t, "ababc")
	w.peer(0, 1).awaited = true
	w.Loses = func(f *conntest.Frame) bool { return f.From == 0 }
	w.until(w.peer(0, 1).gone)
	if got := w.witnessesAsked(); !slices.Equal(got, []int{4, 3}) {
		t.Errorf("the ranks %v were asked, want 4 and then 3", got)
	}
}

func TestAPeerThatIsGivenUpBeforeAnyFrameHasPassedIsUnreachableToo(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(0, 2)
	for _, rank := range []int{1, 2} {
		m := w.ranks[0].Reach(rank)
		m.GiveUp(errCrash)
		w.Progress()
		w.want(rank, givenUp, 0)
		if errors.Is(m.Gone(), errs.ErrUnreachable) != (rank == 1) {
			t.Errorf("rank %d has gone with %v", rank, m.Gone())
		}
	}
}

func TestAPeerThatAnswersInTimeIsDoubtedAfreshTheNextTime(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(1, 0, 2)
	w.peer(0, 1).awaited = true
	w.ranks[1].Stopped = true
	w.Run(timeout / 8 * 5)
	w.ranks[1].Stopped = false
	w.Run(timeout / 2)
	w.want(1, present, 0)

	w.Loses = func(f *conntest.Frame) bool { return f.To == 1 || f.Kind == wire.KindTrial }
	w.until(w.peer(0, 1).gone)
	w.want(1, present, 2) // the witness of the first silence says nothing of the second
}

func TestARankThatWakesAfterItWasGivenUpIsNotHeardAndIsDismissed(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(1, 0, 2)
	w.peer(0, 1).awaited = true
	w.ranks[1].Stopped = true
	w.until(w.peer(0, 1).gone)
	if len(w.sent(wire.KindDismissal, 0, 1)) == 0 {
		t.Error("no dismissal waits for the rank to wake")
	}
	w.Run(time.Second)

	w.ranks[1].Stopped = false
	w.send(1, 0)
	w.Settle()
	w.wantDismissed(1)
	w.wantText(w.ranks[1].expired, "says rank 0")
	if w.received(0, 1) != 1 || w.ranks[1].job.Resign(0, errCrash) {
		t.Errorf("%d of its messages were taken, or it has more to tell the job", w.received(0, 1))
	}

	w.exit(1, 0)
	w.want(1, dead, 0)
	if !w.peer(0, 1).disconnected() {
		t.Error("rank 0 still listens to a rank that is proved dead")
	}
}

func TestADismissalWithNoWitnessIsObeyedUnlessItsSenderMayBeTheOneCutOff(t *testing.T) {
	for story, c := range map[string]struct {
		nodes   string
		watch   bool
		stalled time.Duration
		ends    []int
	}{
		"a launcher decides":    {"ab", false, 0, []int{1}},
		"they share a node":     {"aa", true, 0, []int{1}},
		"the accused had slept": {"ab", true, timeout, []int{1}},
		"none of those":         {"ab", true, 0, nil},
	} {
		t.Run(story, func(t *testing.T) {
			w := newWorld(t, c.nodes)
			if c.watch {
				w.watched()
			}
			w.talk(0, 1)
			w.ranks[1].stalled = c.stalled
			w.peer(0, 1).member.GiveUp(errCrash)
			w.Settle()
			w.wantDismissed(c.ends...)
		})
	}
}

func TestARankThatIsDismissedWithNoWitnessFindsOneAndItsAccuserGoesInstead(t *testing.T) {
	w := newWorld(t, "abc").watched()
	w.peer(0, 1).member.GiveUp(errCrash)
	if took := w.until(w.peer(1, 0).gone); took > 4*tick {
		t.Errorf("with a witness at hand it takes %v", took)
	}
	w.Run(time.Second)
	w.wantDismissed(0)
	w.want(1, present, 2)
	if w.fate(2, 0) == present {
		t.Error("rank 2 keeps the accuser")
	}
}

func TestTwoRanksThatAccuseEachOtherWithNoWitnessPartWithoutWaitingForATimeout(t *testing.T) {
	w := newWorld(t, "ab").watched()
	w.peer(0, 1).member.GiveUp(errCrash)
	w.wantAbout(w.until(w.peer(1, 0).gone), timeout/4)
	w.wantText(w.peer(1, 0).member.Gone(), "it has given rank 1 up")
	w.Run(time.Second)
	w.want(1, givenUp, 0)
	w.want(0, givenUp, 1)
	w.wantDismissed()
}

func TestOfTwoRanksThatEachWaitForTheOtherToEndTheOneWithNoWitnessDoesOrElseTheHigher(t *testing.T) {
	for _, c := range []struct {
		witnessed [2]bool
		ends      int
	}{{[2]bool{false, false}, 1}, {[2]bool{true, true}, 1}, {[2]bool{true, false}, 1}, {[2]bool{false, true}, 0}} {
		w := newWorld(t, "aa", sharedMemory())
		w.talk(0, 1)
		for rank, r := range w.ranks {
			r.peer(1 - rank).pinned = true
			r.job.Add(Verdict{Rank: 1 - rank, Cause: errCrash, witnessed: c.witnessed[rank]})
		}
		w.Loses = func(*conntest.Frame) bool { return true }
		w.Progress()
		w.Loses = nil
		w.Settle()
		w.wantDismissed(c.ends)
	}
}

func TestAPeerThatCouldStillTouchThisRanksMemoryGoesOnlyOnceItCannot(t *testing.T) {
	for want, release := range map[fate]func(*world){
		dead:    func(w *world) { w.exit(1, 0) },
		givenUp: func(w *world) { w.peer(0, 1).pinned = false },
	} {
		w := newWorld(t, "aa", sharedMemory())
		w.talk(0, 1)
		w.ranks[1].Stopped = true
		w.peer(0, 1).pinned = true
		w.peer(0, 1).member.GiveUp(errCrash)
		w.Run(timeout)
		w.want(1, present, 0)
		release(w)
		w.Run(timeout / 8)
		w.want(1, want, 0)
		if got := w.ranks[0].gaveUp; len(got) != 1 || !w.peer(0, 1).disconnected() {
			t.Errorf("it was given up %d times, or keeps its way into the memory", len(got))
		}
	}
}

func TestARankThatSleptThroughTheTimeoutAndFindsNobodyBlamesItself(t *testing.T) {
	w := newWorld(t, "ab").watched()
	w.ranks[1].Stopped = true
	w.ranks[0].stalled = timeout
	w.until(w.ranks[0].ended)
	w.wantDismissed(0)
	w.want(1, present, 0)
}

func TestARankThatSleptThroughTheTimeoutButFindsAWitnessGoesOn(t *testing.T) {
	w := newWorld(t, "abc").watched()
	w.ranks[1].Stopped = true
	w.ranks[0].stalled = timeout
	w.Run(timeout + 4*tick)
	w.wantDismissed()
	w.want(1, givenUp, 0, 2)
}
