package membership

import (
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestCloseSaysGoodbyeToThoseItHasMetAndWaitsForTheirAcks(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(0, 0, 1)
	w.peer(0, 2)
	w.ranks[0].close()
	w.Progress()
	goodbye := w.Only(wire.KindGoodbye)
	if goodbye.To != 1 || w.ranks[0].ended() {
		t.Fatalf("it sends %v, or does not wait", goodbye)
	}
	w.send(0, 1)
	w.wantAbout(w.until(w.ranks[0].ended), 0)
	w.want(0, left, 1)
	if got := w.sent(wire.KindNext, 0, 1); len(got) != 1 {
		t.Errorf("a frame has followed the goodbye: %v", got)
	}
	if got := w.peer(1, 0).unheeded; !slices.Equal(got, []bool{true}) || w.ranks[0].job.Watch() {
		t.Errorf("rank 1 is told %v of what went unheeded, or a rank that closes starts to watch", got)
	}
}

func TestNoGoodbyeOvertakesAMessageThatIsNotAcknowledged(t *testing.T) {
	w := newWorld(t, "ab", conntest.Trusted())
	w.send(0, 1)
	w.Progress()
	w.ranks[0].close()
	w.Progress()
	if early := w.Sent(wire.KindGoodbye); len(early) != 0 {
		t.Fatalf("it has sent %v", early)
	}
	w.Settle() // no time passes, so the ack comes only if it is asked for
	if !w.ranks[0].ended() || w.received(1, 0) != 1 {
		t.Errorf("it has not ended, or %d messages arrived", w.received(1, 0))
	}
}

func TestAGoodbyeWhoseAckIsLostIsAnsweredAgainAndThenTheRankIsForgotten(t *testing.T) {
	w := newWorld(t, "ab")
	w.talk(0, 1)
	w.ranks[0].close()
	w.Progress()
	w.Only(wire.KindGoodbye).Deliver()
	w.Only(wire.KindStatus).Drop()
	took := w.until(w.ranks[0].ended)
	w.wantAbout(took+w.until(w.peer(1, 0).disconnected), retireAfter)
}

func TestAGoodbyeThatIsNeverAcknowledgedIsWaitedForOnlySoLong(t *testing.T) {
	w := newWorld(t, "ab")
	w.talk(0, 1)
	w.ranks[1].Stopped = true
	w.ranks[0].close()
	w.wantAbout(w.until(w.ranks[0].ended), 2*time.Second)
	w.want(1, present, 0)
}

func TestAPeerThatExitsAfterThisRanksGoodbyeHasLeft(t *testing.T) {
	w := newWorld(t, "ab")
	w.talk(0, 1)
	w.ranks[0].close()
	w.Progress()
	w.exit(1, 0)
	w.until(w.peer(0, 1).gone)
	w.want(1, left, 0)
}

func TestCloseWaitsForAsLongAsMessagesMoveAndThenSaysGoodbyeAnyway(t *testing.T) {
	w := newWorld(t, "abc")
	w.talk(1, 0, 2)
	w.peer(0, 1).occupied = true
	w.ranks[0].close()
	for range 3 {
		w.Run(timeout / 2)
		w.ranks[0].steps++
	}
	w.want(0, present, 1)
	w.want(0, left, 2)
	w.wantAbout(w.until(w.ranks[0].ended), timeout)
	w.want(0, left, 1)
	w.want(1, present, 0)
}

func TestUnderTheWatchNoGoodbyeIsSaidWhileAnyPeerIsOccupied(t *testing.T) {
	w := newWorld(t, "abc").watched()
	w.peer(0, 1).occupied = true
	w.ranks[0].close()
	w.Run(timeout / 2)
	w.want(0, present, 1, 2)
	w.peer(0, 1).occupied = false
	w.wantAbout(w.until(w.ranks[0].ended), 0)
	w.want(0, left, 1, 2)
}

func TestCloseGivesUpAStoppedPeerThatHasNotTakenItsMessagesAndTellsTheOthers(t *testing.T) {
	w := newWorld(t, "aab", sharedMemory()).watched() // silence alone never times such a peer out
	w.ranks[1].Stopped = true
	w.send(0, 1)
	w.ranks[0].close()
	w.wantAbout(w.until(w.ranks[0].ended), timeout)
	w.want(1, givenUp, 0, 2)
	w.want(0, left, 2)
	w.wantText(w.peer(2, 1).member.Gone(), "from a rank that is closing")
	if got := w.peer(0, 1).unheeded; !slices.Equal(got, []bool{false}) {
		t.Errorf("rank 0 is told %v of what went unheeded", got)
	}
}

func TestARankThatFirstSpeaksAfterTheLingeringIsLingeredForAgain(t *testing.T) {
	w := newWorld(t, "ab")
	j := &w.ranks[0].job
	j.BeginClose()
	if !j.Linger(0) || j.LingerAgain() {
		t.Fatal("a rank that has met nobody lingers")
	}
	w.send(1, 0)
	w.Settle()
	if !j.LingerAgain() || j.Linger(0) {
		t.Fatal("it does not wait for the latecomer")
	}
	w.Settle()
	w.want(0, left, 1)
	if !j.Linger(0) || j.LingerAgain() {
		t.Error("it lingers on")
	}
}
