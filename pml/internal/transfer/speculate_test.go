package transfer_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// offer announces a send, and delivers nothing.
func (p *pair) offer(size int) *op {
	p.t.Helper()
	o := p.newSend(size)
	if !o.send.Announce(wire.Envelope{}, false) {
		p.t.Fatal("the announcement was refused")
	}
	p.Progress()
	return o
}

// post has the next announcement find a receive of some size.
func (p *pair) post(size int) *op {
	o := p.receiver.newOp(make([]byte, size))
	p.receiver.onAnnounce = func(a transfer.Announcement) {
		o.receive = p.receiver.transfers.Expected(o, o.buf, a)
	}
	return o
}

// movePosted moves a message whose receive is posted, and reports whether it was speculative.
func (p *pair) movePosted() (speculative bool) {
	p.t.Helper()
	receive, send := p.post(3*chunk), p.offer(3*chunk)
	speculative = len(p.Held(wire.KindChunk)) > 0
	p.Settle()
	p.expectMoved(send, receive)
	return speculative
}

// untilItSpeculates returns how many messages have to find their receives posted before one is speculative.
func (p *pair) untilItSpeculates() (messages int) {
	for messages < 1000 && !p.movePosted() {
		messages++
	}
	return messages
}

// miss sends a message whose receive comes late.
func (p *pair) miss() {
	p.t.Helper()
	p.receiver.onAnnounce = p.receiver.transfers.Unexpected
	send := p.offer(3 * chunk)
	announcement := p.Only(wire.KindSpeculative)
	p.Run(2 * p.PeerTimeout()) // no chunk may count as stalled meanwhile
	receive := p.match(announcement, 3*chunk)
	p.Settle()
	p.expectMoved(send, receive)
}

func TestAMessageWhoseReceiveIsPostedArrivesWithNoAnswer(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.untilItSpeculates()
	receive, send := p.post(3*chunk), p.offer(3*chunk)
	for _, f := range p.Held(wire.KindSpeculative, wire.KindChunk) {
		f.Deliver()
	}
	p.expectEnd(receive, nil)
	p.Settle()
	p.expectMoved(send, receive)
}

func TestEachMissMakesASenderWaitLongerBeforeItSpeculatesAgain(t *testing.T) {
	p := newPair(t, conntest.Sound())
	var waits []int
	for range 4 {
		waits = append(waits, p.untilItSpeculates())
		p.miss()
	}
	if want := []int{2, 8, 16, 30}; !slices.Equal(waits, want) {
		t.Errorf("it has speculated after %v messages; want %v", waits, want)
	}
}

func TestNothingIsSpeculativeInSharedMemory(t *testing.T) {
	if messages := newPair(t, conntest.Trusted()).untilItSpeculates(); messages < 1000 {
		t.Errorf("message %d was speculative", messages)
	}
}

func TestChunksThatOvertakeTheirAnnouncementOrAreTooManyAreSentAgain(t *testing.T) {
	for _, wanted := range []int{0, chunk + 1, 3 * chunk} {
		p := newPair(t, conntest.Sound())
		p.untilItSpeculates()
		receive, send := p.post(wanted), p.offer(3*chunk)
		if wanted == len(send.buf) {
			p.Held(wire.KindChunk)[1].DeliverPart(10)
		}
		p.Settle()
		p.expectMoved(send, receive)
	}
}

func TestASpeculativeSendCanBeWithdrawn(t *testing.T) {
	p := newPair(t, conntest.Sound())
	p.untilItSpeculates()
	p.receiver.onAnnounce = p.receiver.transfers.Unexpected
	send := p.offer(3 * chunk)
	name := send.send.Name()
	send.send.Withdraw(context.Canceled, 0, 0, false)
	p.Settle()
	p.answer(wire.Refuse{Send: name}.Encode())
	p.expectEnd(send, context.Canceled)
	p.expectIdle()
}

// The rails take chunks of different lengths, of which the longest are followed by their sums.
func TestWhateverTheRailsDoASpeculativeSendOrATailArrivesWhole(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		rails := []conntest.Rail{withLongChunks(conntest.Sound()), rapid.SampledFrom([]conntest.Rail{conntest.Sound(), conntest.BestEffort()}).Draw(rt, "rail")}
		rails[1].MaxPayload, rails[1].Priority = rapid.SampledFrom([]int{50_001, longChunk}).Draw(rt, "payload"), -rapid.IntRange(0, 1).Draw(rt, "standby")
		p := newPair(t, rails...)
		p.untilItSpeculates()
		size := rapid.IntRange(chunk+1, 4*longChunk).Draw(rt, "size")
		receive, send := p.post(size), p.offer(size)
		message, handOverAt := slices.Clone(send.buf), rapid.IntRange(0, 40).Draw(rt, "hand over at")
		for step := range 40 {
			held, action := p.Held(), rapid.IntRange(0, 8).Draw(rt, "action")
			switch {
			case step == handOverAt && len(send.ends) == 0:
				send, _ = p.handOver(send)
			case action == 0 || len(held) == 0:
				p.Pass(30 * time.Millisecond)
			default:
				f := held[rapid.IntRange(0, len(held)-1).Draw(rt, "frame")]
				mishandle(p, f, rails[f.Rail], action)
			}
		}
		p.Run(p.PeerTimeout() / 2)
		if succeeded := []error{nil}; !slices.Equal(send.ends, succeeded) || !slices.Equal(receive.ends, succeeded) || !slices.Equal(message, receive.buf) {
			rt.Fatalf("the send has ended with %v, and the receive with %v; faults: %q, %q", send.ends, receive.ends, p.sender.Faults, p.receiver.Faults)
		}
	})
}

func TestChunkAcksThatOvertakeAnAcceptAreNoFault(t *testing.T) {
	p := newPair(t, conntest.Sound(), conntest.Sound())
	p.untilItSpeculates()
	p.post(chunk)
	first := p.newSend(chunk) // too short to be speculative
	first.send.Announce(wire.Envelope{}, false)
	p.Progress()
	p.Only(wire.KindAnnounce).Deliver()
	accept := p.Only(wire.KindAccept) // it is slow, and so the dones behind it wait
	for range 64 {
		p.post(3 * chunk)
		p.offer(3 * chunk)
		p.Only(wire.KindSpeculative).Deliver()
		for _, f := range p.Held(wire.KindChunk) {
			f.Deliver()
			for _, ack := range p.Held(wire.KindChunkAck) {
				ack.Deliver()
			}
		}
	}
	accept.Deliver()
	if len(p.sender.Faults) > 0 {
		t.Fatal(p.sender.Faults)
	}
}
