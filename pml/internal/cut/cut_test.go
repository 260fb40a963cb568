package cut

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestACutHasTheUnreportedMessagesInTheOrderInWhichTheyArrived(t *testing.T) {
	j := newJob(t, 3)
	r := j.ranks[0]
	r.free(j.ranks[1].send(0, "reported"))
	j.ranks[2].send(0, "queued")
	j.ranks[1].sendToReceive(0, "matched")
	r.send(0, "from itself")
	j.ranks[2].sendToReceive(0, "scattered, and longer than the others").givenUp = true
	j.ranks[1].send(0, "")
	j.succeeds(0)
	r.captures("queued", "matched", "from itself", "scattered, and longer than the others", "")
	j.ranks[1].captures()
}

func TestEveryRankWaitsForAMessageThatIsOnItsWay(t *testing.T) {
	j := newJob(t, 3)
	j.ranks[1].send(2, "quick")
	j.ranks[1].sent[2]++
	j.at(time.Second, func() { j.ranks[2].arrive(1, 0, 4, []byte("slow")) })
	j.succeeds(time.Second)
	j.ranks[2].captures("quick", "slow")
}

func TestASendThatHasYetToLeaveIsCounted(t *testing.T) {
	j := newJob(t, 2)
	sender := j.ranks[1]
	sender.leaving = "send"
	j.at(time.Second, func() {
		sender.send(0, "backlogged")
		sender.leaving = ""
	})
	j.succeeds(time.Second)
	j.ranks[0].captures("backlogged")
}

func TestAMessageFromAfterItsSendersCutIsLeftOut(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[1].send(0, "before")
	j.ranks[0].arrive(1, 0, 5, []byte("after"))
	j.succeeds(0)
	j.ranks[0].captures("before")
}

func TestAMessageOfAnEarlierIncarnationIsInTheCutThoughNobodyCountsIt(t *testing.T) {
	j := newJob(t, 2)
	r := j.ranks[0]
	r.tracker.Outlived(r.arrive(1, 0, 3, []byte("old")))
	j.succeeds(0)
	r.captures("old")
}

func TestACutAmongSomeRanksNamesSourcesAsMembersAndIgnoresTheOthers(t *testing.T) {
	j := newJob(t, 4)
	j.comm.members = []int{3, 1}
	j.ranks[3].send(1, "inside")
	j.ranks[3].send(0, "to a rank outside")
	orphan := j.ranks[1].arrive(2, stored.Announced|stored.Orphaned, 5, nil)
	j.ranks[1].tracker.Outlived(orphan)
	j.succeeds(0)
	j.ranks[1].captures("inside")
	var got Envelope
	lost, saving := j.ranks[1].cut.Capture(func(m Envelope, _ []byte) error {
		got = m
		return nil
	})
	if want := (Envelope{Pattern{j.comm, 0, 7}, 6, 9}); got != want || lost != nil || saving != nil {
		t.Errorf("the envelope is %+v, and the errors are %v and %v", got, lost, saving)
	}
}

func TestACutWaitsUntilItsMessagesAreWhole(t *testing.T) {
	j := newJob(t, 2)
	r := j.ranks[0]
	receive := j.ranks[1].sendToReceive(0, "being received")
	receive.pending = true
	j.at(time.Second, func() { receive.pending = false })
	j.succeeds(time.Second)

	ref := j.ranks[1].send(0, "being stored")
	r.store.At(ref).Flags = stored.Partial
	j.at(time.Second, func() { r.store.At(ref).Flags = 0 })
	j.succeeds(time.Second)
	r.captures("being received", "being stored")
}

func TestAMessageThatItsSenderRetractsIsNotInTheCut(t *testing.T) {
	j := newJob(t, 2)
	r := j.ranks[0]
	ref := j.ranks[1].announce(0, 5)
	r.reservations = 1
	j.at(time.Second, func() {
		r.free(ref)
		r.reservations = 0
	})
	j.succeeds(time.Second)
	r.captures()
}

