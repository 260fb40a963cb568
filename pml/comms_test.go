package pml

import (
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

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

func TestAMessageLongAcknowledgedStaysSoWhenTheSequenceComesRound(t *testing.T) {
	r := newRig(t, trustedRail)
	r.expect(r.World().Isend(nil, Layout{}, 1, 0, Standard), nil)
	r.lock()
	defer r.unlock()
	p := r.peers.get(1)
	// skip does to the connection what so many frames would, once they are acknowledged.
	skip := func(frames uint32) {
		later := reliable.NewEndpoint(reliable.Config{Cells: &r.cells, FirstSequence: p.conn.NextSequence() + frames})
		p.conn = later.Open(p, reliable.Peer{Route: p.conn.Route(), Account: &p.account, Allowance: &p.allowance, Chunks: &p.transfers})
	}
	for range 3 {
		skip(1 << 30)
		p.ageLanes()
	}
	skip(1<<30 - 1)
	p.conn.SentInline() // this frame has the message's number
	r.closer.noteUnheeded(p, true)
	skip(0)
	if len(r.closer.unheeded) > 0 {
		t.Error("it is taken for unacknowledged")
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
