package rma

import (
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// target is this rank's service to one peer.
type target struct {
	deferred  fifo.Ring[regionEvent]
	recalls   int // the leases that the peer has been asked to return
	transfers int // in bulk
	slot      int // the peer's in this rank's guard and locks, or 0
	granted   int // its tickets for this rank's locks that have been granted
	stalled   int // its requests that wait for the guard

	// stage holds the payloads of replies, so that each has the bytes that the region had
	// when its request came, however long it then waits.
	stage     []byte
	staged    int // the bytes that queued frames hold, on this stage or an earlier one
	stageLoan reliable.Loan
}

// reserve returns room on the stage.
func (t *target) reserve(size int) []byte {
	if size > cap(t.stage)-len(t.stage) {
		t.stage, _ = pool.Bytes(max(size, min(2*cap(t.stage), 2*maxPiece))) // it fails only for huge sizes
		t.stage = t.stage[:0]
	}
	t.stage = t.stage[:len(t.stage)+size]
	return t.stage[len(t.stage)-size:]
}

// requestArrived carries out a request. The origin has a lease and has checked the request
// against it, so one that is wrong breaks the protocol.
func (p *Peer) requestArrived(m wire.Access, payload []byte) {
	payload, whole := m.Unspill(payload)
	r := p.endpoint.region(m.Region)
	if !whole || r == nil || r.window.comm.RankOf(p.rank) < 0 || !r.serves(m, payload) {
		p.conn.Fault("it made a one-sided request that no lease allows")
		return
	}
	if p.staged > 2*maxAskedBytes || p.transfers+p.stalled > maxAsked {
		p.conn.Fault("it made too many one-sided requests at once")
		return
	}
	switch m.Verb {
	case wire.VerbGetBulk, wire.VerbPutBulk:
		p.serveBulk(r, m, r.buf[m.Offset:][:m.Size])
	case wire.VerbGet:
		staged := p.reserve(int(m.Size))
		copy(staged, r.buf[m.Offset:])
		p.reply(m.Name, staged)
	case wire.VerbPut:
		copy(r.buf[m.Offset:], payload)
		p.reply(m.Name, nil)
	case wire.VerbBlocks:
		p.blocksArrived(r, m, payload)
	case wire.VerbFind:
		p.reply(m.Name, r.window.placeOf(m.Offset).Append(p.reserve(wire.PlaceSize)[:0]))
	default:
		p.atomicArrived(r, m, payload)
	}
}

// serveAtomic carries out an atomic request, unless origins keep the guard for so many spins.
func (p *Peer) serveAtomic(r *region, m wire.Access, payload []byte, spins int) bool {
	if m.Verb == wire.VerbBlocks {
		return p.serveAtomicBlocks(r, m, payload, spins)
	}
	e := p.endpoint
	s := step{window: r.window, action: Update, operator: int(m.Operator), memory: r.buf[m.Offset:][:m.Size], in: e.aligned(payload)}
	switch m.Verb {
	case wire.VerbLoad:
		s.action = Load
	case wire.VerbSwap:
		s.action = CompareAndSwap
	}
	if m.Verb != wire.VerbUpdate {
		s.old = p.reserve(len(s.memory))
	}
	if e.guard == nil {
		s.apply()
	} else if !e.guard.try(&s, spins) {
		p.stage = p.stage[:len(p.stage)-len(s.old)]
		return false
	}
	p.reply(m.Name, s.old)
	return true
}

// serves reports whether a request is sound.
func (r *region) serves(m wire.Access, payload []byte) bool {
	switch m.Verb {
	case wire.VerbFind:
		return r.number == lockRegion && len(payload) == 0
	case wire.VerbBlocks:
		return r.permitsBlocks(m, payload)
	}
	return r.permits(m, len(payload))
}

// permits is serves for a request about one run of bytes, with a payload of the given length.
func (r *region) permits(m wire.Access, payload int) bool {
	if r.hidden() || m.Size == 0 || !r.has(m.Offset, m.Size) {
		return false
	}
	element := r.window.elementOf(int(m.Operator))
	whole := r.window.element.divides(int(m.Offset)) && element.divides(int(m.Size))
	switch m.Verb {
	case wire.VerbGetBulk, wire.VerbPutBulk:
		return payload == 0
	case wire.VerbGet:
		return payload == 0 && m.Size <= maxPiece
	case wire.VerbLoad:
		return whole && payload == 0 && m.Size <= maxPiece
	case wire.VerbPut:
		return uint64(payload) == m.Size
	case wire.VerbSwap:
		return whole && m.Size == uint64(element.Size) && m.Size <= maxAtomic && uint64(payload) == 2*m.Size
	case wire.VerbUpdate, wire.VerbFetch:
		return whole && uint64(payload) == m.Size && m.Size <= maxPiece && r.window.operator(int(m.Operator)) != nil
	}
	return false
}

// aligned copies an operand to where an operator can read it as elements.
func (e *Endpoint) aligned(operand []byte) []byte {
	if len(operand) > len(e.operand) {
		e.operand, _ = pool.Bytes(len(operand)) // it fails only for huge sizes
	}
	return e.operand[:copy(e.operand, operand)]
}

// reply ends a request, with bytes that are on the stage.
func (p *Peer) reply(name uint32, staged []byte) {
	for limit := p.conn.Limits().Payload; len(staged) > limit; staged = staged[limit:] {
		p.queue(wire.Reply{Name: name}.Encode(), staged[:limit])
	}
	p.queue(wire.Reply{Name: name, Last: true}.Encode(), staged)
}

// serveBulk moves memory in chunks. A get is done only when the rails have handed every
// chunk back, since after that the program may write the region again.
func (p *Peer) serveBulk(r *region, m wire.Access, memory []byte) {
	p.transfers++
	r.transfers++
	then := func(error) {
		p.transfers--
		r.transfers--
		if r.ending {
			p.postpone(transferEnded, r.id())
		}
		if m.Verb == wire.VerbGetBulk {
			p.reply(m.Name, nil)
		}
	}
	if m.Verb == wire.VerbPutBulk {
		r.window.comm.Pull(p.rank, memory, m.Name, then)
		return
	}
	send, _ := r.window.comm.Push(p.rank, memory, then)
	p.queue(wire.Offer{Name: m.Name, Send: send}.Encode(), nil)
}