func TestAnAnnouncedMessageIsPulledOnceKeepsItsPlaceAndIsReceivedAfterwards(t *testing.T) {
	j := newJob(t, 2)
	r, room := j.ranks[0], new(countingRoom)
	r.room = room.take
	offer := wire.NewKeys(nil, "shm").With(0, btl.Key{1, 2, 3})
	j.ranks[1].sent[0]++
	ref := r.arrive(1, stored.Announced, 4, offer)
	j.ranks[1].send(0, "short")
	j.at(time.Second, func() { r.pulls[0].finish("long") })
	j.succeeds(time.Second)
	r.captures("long", "short")
	j.succeeds(0)
	r.captures("long", "short")
	if len(r.pulls) != 1 || !bytes.Equal(r.pulls[0].region, offer) || room.out != 1 {
		t.Fatalf("the pulls are %v, and %d payloads are out", r.pulls, room.out)
	}

	buf, err := make([]byte, 4), errors.New("it is not done")
	r.tracker.Consume(ref, buf, func(outcome error) { err = outcome })
	r.free(ref)
	if string(buf) != "long" || err != nil || room.out != 0 {
		t.Errorf("the receive has %q and the error %v, and %d payloads are out", buf, err, room.out)
	}
}

func TestAReceiveGetsTheOutcomeOfAPullThatOutlastsItsCut(t *testing.T) {
	for want, outcome := range map[string]error{"long": nil, "....": errDead} {
		j := newJob(t, 2)
		r, room := j.ranks[0], new(countingRoom)
		r.room = room.take
		ref := j.ranks[1].announce(0, 4)
		j.fails(time.Second, context.DeadlineExceeded, "rank 0 has yet to get all of a message of 4 bytes from rank 1 with tag 7")

		buf, outcomes := []byte("...."), []error(nil)
		r.tracker.Consume(ref, buf, func(err error) { outcomes = append(outcomes, err) })
		r.free(ref)
		if len(outcomes) != 0 || room.out != 1 {
			t.Fatalf("during the pull the outcomes are %v, and %d payloads are out", outcomes, room.out)
		}
		copy(r.pulls[0].buf, "long")
		r.pulls[0].done(outcome)
		if string(buf) != want || len(outcomes) != 1 || !errors.Is(outcomes[0], outcome) || room.out != 0 {
			t.Errorf("the receive has %q and the outcomes %v, and %d payloads are out", buf, outcomes, room.out)
		}
	}
}

func TestAFailedPullOfAMessageThatIsGoneLeavesItsSuccessorAlone(t *testing.T) {
	j := newJob(t, 2)
	r := j.ranks[0]
	ref := j.ranks[1].announce(0, 4)
	j.fails(time.Second, context.DeadlineExceeded, "has yet to get all of")
	r.free(ref)
	j.ranks[1].send(0, "in its memory")
	r.pulls[0].done(errDead)
	j.succeeds(0)
	r.captures("in its memory")
}

func TestAMessageThatIsWithdrawnWhileRoomIsFoundLeavesTheCut(t *testing.T) {
	j := newJob(t, 2)
	r, room := j.ranks[0], new(countingRoom)
	ref := j.ranks[1].announce(0, 4)
	r.room = func(size int) ([]byte, func(), error) {
		if !r.unlocked {
			t.Error("the room is asked with the engine locked")
		}
		r.free(ref)
		j.ranks[1].send(0, "in its memory")
		return room.take(size)
	}
	j.succeeds(0)
	r.captures()
	if len(r.pulls) != 0 || room.out != 0 {
		t.Errorf("there are %d pulls, and %d payloads are out", len(r.pulls), room.out)
	}
}

