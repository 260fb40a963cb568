package membership

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func death(rank int) Verdict { return Verdict{Rank: rank, Cause: errCrash, Proved: true} }

func TestADeathSpreadsFromRankToRankAndToOneThatIsMetLater(t *testing.T) {
	w := newWorld(t, "abcde")
	w.talk(4, 0, 1, 2, 0)
	w.ranks[0].job.Add(death(4))
	w.Settle()
	w.want(4, dead, 0, 1, 2)
	w.want(4, present, 3)
	w.wantText(w.peer(2, 4).member.Gone(), "rank 4: it crashed")

	w.talk(3, 2)
	w.want(4, dead, 3)
	for _, r := range w.ranks[:4] {
		if r.job.Gone() != 1 || len(r.job.GivenUp()) != 0 || !r.peer(4).disconnected() {
			t.Errorf("rank %d counts %d as gone, has given up %v, or still listens", r.Number, r.job.Gone(), r.job.GivenUp())
		}
	}
	if told := w.sent(wire.KindDeath, 0, 4); len(told) != 0 {
		t.Errorf("the dead rank was sent %v", told)
	}
}

func TestTheLastMessageOfADeadRankIsTakenBeforeItGoes(t *testing.T) {
	w := newWorld(t, "ab")
	w.send(1, 0)
	w.Progress()
	w.ranks[0].job.Add(death(1))
	w.ranks[0].Progress()
	w.want(1, dead, 0)
	if w.received(0, 1) != 1 {
		t.Error("the message is lost")
	}
}

func TestAVerdictOnAnotherIncarnationOrOnThisRankIsIgnored(t *testing.T) {
	w := newWorld(t, "ab")
	r := w.ranks[0]
	r.incarnations = map[int]uint32{1: 1}
	r.job.Add(death(1))
	r.job.Add(death(0))
	w.Settle()
	if r.job.Gone() != 0 || r.job.Pending() {
		t.Errorf("%d have gone, and Pending is %v", r.job.Gone(), r.job.Pending())
	}
}

func TestNoDeathIsSpreadInAJobThatReplacesRanks(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(0, 1)
	w.ranks[0].replaces = true
	w.ranks[0].job.Add(death(2))
	w.Settle()
	w.want(2, dead, 0)
	w.want(2, present, 1)
}

func TestARankThatHasLeftDoesNotDieAfterwardsButItsAbortIsHeard(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(0, 1)
	w.ranks[0].job.Add(Verdict{Rank: 2})
	w.ranks[0].job.Add(death(2))
	w.Settle()
	w.want(2, left, 0)
	w.want(2, present, 1)

	abort := death(2)
	abort.Code = 7
	w.ranks[0].job.Add(abort)
	w.Settle()
	w.want(2, left, 0)
	for _, r := range w.ranks[:2] {
		if !slices.Equal(r.aborts, []int{7}) {
			t.Errorf("rank %d has heard of the aborts %v", r.Number, r.aborts)
		}
	}
}

func TestALongCauseIsCutToFitAPacketAndStaysValidText(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(0, 1)
	w.ranks[0].job.Add(Verdict{Rank: 2, Cause: errors.New(strings.Repeat("€", 1000)), Proved: true})
	w.Settle()
	want := "peer failed: rank 2: " + strings.Repeat("€", maxReason/len("€"))
	if got := w.peer(1, 2).member.Gone(); got == nil || got.Error() != want {
		t.Errorf("got %q", got)
	}
}

