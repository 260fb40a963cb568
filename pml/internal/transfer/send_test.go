package transfer_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestASendEndsOnlyWhenTheReceiverSaysThatItIsDone(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, receive, chunks := p.startChunks(2*chunk + 1)
	for _, f := range chunks {
		p.expectPending(send, receive)
		f.Deliver()
	}
	p.expectEnd(receive, nil)
	p.expectPending(send)
	p.Only(wire.KindDone).Deliver()
	p.expectMoved(send, receive)
	p.expectSent(wire.KindChunk, 3)
}

func TestAnAnnouncementThatFindsNoRoomLeavesNoNameAndIsRegisteredOnce(t *testing.T) {
	p := newPair(t, withMemory(conntest.Trusted()))
	module, send := p.sender.modules[0], p.newSend(2*chunk)
	module.SetFull(true)
	if send.send.Announce(wire.Envelope{}, false) || p.sender.transfers.Announced() != 0 {
		t.Fatal("it counts as announced")
	}
	module.SetFull(false)
	if !send.send.Announce(wire.Envelope{}, false) || p.sender.transfers.Announced() != 1 || module.Regions.Len() != 1 {
		t.Fatalf("%d sends are announced, and %d regions registered", p.sender.transfers.Announced(), module.Regions.Len())
	}
}

func TestARegistrationIsTakenBackAfterReleaseAndNotInsideIt(t *testing.T) {
	p := newPair(t, withMemory(conntest.Trusted()))
	send, _ := p.start(2 * chunk)
	p.Settle()
	send.send.Release()
	regions := p.sender.modules[0].Regions
	if regions.Len() != 1 {
		t.Error("Release has called the module")
	}
	p.Progress()
	if regions.Len() != 0 {
		t.Error("the buffer is still registered")
	}
	// The next send is the same value, and must be registered afresh.
	send, receive := p.start(3 * chunk)
	p.Settle()
	p.expectMoved(send, receive)
	p.expectSent(wire.KindChunk, 0)
}

func TestOnlyALongSendOnARailThatCannotRevokeIsPinned(t *testing.T) {
	for _, c := range []struct {
		size              int
		revocable, pinned bool
	}{{chunk, false, false}, {chunk + 1, false, true}, {chunk + 1, true, false}} {
		rail := withMemory(conntest.Trusted())
		rail.Revocable = c.revocable
		if send, _ := newPair(t, rail).announce(c.size); send.send.Pinned() != c.pinned {
			t.Errorf("%+v is not so", c)
		}
	}
}

func TestARefusalEndsTheSendWithItsReason(t *testing.T) {
	for _, reason := range []wire.Refusal{wire.RefusedRevoked, wire.RefusedClosed, wire.RefusedRemoved} {
		p := newPair(t, conntest.Trusted())
		send, _ := p.announce(chunk)
		p.answer(wire.Refuse{Send: send.send.Name(), Reason: reason}.Encode())
		p.expectEnd(send, transfer.Refused(reason))
		p.expectIdle()
	}
}

func TestARefusalForNoReasonIsAFaultAndStillEndsTheSend(t *testing.T) {
	for _, reason := range []wire.Refusal{wire.RefusedWithdrawn, 99} {
		p := newPair(t, conntest.Trusted())
		send, _ := p.announce(chunk)
		p.answer(wire.Refuse{Send: send.send.Name(), Reason: reason}.Encode())
		p.expectEnd(send, errs.ErrPeerFailed)
		p.expectFault(p.sender, "for no reason")
	}
}

