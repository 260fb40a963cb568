package root

import (
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// A fence collects the ranks' cards. It is answered once: with all of them, or
// with the name of a rank that went first.
type fence struct {
	cards   [][]byte
	missing int
	// answer is kept for a launcher that comes after it is given.
	answer []byte
	// breaker is the rank that went, if one did.
	breaker *rank
	// roster takes over the cards once all have come.
	roster *control.Roster
}

func newFence(ranks int) fence { return fence{cards: make([][]byte, ranks), missing: ranks} }

func (f *fence) arrive(rank int, card []byte, broadcast func([]byte)) {
	if f.answer != nil {
		return
	}
	f.cards[rank] = append([]byte{}, card...) // never nil
	f.missing--
	if f.missing == 0 {
		f.answer, f.roster, f.cards = control.AppendCards(nil, f.cards), control.NewRoster(f.cards), nil
		broadcast(f.answer)
	}
}

// withdraw takes back the card, if any, of a rank that will come again to a fence
// that is still open.
func (f *fence) withdraw(rank int) {
	if f.answer == nil && f.cards[rank] != nil {
		f.cards[rank] = nil
		f.missing++
	}
}

// abandon fails a fence that is still open, because r has gone as how says.
func (f *fence) abandon(r *rank, how string, broadcast func([]byte)) {
	if f.answer != nil {
		return
	}
	f.answer, f.breaker = control.Failure(&protocol.Failure{Rank: r.Rank, Reason: how}).Append(nil), r
	broadcast(f.answer)
}