func TestAProcessThatExitsIsDeadOnceNoNewsOfItsClosingCanCome(t *testing.T) {
	for story, c := range map[string]struct {
		prepare func(*world)
		delay   time.Duration
	}{
		"a launcher may yet tell":           {func(w *world) { w.talk(0, 1) }, noticeTime},
		"it would have said goodbye":        {func(w *world) { w.watched().talk(0, 1) }, 0},
		"it tired of a rank that had slept": {func(w *world) { w.watched().ranks[0].stalled = 2 * time.Second }, noticeTime},
		"it never heard this rank": {func(w *world) {
			w.Loses = func(f *conntest.Frame) bool { return f.To == 1 }
			w.watched()
		}, timeout / 4 * 3},
	} {
		t.Run(story, func(t *testing.T) {
			w := newWorld(t, "ab")
			c.prepare(w)
			w.exit(1, 0)
			w.wantAbout(w.until(w.peer(0, 1).gone), c.delay)
			w.want(1, dead, 0)
		})
	}
}

func TestAProcessThatExitsHasLeftIfTheLauncherSaysSoInTime(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(1, 0, 2)
	w.exit(1, 0)
	w.Run(noticeTime / 2)
	w.ranks[0].job.Add(Verdict{Rank: 1})
	w.Run(noticeTime)
	w.want(1, left, 0)
	w.want(1, present, 2)
}

func TestARankThatNoRailReachesIsExplainedByAVerdictThatIsPending(t *testing.T) {
	w := newWorld(t, "abc")
	w.ranks[0].job.Add(Verdict{Rank: 1})
	for rank, want := range map[int]error{1: errs.ErrPeerClosed, 2: errs.ErrUnreachable} {
		m := w.ranks[0].Reach(rank)
		m.Unreachable(errors.New("no rail"))
		if m.Standing() != Gone || !errors.Is(m.Gone(), want) {
			t.Errorf("rank %d has the standing %b, for %v", rank, m.Standing(), m.Gone())
		}
	}
}

func TestAPeerThatBreaksTheProtocolIsGivenUpEverywhereAndToldSo(t *testing.T) {
	leavers := wire.Bare(wire.KindLeavers)
	for story, c := range map[string]struct {
		frame   wire.Frame
		payload []byte
	}{
		"the death of no rank":      {wire.Verdict{Rank: 3, Proved: true}.Encode(wire.KindDeath), nil},
		"a doubt about no rank":     {wire.Trial{Accused: 3}.Encode(), nil},
		"a run beyond the job":      {leavers, wire.AppendRun(nil, 2, 2)},
		"a run that wraps":          {leavers, wire.AppendRun(nil, 2, 1<<32-1)},
		"a run that is cut short":   {leavers, make([]byte, wire.RunSize-1)},
		"a release that is unasked": {wire.Release{Granted: true}.Encode(), nil},
	} {
		t.Run(story, func(t *testing.T) {
			w := newWorld(t, "abc")
			w.talk(1, 0, 2)
			w.peer(1, 0).Conn.QueueWith(c.frame, c.payload)
			w.send(1, 0)
			w.Settle()
			w.want(1, givenUp, 0, 2)
			w.want(2, present, 0)
			w.wantText(w.peer(2, 1).member.Gone(), "rank 0 gave it up: it broke the protocol")
			if w.received(0, 1) != 1 || !errors.Is(w.ranks[1].expired, errs.ErrGivenUp) || w.ranks[0].job.Released() {
				t.Errorf("%d of its messages were taken, and it ends with %v", w.received(0, 1), w.ranks[1].expired)
			}
		})
	}
}

func TestAVerdictThatWaitsKeepsAnIdleRankTicking(t *testing.T) {
	w := newWorld(t, "ab")
	w.talk(0, 1)
	w.exit(1, 0)
	for r := w.ranks[0]; !w.peer(0, 1).gone(); w.Run(tick) {
		if !r.wantsTick {
			t.Fatalf("at %v the rank would fall asleep", w.Now())
		}
		r.wantsTick = false
	}
}

func TestAPeerThatBreaksTheProtocolIsNotTrustedToEndByItself(t *testing.T) {
	w := newWorld(t, "aa", sharedMemory())
	w.talk(0, 1)
	w.ranks[1].Stopped = true
	w.peer(0, 1).pinned = true
	w.peer(0, 1).member.Fault("it lied")
	w.Settle()
	w.want(1, givenUp, 0)
}
