package pml

import (
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/reliable"
)

func TestASpentRequestNeverComesAliveAgain(t *testing.T) {
	r := newRig(t, trustedRail)
	spent := private{}.Completed(r.Engine, nil)
	r.expect(spent, nil)
	// This is what 2^32 - 1 further operations would do to its op.
	spent.o.Generation += 1<<32 - 1
	live := r.World().Irecv(nil, Layout{}, 1, 0)
	if live.o != spent.o {
		t.Fatal("the op was not used again")
	}
	spent.Cancel()
	if spent.Active() || live.Ready() {
		t.Error("a spent request has touched another operation")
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
