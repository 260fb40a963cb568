// Package rma is one-sided access to the regions of windows.
//
// An access has an origin, whose program starts it, and a target, whose engine serves it.
// The files follow it from one to the other:
//
//	access.go   the origin starts it, and tries remote memory
//	lease.go    the origin's right to use a region, and its keys
//	mapped.go   the origin carries it out by itself, in a mapping of the region
//	request.go  the origin sends it as frames instead
//	serve.go    the target carries those out
//	region.go   the target grants leases, and recalls them to detach
//	window.go   the target's regions
//
// The rest is built on those:
//
//	operator.go the operators of atomic accesses, and the size of their elements
//	blocks.go   an access to scattered blocks, at the origin and at the target
//	address.go  the origin asks which region has an address
//	guard.go    what makes an access atomic, whichever rank carries it out
//	word.go     the atomic instructions, for one element
//	guests.go   the target shares its guard, and repairs it after a death
//	lock.go     the origin takes a window's lock
//	queue.go    the target takes that lock for those who ask
//	fence.go    members that come to a fence together need no barrier
//	shared.go   memory that every member addresses directly
//
// Invariant: an access takes effect once, and nothing touches a region after it has been
// detached. That is because its frames are sequenced, a put that remote memory has failed is
// tried again only when the first attempt can no longer land, and a region goes only when
// every lease on it has come back.
package rma

import (
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// maxOperators is the most operators that a window can have.
	maxOperators = 256
	// maxAtomic is the longest element of an atomic access, in bytes. Two of them fit a
	// frame on any rail.
	maxAtomic = btl.MinPayloadLimit / 2
	// maxPiece is the most bytes that one request moves, unless it is in bulk.
	maxPiece = 64 << 10
	// An origin has at most maxAsked requests to one target unanswered, and the answers to
	// them come to at most maxAskedBytes.
	maxAsked, maxAskedBytes = 512, 1 << 20
	// maxBacklog is the most events and frames that may be queued here because of one peer.
	maxBacklog = 1 << 20
)

// A Comm is what a window needs of its communicator, and of the engine. Every rank that is
// passed to it is a rank of the job, not of the communicator.
type Comm interface {
	// ID names the window in the job.
	ID() uint64
	// RankOf returns a rank's number in the communicator, or a negative number if it is no member.
	RankOf(rank int) int
	// Broken returns why nothing new can start on the communicator, or nil.
	Broken() error
	// Push prepares to send buf in chunks. The caller tells the receiver the name, and the
	// receiver asks for the chunks. then is called when the transfer is over and every module
	// has handed buf back. If the receiver could not be told, call cancel, and then is never called.
	Push(rank int, buf []byte, then func(error)) (name uint32, cancel func())
	// Pull asks for the chunks of the named send, and likewise calls then.
	Pull(rank int, buf []byte, name uint32, then func(error))
	// HandBack ends a loan, as a module does.
	HandBack(btl.Token)
}

// An Op is the operation that an access belongs to.
type Op interface {
	// Loan returns what modules borrow the buffer under.
	Loan() *reliable.Loan
	// Notify sends the target an empty message.
	Notify(tag int)
	// Accessed says that the access is over, though a module may still have the buffer.
	Accessed(err error)
}

// Stats counts the accesses that remote memory has carried out, and that frames have, and
// the puts that waited for their key to be void. Steps grows whenever an access moves on.
type Stats struct{ Direct, Framed, Fenced, Steps uint64 }

// An Endpoint is one rank's windows. The zero Endpoint has none.
type Endpoint struct {
	windows  map[uint64]*Window
	accesses pool.Spares[Access]
	operand  []byte // of the atomic access that is being served
	closing  bool
	stats    Stats
	guests

	visited  []*Peer // those whose guards this rank has mapped
	unpolled int     // grows with what is done at once
	resigned bool
}

// Stats returns the counters of all accesses.
func (e *Endpoint) Stats() Stats { return e.stats }

// Trim lets go of what is kept for accesses to come, beyond some.
func (e *Endpoint) Trim(keep int) { e.accesses.Trim(keep) }

// A Peer is this rank's one-sided dealings with one incarnation of a peer. Busy, Queued and
// HoldsLease may be called on a nil Peer.
type Peer struct {
	endpoint *Endpoint
	conn     *reliable.Conn
	copies   *remote.Peer
	rank     int
	origin
	visit
	target
	outgoing fifo.Ring[queuedFrame] // the frames to send, other than requests
}

// A queuedFrame waits for room on the connection.
type queuedFrame struct {
	frame   wire.Frame
	payload []byte
}

// NewPeer returns the state for a rank with which no window has been used yet.
func (e *Endpoint) NewPeer(rank int, conn *reliable.Conn, copies *remote.Peer) *Peer {
	return &Peer{endpoint: e, conn: conn, copies: copies, rank: rank}
}

