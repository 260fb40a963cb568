package pml

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
)

func TestALoanThatEndsInsideAnInlineSendDoesNotShareItsOp(t *testing.T) {
	r := newRig(t, trustedRail)
	r.rail.borrows = true
	r.World().Isend([]byte("a"), Layout{}, 1, 0, Standard).Detach()
	send := r.World().Isend([]byte("b"), Layout{}, 1, 0, Standard)
	recv := r.World().Irecv(nil, Layout{}, 1, 0)
	if send.o == recv.o {
		t.Fatal("a send and a receive have one op")
	}
	r.inPoll(func(btl.Sink) { r.rail.handBack() })
	r.expect(send, nil)
}

func TestNoModuleIsCalledAfterItsClose(t *testing.T) {
	r := newRig(t, trustedRail)
	r.World().Isend(make([]byte, 1000), Layout{}, 1, 0, Standard)
	accept := r.header(kindAccept)
	accept.putU32(atSend, r.rail.last().u32(atAnnounced))
	accept.putU64(atWanted, 1000)
	accept[1] |= byte(flagAckNow)
	r.rail.full = true
	r.arrive(accept, nil)
	task := r.Go(func(context.Context) (Status, error) { return Status{}, nil })
	r.Abort()

	r.rail.sink.Room(1)
	r.waiters.briefSpin = 1
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if WaitWhileSound(ctx, []Request{task}) != 0 {
		t.Error("a task that never ran is complete")
	}
}

func TestAFrameDelayedForHalfTheRangeOfCreditGrantsNothing(t *testing.T) {
	r := newRig(t, soundRail)
	delayed := r.header(kindStatus)
	r.expect(r.World().Isend(nil, Layout{}, 1, 0, Standard), nil)
	r.ack++
	for range 3 {
		r.granted += 1 << 30
		r.arrive(r.header(kindStatus), nil)
	}
	r.arrive(delayed, nil)
	if got := r.peer(1).allowance.granted; got != r.granted {
		t.Errorf("the grant is %d, want %d", got, r.granted)
	}
}

func TestAVerdictExplainsARankThatNoRailReaches(t *testing.T) {
	r := newRig(t, trustedRail)
	r.expect(r.World().Irecv(nil, Layout{}, 2, 0), ErrUnreachable)
	r.PeerFailed(2, 0, nil)
	r.expect(r.World().Irecv(nil, Layout{}, 2, 0), ErrPeerFailed)

	r = newRig(t, trustedRail)
	r.PeerLeft(2, 0)
	r.expect(r.World().Isend(nil, Layout{}, 2, 0, Standard), ErrPeerClosed)
}

func TestAVerdictThatComesBeforeTheCardBindsOnlyItsIncarnation(t *testing.T) {
	for incarnation, want := range []error{ErrPeerFailed, nil} {
		r := newRig(t, trustedRail)
		r.PeerFailed(2, 0, nil)
		r.Progress()
		if err := r.AddPeers(cardOf(t, 2, uint32(incarnation))); err != nil {
			t.Fatal(err)
		}
		r.expect(r.World().Isend(nil, Layout{}, 2, 0, Standard), want)
		if refused := slices.Contains(r.rail.removed, 2); refused != (want != nil) {
			t.Errorf("incarnation %d: refused by the rail: %v", incarnation, refused)
		}
	}
}

func TestASecondDeathOfARankMustBeAcknowledgedToo(t *testing.T) {
	r := newRig(t, trustedRail)
	if err := r.AddPeers(cardOf(t, 1, 1)); err != nil {
		t.Fatal(err)
	}
	r.World().AcknowledgeFailed()
	r.PeerFailed(1, 1, nil)
	r.Progress()
	r.expect(r.World().Irecv(nil, Layout{}, AnySource, 0), ErrPeerFailed)
}

func TestANonMemberCannotKeepALaneThatItOpenedEarly(t *testing.T) {
	r, id := newRig(t, trustedRail), worldID.Child(0)
	announce, withdraw := r.header(kindAnnounce), r.header(kindWithdraw)
	for _, h := range []header{announce, withdraw} {
		h.putU64(atComm, uint64(id))
		r.arrive(h, nil)
	}
	c, err := r.AddComm(id, []int{0, 2})
	if err != nil {
		t.Fatal(err)
	}
	recv, eager := c.Irecv(nil, Layout{}, AnySource, 0), r.header(kindEager)
	eager.putU64(atComm, uint64(id))
	r.arrive(eager, nil)
	if recv.Ready() || !slices.Equal(r.World().Failed(), []int{1}) {
		t.Errorf("received: %v; failed: %v", recv.Ready(), r.World().Failed())
	}
}

