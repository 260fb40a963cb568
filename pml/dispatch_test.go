package pml

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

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

func TestAnAnnouncementOfOver4GiBIsMatchedWithItsWholeSize(t *testing.T) {
	r := newRig(t, trustedRail)
	m := wire.Announce{Envelope: r.envelope(worldID), Size: 5 << 30}
	r.arrive(r.header(m.Encode()), m.Spill(nil))
	status, found, err := r.World().Iprobe(1, 0)
	if !found || err != nil || status.Count != 5<<30 {
		t.Errorf("got %+v, %v, %v", status, found, err)
	}
	m.Envelope = r.envelope(worldID)
	r.arrive(r.header(m.Encode()), nil)
	if !errors.Is(r.peers.get(1).gone(), ErrPeerFailed) {
		t.Error("one that lacks its size is accepted")
	}
}