func TestAnAnswerThatTheProtocolDoesNotAllowIsAFault(t *testing.T) {
	// The send has the name 1, and one chunk.
	accept, done := wire.Accept{Send: 1, Size: chunk}.Encode(), wire.Done{Send: 1}.Encode()
	for name, c := range map[string]struct {
		answers []wire.Frame
		fault   string
	}{
		"done with no send":        {[]wire.Frame{wire.Done{Send: 2}.Encode()}, "never made"},
		"done with the name 0":     {[]wire.Frame{wire.Done{}.Encode()}, "never made"},
		"done twice":               {[]wire.Frame{done, done}, "never made"},
		"accept twice":             {[]wire.Frame{accept, accept}, "never made"},
		"refuse after accept":      {[]wire.Frame{accept, wire.Refuse{Send: 1, Reason: wire.RefusedClosed}.Encode()}, "never made"},
		"accept nothing":           {[]wire.Frame{wire.Accept{Send: 1}.Encode()}, "more than was announced"},
		"accept too much":          {[]wire.Frame{wire.Accept{Send: 1, Size: chunk + 1}.Encode()}, "more than was announced"},
		"reserve with no withdraw": {[]wire.Frame{wire.Reserved{Send: 1}.Encode()}, "withdrawal that was never made"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, conntest.Trusted())
			send, _ := p.announce(chunk)
			for _, f := range c.answers {
				p.answer(f)
			}
			p.expectFault(p.sender, c.fault)
			if len(send.ends) > 1 {
				t.Errorf("the send has ended with %v", send.ends)
			}
		})
	}
}

func TestAReceiverThatAcceptsTooManyAtOnceIsAtFault(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	for i := range 65 {
		if len(p.sender.Faults) > 0 {
			t.Fatalf("it is at fault after %d", i)
		}
		p.answer(wire.Accept{Send: p.newSend(1).send.Name(), Handle: uint64(i), Size: 1}.Encode())
	}
	p.expectFault(p.sender, "more than was announced")
}

func TestAFinalWithdrawalEndsTheSendWhenTheReceiverRefusesIt(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, _ := p.announce(chunk)
	send.send.Withdraw(context.Canceled, 5, 6, false)
	send.send.Withdraw(context.DeadlineExceeded, 5, 6, false)
	p.Progress()
	if got, want := wire.DecodeWithdraw(p.Only(wire.KindWithdraw).Header), (wire.Withdraw{Comm: 5, Tag: 6, Send: 1}); got != want {
		t.Errorf("got %+v; want %+v", got, want)
	}
	p.sender.transfers.Overdue()
	if !p.sender.transfers.MayAnnounce(false) {
		t.Error("an answer is waited for, though a final withdrawal may have none")
	}
	p.expectPending(send)
	p.answer(wire.Refuse{Send: 1, Reason: wire.RefusedWithdrawn}.Encode())
	p.expectEnd(send, context.Canceled)
	p.expectIdle()
}

func TestATentativeWithdrawalIsRetractedOnceTheMessageIsReserved(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, _ := p.announce(chunk)
	send.send.Withdraw(context.Canceled, 0, 0, true)
	p.answer(wire.Reserved{Send: 1, Reserved: true}.Encode())
	p.expectEnd(send, context.Canceled)
	p.expectIdle()
	if got := wire.DecodeRetract(p.Only(wire.KindRetract).Header); got != (wire.Retract{Send: 1, Retracted: true}) {
		t.Errorf("the last word is %+v", got)
	}
}

func TestAWithdrawalThatComesTooLateLetsTheSendSucceed(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, receive := p.start(chunk)
	send.send.Withdraw(context.Canceled, 0, 0, true)
	p.Settle()
	p.answer(wire.Reserved{Send: 1}.Encode())
	p.expectMoved(send, receive)
	p.expectSent(wire.KindRetract, 0)
}

func TestASendThatHasBeenAcceptedCannotBeWithdrawn(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, receive, _ := p.startChunks(chunk)
	send.send.Withdraw(context.Canceled, 0, 0, true)
	p.Settle()
	p.expectMoved(send, receive)
	p.expectSent(wire.KindWithdraw, 0)
}

func TestAReceiverThatReservesWhatItHasAcceptedIsAtFault(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	send, _ := p.start(chunk)
	send.send.Withdraw(context.Canceled, 0, 0, true)
	p.Only(wire.KindAccept).Deliver()
	p.answer(wire.Reserved{Send: 1, Reserved: true}.Encode())
	p.expectFault(p.sender, "withdrawal that was never made")
	p.expectPending(send)
}

