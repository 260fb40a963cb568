package membership

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// heardOfNoDeath checks that no rank takes another for failed.
func (w *world) heardOfNoDeath() {
	w.t.Helper()
	for at := range w.ranks {
		for of := range w.ranks {
			if got := w.fate(at, of); got != present && got != left {
				w.t.Errorf("to rank %d rank %d is %s", at, of, got)
			}
		}
	}
}

// tellClosed has one rank tell another that a third has closed.
func (w *world) tellClosed(from, to, closed int) {
	w.peer(from, to).Conn.QueueWith(wire.Bare(wire.KindLeavers), wire.AppendRun(nil, uint32(closed), 1))
	w.Settle()
}

func TestTheWatchNoticesADeathThatNoProgramWaitsOn(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	if j := &w.ranks[0].job; j.Watch() || !j.HasLinks() || w.ranks[0].Find(3) != nil {
		t.Error("the watch starts twice, or its links are not those of the tree")
	}
	w.ranks[3].Stopped = true
	w.Run(timeout + time.Second)
	w.want(3, givenUp, 0, 1, 2)
}

func TestTheTreeIsMendedAroundADeadRank(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.exit(2, 0)
	w.Settle()
	w.want(2, dead, 0, 1, 3)
	w.exit(1, 0)
	w.Settle()
	w.want(1, dead, 0, 3)
}

func TestALeaverIsReleasedOnlyWhenASecondRankHasTheNews(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.Loses = func(f *conntest.Frame) bool { return f.From == 2 && f.To == 0 }
	w.ranks[3].close()
	w.Run(4 * tick)
	if len(w.sent(wire.KindLeave, 3, 2)) == 0 || len(w.Sent(wire.KindRelease, wire.KindGoodbye)) != 0 {
		t.Fatalf("rank 3 has not asked its parent, or goes too soon: %v", w.Sent(wire.KindRelease, wire.KindGoodbye))
	}
	w.Loses = nil
	if took := w.until(w.ranks[3].ended); took > holdTime/2 {
		t.Errorf("it is held for %v more", took)
	}
	w.Run(2 * tick)
	w.want(3, left, 0, 1, 2)
}

func TestLeavingWaitsForNoTickWhenNothingIsLost(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.ranks[3].close()
	w.Settle()
	if !w.ranks[3].ended() {
		t.Error("rank 3 has not ended")
	}
	w.want(3, left, 0, 1, 2)
}

func TestAKeeperDoesNotAskToLeaveWhileItHoldsALeaver(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.Loses = func(f *conntest.Frame) bool { return f.To == 0 }
	w.ranks[3].close()
	w.Settle()
	w.ranks[2].close()
	w.Run(4 * tick)
	if asked := w.sent(wire.KindLeave, 2, 0); len(asked) != 0 {
		t.Errorf("rank 2 has sent %v", asked)
	}
	w.Loses = nil
	w.until(w.ranks[2].ended)
	w.want(3, left, 0, 1)
}

func TestALeaverWaitsOnlySoLongForAKeeperThatAnswersButNeverReleasesIt(t *testing.T) {
	w := newWorld(t, "ab")
	w.ranks[1].watch()
	w.ranks[1].close()
	w.Settle()
	w.send(1, 0)
	if w.peer(1, 0).Conn.OwesAck() {
		t.Error("it would wait for a frame that was queued after it began to leave")
	}
	w.wantAbout(w.until(w.ranks[1].ended), leaveTime)
	w.want(1, left, 0)
}

func TestAKeeperThatReachesNobodyElseReleasesTheLeaverInTheEnd(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.ranks[0].Stopped, w.ranks[1].Stopped = true, true
	w.ranks[3].close()
	w.wantAbout(w.until(w.ranks[3].ended), holdTime)
	w.want(3, left, 2)
}

func TestALeaverWhoseKeeperDiesTurnsToTheNextAndLeavesTheVerdictToThoseWhoStay(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.ranks[3].close()
	w.Progress()
	w.Only(wire.KindLeave).Drop()
	w.exit(2, 3)
	w.wantAbout(w.until(w.ranks[3].ended), 0)
	w.Run(2 * tick)
	w.want(3, left, 0, 1)
	w.want(2, present, 0, 1)
	w.until(w.peer(1, 2).gone)
	w.want(2, givenUp, 0, 1)
}

