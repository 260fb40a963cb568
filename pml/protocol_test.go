package pml

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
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
	accept := r.flagged(wire.Accept{Send: wire.DecodeAnnounce(r.rail.last()).Send, Size: 1000}.Encode(), wire.FlagAckNow)
	r.rail.full = true
	r.arrive(accept, nil)
	task := r.Go(func(context.Context) (Status, error) { return Status{}, nil })
	r.Abort()

	r.rail.sink.Room(1)
	r.waiters.briefSpin = 1
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if Internal(plumbing.Key{}).WaitWhileSound(ctx, []Request{task}) != 0 {
		t.Error("a task that never ran is complete")
	}
}

func TestAFrameDelayedForHalfTheRangeOfCreditGrantsNothing(t *testing.T) {
	r := newRig(t, soundRail)
	delayed := r.header(wire.Status{}.Encode())
	r.expect(r.World().Isend(nil, Layout{}, 1, 0, Standard), nil)
	r.ack++
	for range 3 {
		r.granted += 1 << 30
		r.arrive(r.header(wire.Status{}.Encode()), nil)
	}
	r.arrive(delayed, nil)
	want := credit.NewAllowance(firstNumber, r.granted-firstNumber)
	want.Spend(credit.Cost(0))
	if got := r.peers.get(1).allowance; got != want {
		t.Errorf("the allowance is %+v, want %+v", got, want)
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
	r.arrive(r.header(wire.Announce{Envelope: r.envelope(id)}.Encode()), nil)
	r.arrive(r.header(wire.Withdraw{Comm: uint64(id)}.Encode()), nil)
	c, err := r.AddComm(id, []int{0, 2})
	if err != nil {
		t.Fatal(err)
	}
	recv := c.Irecv(nil, Layout{}, AnySource, 0)
	r.arrive(r.header(wire.Eager{Envelope: r.envelope(id)}.Encode()), nil)
	if recv.Ready() || !slices.Equal(r.World().Failed(), []int{1}) {
		t.Errorf("received: %v; failed: %v", recv.Ready(), r.World().Failed())
	}
}

func TestAPeerThatTakesNoRefusalsCannotQueueThemWithoutLimit(t *testing.T) {
	r := newRig(t, trustedRail)
	r.rail.full = true
	r.World().Remove()
	p := r.peers.get(1)
	p.conn.Queue(wire.Refuse{}.Encode())
	// A full queue would take gigabytes, so this one only claims the length.
	length := reflect.ValueOf(&p.conn).Elem().FieldByName("control").FieldByName("len")
	*(*int)(length.Addr().UnsafePointer()) = 1 << 25
	r.arrive(r.header(wire.Announce{Envelope: r.envelope(worldID)}.Encode()), nil)
	if !errors.Is(p.gone(), ErrPeerFailed) {
		t.Errorf("the peer is still listened to, with %d frames queued", p.conn.Queued())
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
	recv := r.World().Irecv(buf, Layout{}, 1, 0)
	r.arrive(r.header(wire.Announce{Envelope: r.envelope(worldID), Size: 4}.Encode()), nil)
	chunk := r.header(wire.Chunk{Handle: wire.DecodeAccept(r.rail.last()).Handle, ChunkSize: 4}.Encode())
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
		account     credit.Account
		allowance   credit.Allowance
		waiting     int
		stats       Stats
		status      Status
		frame       string
	}
	run := func(inline bool) (states []state) {
		r, buf := newRig(t, trustedRail), make([]byte, 16)
		c, p, layout := r.World(), r.peers.get(1), Layout{Signature: 7, Size: 2}
		for i := range 200 {
			if !inline {
				c.slow = starting | arriving
			}
			recv := c.Irecv(buf, layout, 1, []int{i, AnyTag}[i%2])
			r.expect(c.Isend(buf[:i%17], layout, 1, i, Standard), nil)
			frame, sent := string(r.rail.last()), r.rail.last().Prefix().Sequence
			r.ack, r.granted = sent+1, r.granted+400
			m := r.envelope(worldID)
			m.Tag, m.Signature = uint32(i), 7
			r.arrive(r.header(wire.Eager{Envelope: m}.Encode()), make([]byte, i%9*2))
			states = append(states, state{p.conn.Ack(), p.conn.Acked(), p.account, p.allowance, p.waiting, r.Stats(), r.expect(recv, nil), frame})
		}
		return states
	}
	general := run(false)
	for i, inline := range run(true) {
		// Each account points to a pool of its own, so that is compared by its contents.
		if !reflect.DeepEqual(inline, general[i]) {
			t.Fatalf("after message %d:\n inline %+v\ngeneral %+v", i, inline, general[i])
		}
	}
}

func TestAskingWhereAStalledChunkGoesIsNoSignOfLife(t *testing.T) {
	r := newRig(t, soundRail)
	r.World().Irecv(make([]byte, 4), Layout{}, 1, 0)
	r.arrive(r.header(wire.Announce{Envelope: r.envelope(worldID), Size: 4}.Encode()), nil)
	chunk := r.header(wire.Chunk{Handle: wire.DecodeAccept(r.rail.last()).Handle, ChunkSize: 4}.Encode())
	chunk = sealed(chunk, []byte("data"))
	r.pass(100 * time.Millisecond)
	r.pass(100 * time.Millisecond)
	path := r.peers.get(1).conn.Route().Paths()[0]
	r.inPoll(func(s btl.Sink) { s.Place(1, chunk, 4) })
	if path.Stamp().Echo {
		t.Error("a silent path counts as heard")
	}
	r.inPoll(func(s btl.Sink) { s.Placing(1, chunk, 4, 2) })
	if !path.Stamp().Echo {
		t.Error("a path that has brought bytes does not count as heard")
	}
}

// A program that never saves may make and free communicators for ever. The holder of its outcomes
// hears that replay is ruled out, which is when the lanes are forgotten.
func TestLanesAreBoundedWithNoCheckpoint(t *testing.T) {
	const maxLanes = 1 << 15
	r := newRig(t, trustedRail, withReplay)
	if err := (private{}).Replayer(r.Engine).Join(t.Context()); err != nil {
		t.Fatal(err)
	}
	var ruledOut []uint64
	for n := range uint64(maxLanes + 10) {
		c, err := r.AddComm(worldID.Child(n), []int{0, 1})
		if err != nil {
			t.Fatal(err)
		}
		received := c.Irecv(nil, Layout{}, 1, 0)
		r.granted += credit.EntryCost
		r.arrive(r.header(wire.Eager{Envelope: wire.Envelope{Comm: uint64(c.id), Tag: wire.Logged}}.Encode()), nil)
		r.expect(received, nil)
		r.expect(c.Isend(nil, Layout{}, 1, 0, Standard), nil) // none would leave if replay had given up
		c.Remove()
		for _, h := range r.rail.sent {
			if h.Prefix().Kind == wire.KindOutcomesWhole && !wire.DecodeOutcomesWhole(h).Whole {
				ruledOut = append(ruledOut, n)
			}
		}
		r.rail.sent = nil
	}
	if !slices.Equal(ruledOut, []uint64{maxLanes}) {
		t.Errorf("replay was ruled out at the communicators %v, want only at %d", ruledOut, maxLanes)
	}
}
