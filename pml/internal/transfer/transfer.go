// Package transfer moves a long message from its sender's buffer to its receiver's, once
// the receive is known. That is the rendezvous protocol:
//
//	sender                           receiver
//	announce, perhaps with an offer  →
//	                                 match; then get by remote memory, or else
//	                               ← accept
//	chunks                           →
//	                               ← chunk acks, and at last done
//
// Instead of matching, the receiver may refuse. A short synchronous message goes along with its
// announcement, and is answered by done alone.
//
// Invariant: a sender gets exactly one done or refusal for each announcement that it does
// not retract, and until then its name for the send stands.
//
// Matching is not here: the engine calls [Peer.Receive] when it has matched an announcement.
//
//	send.go       the sender announces, withdraws, and takes the answer
//	supply.go     it sends a short message after all, once it has the credit
//	speculate.go  it sends chunks unasked, if the receive is likely to be posted
//	push.go       it sends chunks
//	tail.go       it copies the last of them, so as not to wait for the end
//	receive.go    the receiver gets by remote memory, or asks for chunks
//	place.go      it takes them
//	mask.go       which chunks have arrived
//	sums.go       checksums that are taken while a chunk is on its way
package transfer

import (
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// MaxSize is the length of the longest message.
const MaxSize = 1 << 56

// maxPulls is the most transfers that move from one peer at a time.
const maxPulls = 64

// An Op is the operation whose buffer a transfer moves.
type Op interface {
	// Loan returns what modules borrow the buffer under.
	Loan() *reliable.Loan
	// Transferred says that the transfer is over, though a module may still have the buffer.
	// The error of a send is a Refused, or what was given to Withdraw.
	Transferred(err error)
	// MayHandOver reports whether it is a standard send that somebody may be waiting for.
	MayHandOver() bool
}

// Refused is the error of a send that its receiver will never take.
type Refused wire.Refusal

func (Refused) Error() string { return "the receiver has refused the message" }

// Stats counts the messages that remote memory has moved here, and the chunks that were
// retransmitted. Steps grows whenever a transfer moves on.
type Stats struct{ RemoteReads, Retransmitted, Steps uint64 }

// An Endpoint is the state that the transfers of one rank share. The zero Endpoint is ready for use.
type Endpoint struct {
	stats   Stats
	handles uint64 // the last that was given out
	// stale holds the sends that are over, and whose buffers are still registered.
	stale []*Send
	// acked is where the mask of a chunk ack is read.
	acked chunkMask

	sends    pool.Spares[Send]
	pushes   pool.Spares[push]
	receives pool.Spares[Receive]
}

// Stats returns the counters of all transfers.
func (e *Endpoint) Stats() Stats { return e.stats }

// Trim lets go of what is kept for transfers to come, beyond some of each kind.
func (e *Endpoint) Trim(keep int) {
	e.sends.Trim(keep)
	e.pushes.Trim(keep)
	e.receives.Trim(keep)
}

// A Peer is the transfers to and from one incarnation of a peer. The zero Peer has none.
type Peer struct {
	endpoint *Endpoint
	conn     *reliable.Conn
	copies   *remote.Peer

	announced   pool.Names[Send] // the sends that wait for the peer's answer
	pushes      []*push
	room        credit.Room
	unsupplied  fifo.List[Send] // those that were announced for want of credit
	speculation speculation
	roundTrip   time.Duration // the least that has been seen, or 0
	// unanswered counts the tentative withdrawals that have had no answer. ignored is set
	// while one has had none for too long. Nothing is announced then, so that later sends
	// stay where they can be withdrawn without a copy.
	unanswered int
	ignored    bool

	matched fifo.List[Receive] // those that wait for their turn
	pulls   []*Receive
}

// NewPeer returns the state of the transfers over a connection.
func (e *Endpoint) NewPeer(conn *reliable.Conn, copies *remote.Peer) Peer {
	return Peer{endpoint: e, conn: conn, copies: copies}
}

// Announced returns how many sends wait for the peer's done or refusal.
func (p *Peer) Announced() int { return p.announced.Len() }

// Pushing reports whether chunks are on their way to the peer.
func (p *Peer) Pushing() bool { return len(p.pushes) > 0 }

// Receiving reports whether a message is being moved from the peer, or is about to be.
func (p *Peer) Receiving() bool { return len(p.pulls) > 0 || !p.matched.Empty() }

// Trim gives back the memory of a burst of sends that is over.
func (p *Peer) Trim() { p.announced.Trim() }

// Handle acts on a frame whose kind is of wire.Transfer. The flags and the path matter only if it is not sequenced.
func (p *Peer) Handle(k wire.Kind, flags wire.Flags, path *bml.Path, h wire.Header, payload []byte) {
	switch k {
	case wire.KindAccept:
		p.acceptArrived(wire.DecodeAccept(h))
	case wire.KindMissed:
		p.missArrived(wire.DecodeMissed(h))
	case wire.KindDone:
		p.doneArrived(wire.DecodeDone(h))
	case wire.KindRefuse:
		p.refusalArrived(wire.DecodeRefuse(h))
	case wire.KindReserved:
		p.reservationArrived(wire.DecodeReserved(h))
	case wire.KindChunk:
		p.chunkArrived(h, payload, path, flags)
	case wire.KindChunkSum:
		p.sumArrived(wire.DecodeChunkSum(h), path, flags)
	case wire.KindChunkAck:
		p.chunkAckArrived(wire.DecodeChunkAck(h), payload, flags)
	default:
		p.conn.Fault(wire.Unhandled)
	}
}