// handOver has a successor finish a send, whose own buffer the program then writes over.
func (p *pair) handOver(send *op) (successor *op, message []byte) {
	message = bytes.Clone(send.buf)
	successor = p.sender.newOp(make([]byte, send.send.Lacking()))
	successor.send = send.send.HandOver(successor, successor.buf)
	p.sender.transfers.Overdue()
	send.send.Release()
	clear(send.buf)
	return successor, message
}

func TestASenderThatTiresOfWaitingKeepsTheMessageAndAnnouncesNoMoreUntilItIsAnswered(t *testing.T) {
	rail := withMemory(conntest.Trusted())
	rail.Revocable = true
	p := newPair(t, rail)
	send, announcement := p.announce(3 * chunk)
	send.send.Withdraw(context.Canceled, 0, 0, true)
	successor, message := p.handOver(send)
	if x := &p.sender.transfers; x.MayAnnounce(false) || !x.MayAnnounce(true) {
		t.Error("only an urgent send may be announced now")
	}
	p.answer(wire.Reserved{Send: 1, Reserved: true}.Encode())
	if wire.DecodeRetract(p.Only(wire.KindRetract).Header).Retracted || !p.sender.transfers.MayAnnounce(false) {
		t.Error("the message is retracted, or others are still held back")
	}
	receive := p.match(announcement, len(message)) // the region that it offers has been revoked
	p.Settle()
	p.expectMoved(successor, receive)
	p.expectPending(send)
	if !bytes.Equal(receive.buf, message) {
		t.Error("the receiver has other bytes than the program sent")
	}
}

func TestASuccessorRetransmitsFromItsOwnCopy(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	send, receive, chunks := p.startChunks(4 * chunk)
	chunks[0].Deliver()
	chunks[2].Deliver()
	for _, f := range p.Held(wire.KindChunk) {
		f.Drop()
	}
	p.Settle()
	successor, message := p.handOver(send)
	p.Run(p.PeerTimeout() / 4)
	p.expectEnd(successor, nil)
	p.expectPending(send)
	p.expectIdle()
	if !bytes.Equal(receive.buf, message) {
		t.Error("the receiver has other bytes than the program sent")
	}
}

func TestASenderWithManyAnnouncementsOutAsksOnceForRoomAndKeepsWithinIt(t *testing.T) {
	p := newPair(t, conntest.Trusted())
	x := &p.sender.transfers
	announceAll := func() {
		for x.MayAnnounce(false) && x.Announced() < 1000 {
			p.announce(1)
		}
		p.Progress()
	}
	announceAll()
	announceAll()
	p.expectSent(wire.KindAskRoom, 1)
	if x.Announced() != 64 || !x.AskedRoom() || !x.MayAnnounce(true) {
		t.Fatalf("%d are announced; asked: %v", x.Announced(), x.AskedRoom())
	}
	p.answer(wire.Room{Count: 10}.Encode())
	announceAll()
	if x.Announced() != 74 {
		t.Errorf("with room for 10 more, %d are announced", x.Announced())
	}
}

func TestAbandonedTransfersLeaveNothingAndAreNotReported(t *testing.T) {
	p := newPair(t, conntest.BestEffort())
	send, receive, chunks := p.startChunks(3 * chunk)
	send.send.Abandon()
	send.send.Release()
	receive.receive.Abandon()
	waiting := p.receiver.newOp(make([]byte, 1))
	p.receiver.transfers.Receive(waiting, waiting.buf, 9, nil).Abandon()
	chunks[0].Deliver()
	for _, s := range []*side{p.sender, p.receiver} {
		s.transfers.Trim()
		s.endpoint.Trim(0)
	}
	p.Settle()
	p.expectPending(send, receive, waiting)
	p.expectIdle()
	if p.Ranks[0].Endpoint.HasTimers() || !bytes.Equal(receive.buf, make([]byte, 3*chunk)) {
		t.Error("a chunk is still timed, or has been stored")
	}
}
