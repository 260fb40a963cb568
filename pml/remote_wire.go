package pml

import "github.com/railyard-mpi/railyard/btl"

// A verb says what a frame of kindRemote is for.
type verb uint8

const (
	// From the origin, about a region.

	verbAsk    verb = iota + 1 // for a lease; from its holder, for new keys instead of the old
	verbReturn                 // the lease, with every access over

	// From the target, about a region.

	verbGrant  // size, and the layout in offset; the payload is a key for each transport
	verbDeny   // the reason is in detail
	verbRecall // likewise: return the lease

	// From the origin, about size bytes at offset in a region.

	verbGet
	verbPut     // the payload is the bytes
	verbUpdate  // the payload is the operand, and detail the operator
	verbFetch   // likewise, and answer with the old bytes
	verbSwap    // the payload is the element expected and then its replacement
	verbGetBulk // answer with verbOffer
	verbPutBulk // op is a send that is hereby announced

	// From the target, about op.

	verbData  // the payload is the next part of the answer
	verbDone  // likewise, and it is the last
	verbOffer // offset is a send that is hereby announced; verbDone follows it
)

// The reasons for a denial or a recall.
const (
	endedDetached = iota
	endedClosed
)

const (
	maxOperators = 256
	// maxAtomic is the longest element of an atomic access, in bytes. Two of
	// them fit a frame on any rail.
	maxAtomic = btl.MinPayloadLimit / 2
	// maxPiece is the most bytes that one request moves, unless it is in bulk.
	maxPiece = 64 << 10
	// An origin has at most maxAsked requests to one target unanswered, and the
	// answers to them come to at most maxAskedBytes.
	maxAsked, maxAskedBytes = 512, 1 << 20
	// maxNotes is the most that a peer may leave this rank to do and to send.
	maxNotes = 1 << 20

	// A key travels with the name of its transport, padded with zeros.
	transportNameSize = 32
	keyOfferSize      = len(btl.Key{}) + transportNameSize
)

// A regionID names a region among all those of one rank.
type regionID struct {
	window CommID
	number uint64
}

// A remoteBody is the body of a frame of kindRemote:
//
//	16 verb u8, detail u8, zero u16
//	20 op   u32  the origin's name for the access
//	24 window u64, region u64, offset u64, size u64
type remoteBody struct {
	verb         verb
	detail       uint8
	op           uint32
	region       regionID
	offset, size uint64
}

func parseRemote(h header) remoteBody {
	word := h.u64(16)
	return remoteBody{verb(word), uint8(word >> 8), uint32(word >> 32), regionID{CommID(h.u64(24)), h.u64(32)}, h.u64(40), h.u64(48)}
}

func (m *remoteBody) encode(b *body) {
	b.putU64(16, uint64(m.verb)|uint64(m.detail)<<8|uint64(m.op)<<32)
	b.putU64(24, uint64(m.region.window))
	b.putU64(32, m.region.number)
	b.putU64(40, m.offset)
	b.putU64(48, m.size)
}

func (l Layout) pack() uint64 { return uint64(l.Signature) | uint64(l.Size)<<32 }

// remoteArrived acts on a frame. As for any other, it calls no module.
func (e *Engine) remoteArrived(p *peer, h header, payload []byte) {
	if r := p.useRemote(); r.notes.len+r.chores.len >= maxNotes {
		e.fault(p, "it asks about regions faster than it takes the answers")
		return
	}
	switch m := parseRemote(h); {
	case m.verb == verbAsk, m.verb == verbReturn:
		e.addChore(p, chore{m.verb, m.region})
	case m.verb >= verbGrant && m.verb <= verbRecall:
		e.leaseNewsArrived(p, &m, payload)
	case m.verb >= verbGet && m.verb <= verbPutBulk:
		e.requestArrived(p, &m, payload)
	case m.verb >= verbData && m.verb <= verbOffer:
		e.replyArrived(p, &m, payload)
	default:
		e.fault(p, "it sent a one-sided frame of an unknown kind")
	}
}

// A note is a frame that waits to be sent.
type note struct {
	remoteBody
	payload []byte // on the peer's stage
}

// note queues a frame, unless nothing more can be said to the peer.
func (e *Engine) note(p *peer, m remoteBody, payload []byte) {
	if p.gone == nil && p.goodbyeAt == 0 {
		r := p.useRemote()
		*r.notes.push() = note{m, payload}
		r.staged += len(payload)
		e.schedule(p)
	}
}

// sendNotes reports whether all the notes went.
func (e *Engine) sendNotes(p *peer) (all bool) {
	r := p.remote
	if r.notes.len == 0 {
		return true
	}
	// The lender only finds out whether a module has borrowed from the stage.
	lender := e.newOp(opTask, nil, Undefined, Undefined)
	for r.notes.len > 0 {
		n := r.notes.at(0)
		n.encode(e.out.body())
		if !e.sendSequenced(p, departure{kind: kindRemote, more: true}, n.payload, lender) {
			break
		}
		r.staged -= len(n.payload)
		n.payload = nil
		r.notes.pop()
	}
	switch {
	case lender.loans > 0:
		r.stage, lender.loans = nil, 0 // it is garbage now, and may be kept for any time
	case r.notes.len == 0:
		r.stage = r.stage[:0]
	}
	e.release(lender)
	return r.notes.len == 0
}
