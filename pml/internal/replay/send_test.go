package replay

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func (r *rank) sendSynchronous(to int, payload string) *op {
	return r.sendOn(r.world, Message{Rank: to, Payload: []byte(payload), Synchronous: true})
}

func TestAStandardSendThatIsWithdrawnSucceedsAndItsMessageStillGoes(t *testing.T) {
	j := newJob(t, 2)
	j.kill(1)
	send := j.ranks[0].send(1, "logged")
	send.Withdraw(context.Canceled)
	send.is(nil)
	r := j.start(1)
	r.join()
	r.hasQueued("logged")
	j.goesOn()
}

func TestASynchronousSendWaitsForTheReceiveOfTheReplacement(t *testing.T) {
	j := newJob(t, 2)
	send := j.ranks[0].sendSynchronous(1, "hello")
	j.kill(1)
	if send.note.Carrier() != nil {
		t.Error("the send still names the carrier that went to the dead rank")
	}
	r := j.start(1)
	r.join()
	send.waits()
	if send.note.Carrier() == nil {
		t.Error("the send has no carrier to the replacement")
	}
	r.recv(0).has("hello")
	send.is(nil)
}

func TestWithdrawingASynchronousSendRulesReplayOut(t *testing.T) {
	j := newJob(t, 2)
	send := j.ranks[0].sendSynchronous(1, "hello")
	send.Withdraw(context.Canceled)
	send.is(context.Canceled)
	j.goesOn()
	j.kill(1)
	j.ranks[0].hasGivenUp("rank 0 has withdrawn a synchronous send")
}

func TestASynchronousSendThatIsWithdrawnBeforeItLeavesNeverGoes(t *testing.T) {
	j := newJob(t, 3)
	r := j.ranks[0]
	j.delays = func(p packet) bool { return p.frame.Kind == wire.KindOutcomesAck }
	r.Choose(r.world, 7)
	send := r.sendSynchronous(2, "withdrawn")
	send.Withdraw(context.Canceled)
	send.is(context.Canceled)
	j.delays = nil
	r.send(2, "next")
	j.ranks[2].hasQueued("next")
}

func TestCloseFailsTheSendsThatWaitAndFreesTheLogs(t *testing.T) {
	j := newJob(t, 2)
	r := j.ranks[0]
	j.kill(1)
	send := r.send(1, "never")
	r.closing = true
	j.pass(2 * patience)
	r.Close()
	send.is(errs.ErrClosed)
	j.goesOn()
	if heap, spilled := r.LogBytes(); heap+spilled != 0 {
		t.Errorf("the logs take %d and %d bytes", heap, spilled)
	}
}

func TestALogThatCannotBeKeptRulesReplayOutAndTheMessageStillGoes(t *testing.T) {
	j := newJob(t, 2, func(j *job) { j.config.Memory, j.config.Dir = 0, filepath.Join(t.TempDir(), "missing") })
	j.ranks[0].send(1, "hello")
	j.ranks[1].hasQueued("hello")
	j.kill(1)
	j.ranks[0].hasGivenUp("rank 0 could not keep its log")
}

// longLog returns a replacement for which rank 0 has three times as many messages as it may
// announce at once.
func longLog(t *testing.T) (*job, *rank) {
	j := newJob(t, 3)
	for range 3 * spareCarriers {
		j.ranks[0].send(1, "").report()
	}
	j.ranks[0].announces = true
	return j, j.replace(1)
}

func (r *rank) hasAnnouncements(spares int) {
	// The program has had one send at a time.
	if got, want := len(r.unexpected), spares*spareCarriers+1; got != want {
		r.job.t.Helper()
		r.job.t.Fatalf("%d messages are announced, and %d should be", got, want)
	}
}

func TestCarriersAreCountedWhileTheyAreUnderWay(t *testing.T) {
	j, _ := longLog(t)
	sender := j.ranks[0]
	if got := sender.Carriers(); got == 0 || got != len(sender.carriers) {
		t.Errorf("%d carriers are counted, and %d are under way", got, len(sender.carriers))
	}
	j.kill(1)
	if got := sender.Carriers(); got != 0 {
		t.Errorf("%d carriers are counted after their peer has died", got)
	}
}

func TestALongLogIsAnnouncedAsItIsReceivedOrAskedFor(t *testing.T) {
	j, r := longLog(t)
	r.hasAnnouncements(1)
	r.recv(0).is(nil)
	j.pass(3 * time.Second)
	r.hasAnnouncements(1)

	r.polled = true
	j.pass(time.Second)
	r.hasAnnouncements(2)
}

func TestAReplacementAsksForMoreIfItSleepsForAMessageThatIsNotAnnounced(t *testing.T) {
	j, r := longLog(t)
	r.recv(2).facts.Awaited = true
	j.pass(2 * time.Second)
	r.hasAnnouncements(1)

	otherTag := r.newOp(r.world, Receive, 0)
	otherTag.facts.Stage, otherTag.facts.Awaited = Posted, true
	j.pass(time.Second)
	r.hasAnnouncements(2)
}

func TestAskingForMoreIsInVainWhileThereAreSpareCarriers(t *testing.T) {
	j := newJob(t, 2)
	r := j.ranks[0]
	r.hear(1, wire.Bare(wire.KindMore))
	if asked := r.peer(1).asked; asked != 0 {
		t.Errorf("%d more carriers are allowed", asked)
	}
	j.goesOn()
}

func TestAFragileStepCarriesTheWholeLog(t *testing.T) {
	j, r := longLog(t)
	j.ranks[0].enterStep(contract.Leaving)
	if got := len(r.unexpected); got != 3*spareCarriers {
		t.Errorf("%d messages are announced", got)
	}
}

// A program that never saves may make and free communicators for ever.
func TestLanesAreBoundedWithNoCheckpoint(t *testing.T) {
	j := newJob(t, 2)
	j.step(contract.Restoring, 0)
	r := j.ranks[0]
	for n := range uint64(maxLanes + 10) {
		if crowded := r.Crowded(); n <= maxLanes && crowded != (n >= maxLanes*3/4) {
			t.Fatalf("with %d lanes crowded is %t", n, crowded)
		}
		send := r.sendOn(&comm{r, 4 * n}, Message{Rank: 1})
		send.is(nil)
		send.report()
		j.ranks[1].discard(0)
	}
	if sent, heard := len(r.peer(1).sent), len(j.ranks[1].peer(0).heard); sent > maxLanes || heard > maxLanes {
		t.Errorf("the sender remembers %d lanes, and the receiver %d", sent, heard)
	}
	j.goesOn()
	j.kill(1)
	r.hasGivenUp("too many communicators")
}