func TestALeaverWhoseKeeperIsSilentTurnsToTheNextWithoutJudgingIt(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.ranks[2].Stopped = true
	w.ranks[3].close()
	w.wantAbout(w.until(w.ranks[3].job.Released), timeout/16)
	w.until(w.ranks[3].ended)
	w.want(3, left, 0, 1)
	w.heardOfNoDeath()
}

func TestALeaverThatFindsNoKeeperGoesAndBlamesNobody(t *testing.T) {
	w := newWorld(t, "ab").watched()
	w.ranks[0].Stopped = true
	w.ranks[1].close()
	w.wantAbout(w.until(w.ranks[1].ended), timeout)
	w.heardOfNoDeath()
}

func TestNewsGoesRoundASilentNeighbourWhichIsTakenBackWhenItAnswers(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.ranks[2].Stopped = true
	w.ranks[1].close()
	w.Run(time.Second)
	w.want(1, left, 0, 3)

	w.ranks[2].Stopped = false
	w.Run(2 * time.Second)
	w.want(1, left, 2)
	w.ranks[0].close()
	w.until(w.ranks[0].ended)
	if len(w.sent(wire.KindLeave, 0, 2)) == 0 {
		t.Error("rank 2 is not back in the tree")
	}
	w.heardOfNoDeath()
}

func TestRanksThatAllCloseAtOnceAllEndThoughFramesAreLost(t *testing.T) {
	for _, lossEvery := range []int{1 << 30, 11, 7, 5} {
		w := newWorld(t, "abcdefgh").watched()
		frames := 0
		w.Loses = func(*conntest.Frame) bool {
			frames++
			return frames%lossEvery == 0
		}
		for _, r := range w.ranks {
			r.close()
		}
		took := w.until(func() bool { return !slices.ContainsFunc(w.ranks, func(r *rank) bool { return !r.ended() }) })
		if took >= leaveTime || frames < lossEvery && took > 4*tick {
			t.Errorf("with one frame in %d lost it takes %v", lossEvery, took)
		}
		w.heardOfNoDeath()
	}
}

func TestOfTwoRanksThatAskEachOtherTheLowerIsDeclinedAndKeepsTheHigher(t *testing.T) {
	w := newWorld(t, "ab").watched()
	w.ranks[0].close()
	w.ranks[1].close()
	w.Settle()
	for from, want := range []bool{true, false} {
		answers := w.sent(wire.KindRelease, from, 1-from)
		if len(answers) != 1 || wire.DecodeRelease(answers[0].Header).Granted != want || !w.ranks[from].ended() {
			t.Errorf("rank %d answers with %v, or has not ended", from, answers)
		}
	}
}

func TestALeaverWhoseKeeperIsSilentOrDeadKeepsNobody(t *testing.T) {
	for want, leave := range map[fate]func(*rank){left: (*rank).close, dead: func(r *rank) { r.resign(0) }} {
		for _, seenBy := range [][]int{nil, {2}} {
			w := newWorld(t, "abcd").watched()
			w.ranks[0].Stopped = true
			w.peer(2, 0).awaited = true
			leave(w.ranks[2])
			w.ranks[3].close()
			w.Settle()
			w.exit(0, seenBy...)
			w.until(w.ranks[3].ended)
			if got := w.sent(wire.KindRelease, 2, 3); len(got) != 0 {
				t.Errorf("rank 2 has sent %v", got)
			}
			w.want(2, want, 3)
		}
	}
}

func TestALeaverThatHearsItsOwnNewsFromAnotherRankNeedsNoRelease(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.Loses = func(f *conntest.Frame) bool { return f.From == 0 && f.To == 2 }
	w.ranks[2].close()
	w.wantAbout(w.until(w.ranks[2].job.Released), 0)
}