func TestAPeerThatTakesNoRefusalsCannotQueueThemWithoutLimit(t *testing.T) {
	r := newRig(t, trustedRail)
	r.rail.full = true
	r.World().Remove()
	// A ring of one place stands for a full one, since only its length counts.
	r.peer(1).control = controlQueue{items: make([]controlFrame, 1), len: 1 << 25}
	r.arrive(r.header(kindAnnounce), nil)
	if !errors.Is(r.peer(1).gone, ErrPeerFailed) {
		t.Errorf("the peer is still listened to, with %d frames queued", r.peer(1).control.len)
	}
}

func TestANilFunctionIsRefused(t *testing.T) {
	r := newRig(t, trustedRail)
	request := r.Go(nil)
	request.Then(nil)
	r.expect(request, ErrInvalid)
}

func TestALoopOfTestsYieldsToTheGoroutineThatSpins(t *testing.T) {
	r := newRig(t, trustedRail)
	r.waiters.pacer, r.waiters.spinning = sched.NewPacer(r.clock), true
	if _, ok, _ := r.World().Iprobe(1, 0); ok || r.clock.yields == 0 {
		t.Error("on one processor, it would keep the other from running")
	}
}

func TestAStalledChunkIsFencedOnceItsReceiveIsComplete(t *testing.T) {
	r, buf := newRig(t, soundRail), make([]byte, 4)
	recv, announce := r.World().Irecv(buf, Layout{}, 1, 0), r.header(kindAnnounce)
	announce.putU64(atSize, 4)
	r.arrive(announce, nil)
	chunk := r.header(kindChunk)
	chunk.putU64(atHandle, r.rail.last().u64(atHandle))
	chunk.putU32(atChunkSize, 4)
	place := func() (dst []byte) {
		r.inPoll(func(s btl.Sink) { dst = s.Place(1, sealed(chunk, []byte("data")), 4) })
		return dst
	}
	if copy(place(), "d?") != 2 {
		t.Fatal("the chunk has no place")
	}
	r.arrive(chunk, []byte("data"))
	r.expect(recv, nil)
	if place() != nil || string(buf) != "data" {
		t.Errorf("the buffer holds %q, and may still be written: %v", buf, place() != nil)
	}
}

func TestTheInlineWayLeavesTheStateThatTheGeneralWayDoes(t *testing.T) {
	type state struct {
		next, acked uint32
		account     account
		allowance   allowance
		waiting     int
		stats       Stats
		status      Status
		frame       string
	}
	run := func(inline bool) (states []state) {
		r, buf := newRig(t, trustedRail), make([]byte, 16)
		c, p, layout := r.World(), r.peer(1), Layout{Signature: 7, Size: 2}
		for i := range 200 {
			if !inline {
				p.unchecked, p.trusted, c.recent = nil, nil, [8]*lane{}
			}
			recv := c.Irecv(buf, layout, 1, []int{i, AnyTag}[i%2])
			r.expect(c.Isend(buf[:i%17], layout, 1, i, Standard), nil)
			frame, sent := string(r.rail.last()), r.rail.last().sequence()
			r.ack, r.granted = sent+1, r.granted+400
			h := r.header(kindEager)
			h.putU64(atTag, uint64(i)|7<<32)
			r.arrive(h, make([]byte, i%9*2))
			states = append(states, state{p.in.next, p.out.acked, p.account, p.allowance, p.waiting, r.stats, r.expect(recv, nil), frame})
		}
		return states
	}
	general := run(false)
	for i, inline := range run(true) {
		if inline != general[i] {
			t.Fatalf("after message %d:\n inline %+v\ngeneral %+v", i, inline, general[i])
		}
	}
}

func TestAskingWhereAStalledChunkGoesIsNoSignOfLife(t *testing.T) {
	r := newRig(t, soundRail)
	r.World().Irecv(make([]byte, 4), Layout{}, 1, 0)
	announce := r.header(kindAnnounce)
	announce.putU64(atSize, 4)
	r.arrive(announce, nil)
	chunk := r.header(kindChunk)
	chunk.putU64(atHandle, r.rail.last().u64(atHandle))
	chunk.putU32(atChunkSize, 4)
	chunk = sealed(chunk, []byte("data"))
	r.pass(100 * time.Millisecond)
	r.pass(100 * time.Millisecond)
	path := r.peer(1).lastPath
	r.inPoll(func(s btl.Sink) { s.Place(1, chunk, 4) })
	if path.Stamp().Echo {
		t.Error("a silent path counts as heard")
	}
	r.inPoll(func(s btl.Sink) { s.Placing(1, chunk, 4, 2) })
	if !path.Stamp().Echo {
		t.Error("a path that has brought bytes does not count as heard")
	}
}