func TestAMessageThatCannotBeSavedFailsTheAttemptEverywhere(t *testing.T) {
	errFull, errRevoked := errors.New("the disk is full"), errors.New("it is revoked")
	const message = "a message of 4 bytes from rank 0 with tag 7 on communicator world"
	for name, c := range map[string]struct {
		story  func(j *job, from, to *rank)
		cause  error
		reason string
	}{
		"its communicator is not protected": {func(_ *job, from, to *rank) {
			from.send(1, "lost")
			to.unprotected = true
		}, errs.ErrInvalid, message + " is waiting"},
		"there is no room": {func(_ *job, from, to *rank) {
			from.announce(1, 4)
			to.room = func(int) ([]byte, func(), error) { return nil, nil, errFull }
		}, errFull, "there is no room for " + message},
		"its pull fails": {func(j *job, from, to *rank) {
			from.announce(1, 4)
			j.at(tick, func() { to.pulls[0].done(errDead) })
		}, errDead, message + " is lost"},
		"it is an orphan": {func(_ *job, from, to *rank) {
			to.store.Orphan(from.announce(1, 4))
		}, errDead, message + " is lost"},
		"its receive fails": {func(_ *job, from, _ *rank) {
			from.sendToReceive(1, "lost").err = errDead
		}, errDead, message + " is lost"},
		"its communicator is revoked": {func(j *job, from, to *rank) {
			ref := from.announce(1, 4)
			to.room = func(size int) ([]byte, func(), error) {
				j.comm.broken = errRevoked
				to.free(ref)
				return make([]byte, size), nil, nil
			}
		}, errRevoked, message + " is lost"},
		"the engine closes while room is found": {func(_ *job, from, to *rank) {
			from.announce(1, 4)
			to.room = func(size int) ([]byte, func(), error) {
				to.thawed = errClosing
				return make([]byte, size), nil, nil
			}
		}, errClosing, "rank 1 cannot take part"},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3)
			c.story(j, j.ranks[0], j.ranks[1])
			j.fails(0, c.cause, c.reason)
		})
	}
}

func TestMessagesThatMetReceivesBeforeTheTrackerAreSavedOnlyIfTheirOrderCannotMatter(t *testing.T) {
	j := newJob(t, 3)
	r := j.ranks[0]
	claimed, queued := j.ranks[1].send(0, "claimed"), j.ranks[1].send(0, "queued")
	r.queue[0].Claim = Pattern{j.comm, 1, 7}
	receive := j.ranks[2].sendToReceive(0, "matched")
	receive.order = 0
	r.tracker = NewTracker(&r.store, []stored.Ref{claimed}, []stored.Ref{queued})
	j.succeeds(0)
	r.captures("matched", "claimed", "queued")

	receive.asked.Source = Any
	j.fails(0, errs.ErrInvalid, "and another like it met their receives before checkpointing began")
}

func TestARestoredMessageIsInTheNextCut(t *testing.T) {
	j := newJob(t, 2)
	r := j.ranks[0]
	p, err := NewPayload(nil, 5)
	if err != nil {
		t.Fatal(err)
	}
	copy(p.Bytes(), "saved")
	r.queue = append(r.queue, Stored{Ref: r.tracker.Restore(match.KeyOf(1, 7), 5, 0, p), Comm: j.comm})
	p.Drop()
	j.ranks[1].send(0, "new")
	j.succeeds(0)
	r.captures("saved", "new")
}

func TestCaptureStopsAtTheFirstErrorOfSave(t *testing.T) {
	j := newJob(t, 1)
	r := j.ranks[0]
	first, second := r.send(0, "first"), r.send(0, "second")
	j.succeeds(0)
	errFull := errors.New("the disk is full")
	lost, saving := r.cut.Capture(func(Envelope, []byte) error { return errFull })
	if lost != nil || !errors.Is(saving, errFull) || !r.tracker.Captured(first) || r.tracker.Captured(second) {
		t.Errorf("the errors are %v and %v, and captured is %t and %t", lost, saving, r.tracker.Captured(first), r.tracker.Captured(second))
	}
}

func TestAPayloadOutlastsAnEngineThatClosesWhileItIsBeingSaved(t *testing.T) {
	j := newJob(t, 1)
	r, room := j.ranks[0], new(countingRoom)
	r.room = room.take
	ref := r.announce(0, 4)
	r.send(0, "never saved")
	j.at(tick, func() { r.pulls[0].finish("long") })
	j.succeeds(tick)
	lost, saving := r.cut.Capture(func(Envelope, []byte) error {
		r.thawed = errClosing
		r.free(ref)
		if room.out != 1 {
			t.Error("the payload has gone back to its allocator")
		}
		return nil
	})
	if lost == nil || !strings.Contains(lost.Error(), "the cut is over") || saving != nil || room.out != 0 {
		t.Errorf("the errors are %v and %v, and %d payloads are out", lost, saving, room.out)
	}
}