func TestARankThatResignsTellsTheWholeJobThroughItsKeeper(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.ranks[3].resign(9)
	w.wantAbout(w.until(w.ranks[3].ended), 0)
	w.want(3, dead, 0, 1, 2)
	w.wantText(w.peer(1, 3).member.Gone(), "it crashed")
	for _, r := range w.ranks[:3] {
		if !slices.Equal(r.aborts, []int{9}) {
			t.Errorf("rank %d has heard of the aborts %v", r.Number, r.aborts)
		}
	}
	if j := &w.ranks[3].job; j.Resign(0, errCrash) || j.Abort(errCrash) {
		t.Error("it would tell of its end twice")
	}

	w.ranks[1].resign(9) // as every rank does that hears of an abort
	w.until(w.ranks[1].ended)
	w.want(1, left, 0)
}

func TestALeaverCannotPassOffItsFailureAsAnothers(t *testing.T) {
	w := newWorld(t, "abc").watched()
	w.peer(1, 0).Conn.Queue(wire.Verdict{Rank: 1 << 20, Incarnation: 3, Proved: true}.Encode(wire.KindLeave))
	w.Loses = func(f *conntest.Frame) bool { return f.To == 1 }
	w.Settle()
	w.want(1, dead, 0, 2)
}

func TestWithoutTheWatchARankThatFailsTellsOnlyThoseItHasMetAndDoesNotWait(t *testing.T) {
	for _, fail := range []func(*rank){func(r *rank) { r.resign(0) }, func(r *rank) { r.abort(errCrash) }} {
		w := newWorld(t, "abc")
		w.talk(0, 1)
		w.peer(0, 2)
		fail(w.ranks[0])
		w.Progress()
		if !w.ranks[0].ended() {
			t.Error("it waits")
		}
		w.Settle()
		w.want(0, dead, 1)
		w.want(0, present, 2)
	}
}

func TestARankOnItsWayOutSpreadsNoVerdictOfItsOwn(t *testing.T) {
	for want, awaited := range map[fate]bool{left: false, dead: true} {
		w := newWorld(t, "abc")
		w.talk(1, 0, 2)
		w.peer(0, 1).awaited = awaited
		w.ranks[0].job.Expire(errCrash)
		w.ranks[0].job.Add(death(1))
		w.Settle()
		w.want(1, want, 0)
		w.want(1, present, 2)
	}
}

func TestARankThatStartsToWatchLateLeavesOutThoseThatHaveClosed(t *testing.T) {
	w := newWorld(t, "abcd")
	w.talk(2, 3)
	w.tellClosed(0, 3, 2)
	w.ranks[3].watch()
	w.ranks[3].close()
	w.Progress()
	if asked := w.Only(wire.KindLeave).To; asked != 0 {
		t.Errorf("rank 3 asks rank %d to keep it", asked)
	}
}

func TestAProcessThatExitsHasLeftIfTheWatchSaysSoFirstThoughItsGoodbyeIsLost(t *testing.T) {
	w := newWorld(t, "abcd").watched()
	w.talk(1, 3)
	w.Loses = func(f *conntest.Frame) bool { return between(f, 1, 3) }
	w.ranks[3].close()
	w.Run(4 * tick)
	w.want(3, present, 1) // its goodbye may yet come
	w.exit(3, 1)
	w.want(3, left, 1)
}

func TestNewsThatARankHasClosedTakesThePlaceOfAVerdictThatWaits(t *testing.T) {
	w := newWorld(t, "abc")
	w.Loses = func(f *conntest.Frame) bool { return f.To == 1 }
	w.watched().exit(1, 0)
	w.tellClosed(2, 0, 1)
	w.wantAbout(w.until(w.peer(0, 1).gone), 2*time.Second)
	w.want(1, left, 0)
}

func TestMoreLeaversThanFitAFrameAreToldInSeveral(t *testing.T) {
	rail := conntest.BestEffort()
	rail.MaxPayload = 256
	const size = 96 // its odd ranks make 48 runs
	w := newWorld(t, strings.Repeat("a", size), rail)
	for rank := 1; rank < size; rank += 2 {
		w.tellClosed(4, 0, rank)
	}
	w.ranks[0].watch()
	w.Settle()
	if got := w.ranks[2].job.Gone(); got != size/2 || len(w.sent(wire.KindLeavers, 0, 2)) != 2 {
		t.Errorf("rank 2 hears of %d in %v", got, w.sent(wire.KindLeavers, 0, 2))
	}
}
