package transfer

import (
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A short message that was announced for want of credit would cost its receive a round trip, and
// a burst of them one each. So its bytes are supplied as soon as there is credit, in the order of
// the announcements. The send is then like a synchronous one. If the receiver has asked for chunks
// meanwhile, it drops what is supplied.

// SupplyLater has that done for a send that has just been announced.
func (s *Send) SupplyLater() {
	s.unsupplied = true
	s.peer.unsupplied.Push(s, &s.link)
}

func (s *Send) unlist() {
	if s.unsupplied {
		s.unsupplied = false
		s.peer.unsupplied.Remove(&s.link)
	}
}

// Unsupplied reports whether any send waits to be supplied.
func (p *Peer) Unsupplied() bool { return !p.unsupplied.Empty() }

// Supply supplies as many sends as there is credit and room for.
func (p *Peer) Supply(allowance *credit.Allowance) {
	for s := p.unsupplied.Front(); s != nil && allowance.Covers(credit.Cost(len(s.buf))); s = p.unsupplied.Front() {
		if !p.conn.Send(&reliable.Outgoing{Frame: wire.Supply{Send: s.name}.Encode(), Payload: s.buf, Loan: s.op.Loan(), More: true}) {
			return
		}
		allowance.Spend(credit.Cost(len(s.buf)))
		s.unlist()
	}
}