// Busy reports whether anything waits for the peer.
func (p *Peer) Busy() bool {
	return p != nil && (p.accesses > 0 || p.recalls > 0 || p.outgoing.Len() > 0 || p.deferred.Len() > 0 || p.blocks())
}

// Queued reports whether Send has frames to send.
func (p *Peer) Queued() bool { return p != nil && (p.outgoing.Len() > 0 || !p.requests.Empty()) }

// HoldsLease reports whether the peer holds a lease on any of this rank's regions.
func (p *Peer) HoldsLease() bool {
	return p != nil && slices.ContainsFunc(p.endpoint.regions(), func(r *region) bool { return r.isHeldBy(p) })
}

// Handle acts on a frame whose kind is of wire.RMA. It calls no module.
func (p *Peer) Handle(k wire.Kind, h wire.Header, payload []byte) {
	if p.outgoing.Len()+p.deferred.Len() >= maxBacklog {
		p.conn.Fault("it asks about regions faster than it takes the answers")
		return
	}
	switch k {
	case wire.KindAskLease:
		p.postpone(leaseAsked, wire.DecodeAskLease(h).Region)
	case wire.KindReturnLease:
		p.postpone(leaseReturned, wire.DecodeReturnLease(h).Region)
	case wire.KindLease:
		p.leaseArrived(wire.DecodeLease(h), payload)
	case wire.KindDenyLease:
		p.denialArrived(wire.DecodeDenyLease(h))
	case wire.KindRecallLease:
		p.recallArrived(wire.DecodeRecallLease(h))
	case wire.KindAccess:
		p.requestArrived(wire.DecodeAccess(h), payload)
	case wire.KindReply:
		p.replyArrived(wire.DecodeReply(h), payload)
	case wire.KindOffer:
		p.offerArrived(wire.DecodeOffer(h))
	case wire.KindGuard:
		p.guardArrived(wire.DecodeGuard(h), payload)
	case wire.KindVacated:
		p.vacatedArrived(wire.DecodeVacated(h))
	case wire.KindLock:
		p.lockArrived(wire.DecodeLock(h))
	case wire.KindLocked:
		p.lockedArrived(wire.DecodeLocked(h))
	case wire.KindUnlock:
		p.unlockArrived(wire.DecodeUnlock(h))
	default:
		p.conn.Fault(wire.Unhandled)
	}
}

// Tend does what was put off because it calls a module's remote memory. The peer may have gone.
func (p *Peer) Tend() {
	p.runDeferred()
	// An access that fails at once comes round again, but with one rail fewer.
	for !p.ready.Empty() {
		a := p.ready.Front()
		a.dequeue()
		if paused := a.launch(); paused {
			return
		}
	}
}

// Send sends the frames that are due, for as long as there is room.
func (p *Peer) Send() {
	if p.sendQueued() {
		p.sendRequests()
	}
}

// Forget drops the state of a peer that has gone, and whose accesses have been abandoned. Tend then
// takes back its leases.
func (p *Peer) Forget() {
	for _, l := range p.leases {
		l.drop()
	}
	p.unmapGuard()
	p.evict()
	*p = Peer{endpoint: p.endpoint, conn: p.conn, rank: p.rank, target: target{slot: p.slot, granted: p.granted}}
	for _, r := range p.endpoint.regions() {
		switch {
		case r.isHeldBy(p):
			p.postpone(leaseReturned, r.id())
		case r.ending: // the end of its last transfer may be among the events just forgotten
			p.postpone(transferEnded, r.id())
		}
	}
}

// queue has a frame sent, unless nothing more can be said to the peer. The payload is on the
// stage, or is memory that nobody will change again.
func (p *Peer) queue(f wire.Frame, payload []byte) {
	if !p.conn.IsShut() {
		*p.outgoing.Push() = queuedFrame{f, payload}
		p.staged += len(payload)
		p.conn.Schedule()
	}
}

// sendQueued reports whether all the queued frames went.
func (p *Peer) sendQueued() (all bool) {
	if p.outgoing.Len() == 0 {
		return true
	}
	// The loan names no operation. It only finds out whether a module has borrowed from the stage.
	p.stageLoan = reliable.Loan{}
	for p.outgoing.Len() > 0 {
		f := p.outgoing.At(0)
		if !p.conn.Send(&reliable.Outgoing{Frame: f.frame, Payload: f.payload, Loan: &p.stageLoan, More: true}) {
			break
		}
		p.staged -= len(f.payload)
		f.payload = nil
		p.outgoing.Pop()
	}
	switch {
	case p.stageLoan.Out > 0:
		p.stage = nil // the module may keep it for any time
	case p.outgoing.Len() == 0:
		p.stage = p.stage[:0]
	}
	return p.outgoing.Len() == 0
}
