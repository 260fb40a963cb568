package pml

import (
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
)

// supersedes reports whether a card is of a later incarnation than one that has
// been added, or of which only a verdict is known.
func (e *Engine) supersedes(card bml.Card) bool {
	known := e.peers.known[card.Rank]
	return card.Incarnation > known.incarnation && (known.added || e.peers.byRank[card.Rank] != nil)
}

// replace gives up a rank's incarnation, to make way for the next.
func (e *Engine) replace(rank int) {
	e.verdicts.add(verdict{rank: rank, incarnation: e.peers.known[rank].incarnation, cause: errors.New("it was replaced"), proof: true})
	e.carryOutVerdicts()
	old := e.peers.byRank[rank]
	e.disconnect(old)
	e.peers.used = slices.DeleteFunc(e.peers.used, func(p *peer) bool { return p == old })
	for _, c := range e.comms.sorted() {
		delete(c.lanes, rank)
	}
}

// succeed lets a rank's new incarnation take over what the last has left queued.
func (e *Engine) succeed(rank int) {
	old := e.peers.byRank[rank]
	e.peers.byRank[rank] = nil
	p := e.peer(rank)
	p.fate.before = old.gone
	p.account.held = old.account.held
	p.account.borrowed = old.account.borrowed
	e.peers.byRank[rank] = p
	if e.replay != nil {
		e.replay.replaced(old, p)
	}
}
