// Package remote copies a buffer from or to a peer by remote memory, over all the rails of one
// transport. To its user a [Copy] is like one Get or Put of a module's: it borrows the buffer,
// and hands it back once, with the outcome.
//
//	exposure.go  the owner registers a buffer with several rails, and offers their keys
//	partner.go   the other end finds out which key goes with which of its paths
//	copy.go      it cuts the buffer into pieces, and deals them out by each path's speed
package remote

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
)

// pieceBit marks the tokens under which modules borrow pieces. No other token may have it.
const pieceBit btl.Token = 1 << 31

// An Endpoint is the state that the copies of one rank share. It is ready for use once Done is set.
type Endpoint struct {
	// Done is given the token of a copy's loan, and its outcome.
	Done func(btl.Token, error)

	out    pool.Names[piece]
	pieces pool.Spares[piece]
	copies pool.Spares[Copy]
}

// HandedBack takes what a module has given to Sink.Done, and reports whether that was a piece of a copy.
func (e *Endpoint) HandedBack(token btl.Token, err error) bool {
	if token&pieceBit == 0 {
		return false
	}
	if x := e.out.Get(uint32(token &^ pieceBit)); x != nil {
		c := x.copy
		if c.peer.Waiting() || err != nil {
			c.peer.conn.Schedule()
		}
		c.pieceEnded(x, err)
		c.review()
	}
	return true
}

// Trim lets go of what is kept for copies to come, beyond some of each kind.
func (e *Endpoint) Trim(keep int) {
	e.out.Trim()
	e.pieces.Trim(keep)
	e.copies.Trim(keep)
}

// A Peer is the copies from and to one incarnation of a peer.
type Peer struct {
	endpoint *Endpoint
	conn     *reliable.Conn
	partners []partner
	// waiting holds the copies with pieces that have yet to start, the oldest first.
	waiting []*Copy
}

// NewPeer returns the state of the copies over a connection.
func (e *Endpoint) NewPeer(conn *reliable.Conn) Peer { return Peer{endpoint: e, conn: conn} }

// Waiting reports whether Advance has anything to do.
func (p *Peer) Waiting() bool { return len(p.waiting) > 0 }

// Advance starts the pieces for which the paths have room. Call it when the connection has been
// scheduled, and not from inside a module's call.
func (p *Peer) Advance() {
	for i := 0; i < len(p.waiting); {
		c := p.waiting[i]
		c.deal()
		c.review()
		if i < len(p.waiting) && p.waiting[i] == c {
			i++
		}
	}
}
