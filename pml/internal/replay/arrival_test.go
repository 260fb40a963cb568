package replay

import (
	"errors"
	"strings"
	"testing"
)

// cutShort has rank 1 send a whole message and the start of another.
func cutShort(j *job) {
	j.ranks[1].send(0, "whole")
	j.ranks[1].cutsShort = true
	j.ranks[1].send(0, "cut short")
}

func sendAgain(r *rank) {
	r.send(0, "whole")
	r.send(0, "cut short")
	r.send(0, "new")
	r.isCaughtUp(true)
}

func TestAReceiveThatADeathCutShortGetsItsMessageFromTheReplacement(t *testing.T) {
	for name, postedFirst := range map[string]bool{"posted before the message came": true, "posted after": false} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 2)
			survivor := j.ranks[0]
			survivor.recv(1)
			if !postedFirst {
				cutShort(j)
			}
			open, later := survivor.recv(1), survivor.recv(1)
			if postedFirst {
				cutShort(j)
			}
			sendAgain(j.replace(1))
			open.has("cut short")
			later.has("new")
			survivor.hasQueued()
		})
	}
}

func TestAQueuedMessageThatADeathCutShortKeepsItsPlace(t *testing.T) {
	j := newJob(t, 3)
	cutShort(j)
	j.ranks[2].send(0, "another rank's")
	sendAgain(j.replace(1))
	j.ranks[0].hasQueued("whole", "cut short", "another rank's", "new")
}

func TestAReceiveThatTakesAHoleWaitsForItToBeFilled(t *testing.T) {
	j := newJob(t, 2)
	cutShort(j)
	r := j.replace(1)
	j.ranks[0].recv(1).has("whole")
	open := j.ranks[0].recv(1)
	open.waits()
	sendAgain(r)
	open.has("cut short")
	j.ranks[0].hasQueued("new")
}

func TestAHoleOutlastsAReplacementThatDiesWhileFillingIt(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[0].recv(1)
	open := j.ranks[0].recv(1)
	cutShort(j)
	j.replace(1)
	cutShort(j)
	sendAgain(j.replace(1))
	open.has("cut short")
	j.ranks[0].hasQueued("new")
}

func TestSeveralHolesAreFilledInOrderAndTheWholeMessagesBetweenThemAreNotRepeated(t *testing.T) {
	j := newJob(t, 2)
	program := func(r *rank, announced bool) {
		for _, payload := range []string{"A", "b", "C", "D"} {
			r.announces = announced && payload != "b"
			r.send(0, payload)
		}
	}
	program(j.ranks[1], true)
	program(j.replace(1), false)
	j.ranks[0].hasQueued("A", "b", "C", "D")
	j.goesOn()
}

func TestADeathLeavesTheUnfinishedMessagesOfOtherRanksAlone(t *testing.T) {
	j := newJob(t, 3)
	receive := j.ranks[0].recv(2)
	j.ranks[2].cutsShort = true
	j.ranks[2].send(0, "on its way")
	j.ranks[2].cutsShort, j.ranks[2].announces = false, true
	j.ranks[2].send(0, "announced")
	j.kill(1)
	if receive.facts.Stage != Receiving {
		t.Error("the receive has been suspended")
	}
	j.ranks[0].recv(2).has("announced")
}

func TestAMessageWhoseReceiveHasFailedIsStoredWhenItComesAgain(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[0].recv(1)
	open := j.ranks[0].recv(1)
	cutShort(j)
	r := j.replace(1)
	open.note.Abandoned()
	open.Finish(errors.New("it has failed"))
	sendAgain(r)
	open.has("")
	j.ranks[0].hasQueued("cut short", "new")
}

func TestAHoleThatWasDiscardedIsNotFilled(t *testing.T) {
	j := newJob(t, 3)
	cutShort(j)
	r := j.replace(1)
	j.ranks[0].discard(1)
	j.ranks[2].send(0, "in its memory")
	sendAgain(r)
	j.ranks[0].hasQueued("whole", "in its memory", "cut short", "new")
}

func TestAReceiveIsNotResumedWhileATransportHasItsBuffer(t *testing.T) {
	j := newJob(t, 2)
	j.ranks[0].recv(1)
	open := j.ranks[0].recv(1)
	cutShort(j)
	open.facts.Lent = true
	r := j.replace(1)
	r.send(0, "whole")
	r.send(0, "cut short")
	open.waits()
	j.ranks[0].hasGivenUp("a transport still has the buffer")
}

func TestAnotherMessageInThePlaceOfAHoleIsAFault(t *testing.T) {
	j := newJob(t, 2)
	cutShort(j)
	r := j.replace(1)
	// It goes round its own log, which would refuse.
	r.world.Carry(Message{Rank: 0, Tag: 7, Payload: []byte("cut short"), Synchronous: true}, new(Note))
	j.settle()
	if faults := j.ranks[0].faults; len(faults) != 1 || !strings.Contains(faults[0], "rank 1: it sent another message") {
		t.Errorf("the faults are %q", faults)
	}
}
