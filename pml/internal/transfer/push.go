package transfer

import (
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// pushBurst is the most that is pushed to one peer between two polls.
	pushBurst = 1 << 20
	// maxStripe is the longest chunk when there are several rails to share them.
	maxStripe = 256 << 10
	// In farRoundTrip, 100 Gbit/s comes near to filling a mask of those.
	farRoundTrip = 2 * time.Millisecond
	// shortChunk is the least that chunks are shortened to. On a rail whose own chunks are
	// short, the least is a quarter of those.
	shortChunk = 15 << 10
)

// chunkLength returns the length of the chunks in which size bytes go to the peer. A far link may hold
// more than the mask spans, so there those of a huge message are longer.
func (p *Peer) chunkLength(size int) int {
	chunk := p.conn.Limits().Chunk
	if p.conn.Route().Striped() {
		chunk = min(chunk, maxStripe)
	}
	if p.roundTrip >= farRoundTrip {
		chunk = max(chunk, min(size/maskChunks, p.conn.LongestChunk()))
	}
	return chunk
}

// A push is a send whose chunks are moving. They are sent from the program's own buffer,
// also when they are retransmitted.
//
// Invariant: each chunk from acked.base to next has a flight, and lost counts those that
// must be retransmitted.
type push struct {
	send        *Send
	handle      uint64
	speculative bool // the receiver has not said whether it takes the chunks
	chunking
	limit   int           // the connection's limit on payloads, when the length of the chunks was chosen
	sentAt  time.Duration // when the last chunk went
	next    uint64
	lost    int
	acked   chunkMask
	owed    []owedSum
	flights [maskChunks]reliable.Flight
}

func (t *push) flight(i uint64) *reliable.Flight { return &t.flights[i%maskChunks] }

func (t *push) name(i uint64) wire.Chunk {
	return wire.Chunk{Handle: t.handle, Index: i, ChunkSize: uint32(t.chunk), Shift: uint32(t.shift), Division: t.division}
}

// due returns the chunk to send next, if there is one.
func (t *push) due() (uint64, bool) {
	for i := t.acked.base; t.lost > 0 && i < t.next; i++ {
		if t.flight(i).Lost() {
			return i, true
		}
	}
	return t.next, t.next < t.count() && t.acked.spans(t.next)
}

func (p *Peer) acceptArrived(m wire.Accept) {
	s := p.answered(m.Send, false)
	if s == nil {
		return
	}
	s.unlist()
	if s.timed {
		p.speculation.accepted(m.Posted)
		if m.Posted {
			p.heard(p.conn.Now() - s.announcedAt)
		}
	}
	switch {
	case m.Size == 0 || m.Size > uint64(len(s.buf)) || p.accepted() >= maxPulls:
		p.conn.Fault("it accepted more than was announced")
	case p.pushOf(m.Handle) != nil || m.Handle&speculativeBit != 0:
		p.conn.Fault("it gave two transfers the same handle")
	case s.push != nil:
		p.conn.Fault("it accepted a speculative send that it had not missed")
	default:
		s.startPush(m.Handle, int(m.Size))
	}
}

func (s *Send) startPush(handle uint64, size int) *push {
	p := s.peer
	t := p.endpoint.pushes.Get()
	t.send, t.handle, t.speculative = s, handle, false
	t.chunking, t.limit = chunking{size: size, chunk: p.chunkLength(size)}, p.conn.Limits().Payload
	t.next, t.lost, t.owed = 0, 0, t.owed[:0]
	t.acked.reset(0)
	s.push = t
	p.pushes = append(p.pushes, t)
	p.conn.Schedule()
	return t
}

// pushOf returns the push that the receiver has given a handle, or nil.
func (p *Peer) pushOf(handle uint64) *push {
	for _, t := range p.pushes {
		if t.handle == handle {
			return t
		}
	}
	return nil
}

// backlog returns how many bytes of chunks wait to be sent.
func (p *Peer) backlog() (bytes int) {
	for _, t := range p.pushes {
		bytes += t.size - t.offset(t.next) + t.lost*t.chunk
	}
	return bytes
}

// SendChunks sends chunks of the oldest transfers, each by the path that the rails choose for it.
func (p *Peer) SendChunks() {
	for _, t := range p.pushes {
		if limit := p.conn.Limits().Payload; limit != t.limit && (t.lost > 0 || t.next < t.count()) {
			t.limit = limit // other paths are active
			p.divide(t, p.chunkLength(t.size))
		}
		p.sendSums(t)
	}
	backlog, burst := p.backlog(), 0
	for _, t := range p.pushes {
		for i, ok := t.due(); ok; i, ok = t.due() {
			if burst >= pushBurst {
				p.conn.Schedule()
				return
			}
			if i < t.next && t.flight(i).IsRetransmission() && p.shorten(t) {
				continue
			}
			sent, again := p.sendChunk(t, i, backlog-burst)
			if sent {
				burst += t.length(i)
			} else if !again {
				return
			}
		}
	}
}

// shorten starts the rest of a transfer again in chunks a quarter as long, because one has
// been lost twice. A stream that damages every nth packet would never deliver a chunk of n
// packets, however often it was sent.
func (p *Peer) shorten(t *push) bool {
	const parts = 4
	best, shortest := p.conn.Route().Best(), min(shortChunk, p.conn.Limits().Chunk/parts)
	if best == nil || best.Delivery() == btl.BestEffort || t.chunk/parts < max(shortest, btl.MaxHeader) {
		return false
	}
	p.endpoint.stats.Retransmitted++ // for the lost chunk, whose bytes now go as new ones
	p.divide(t, t.chunk/parts)
	return true
}

// divide starts the rest of a transfer again, in chunks of another length.
func (p *Peer) divide(t *push, chunk int) {
	if chunk == t.chunk {
		return
	}
	p.groundChunks(t)
	arrived := t.offset(t.acked.base)
	t.chunking = chunking{t.size, chunk, (chunk - arrived%chunk) % chunk, t.division + 1}
	t.next = t.within(arrived)
	t.lost, t.owed = 0, t.owed[:0]
	t.acked.reset(t.next)
}

// groundChunks ends the flights of a transfer's chunks, as if none had arrived.
func (p *Peer) groundChunks(t *push) {
	for i := t.acked.base; i < t.next; i++ {
		if f := t.flight(i); f.Path() != nil {
			f.Path().ChunkAbandoned(t.length(i), p.conn.Now())
			p.conn.Ground(f)
		}
	}
}

// sendChunk reports whether the chunk went, or else whether another path might take it.
func (p *Peer) sendChunk(t *push, i uint64, backlog int) (sent, again bool) {
	c, stats := p.conn, &p.endpoint.stats
	size, now := t.length(i), c.Now()
	path := c.Route().BulkPath(size, backlog, now)
	if path == nil || !c.Admits(path) {
		return false, false
	}
	first := i == t.next
	o := reliable.Outgoing{
		Frame:   t.name(i).Encode(),
		Payload: t.send.buf[t.offset(i)-t.send.skipped:][:size], Loan: t.send.op.Loan(), More: true,
		// Only the first copy may be placed piece by piece. A later one is handed up whole, so
		// two rails never take turns at writing the same bytes.
		Bulk: first,
	}
	follows := first && i+1 < t.count() && p.sumFollows(path, size)
	o.Flags = p.ackFlag(path)
	switch {
	case follows:
		o.Flags |= wire.FlagSumFollows
	case !first:
		o.Flags = wire.FlagAckNow
	}
	if !c.SendOn(path, &o) {
		return false, path.Full()
	}
	c.Launch(t.flight(i), path, !first)
	path.ChunkSent(size, now)
	if first {
		t.next++
	} else {
		t.lost--
		stats.Retransmitted++
	}
	if follows {
		t.owed = append(t.owed, owedSum{i, wire.Sum(o.Payload)})
		p.sendSums(t)
	}
	t.sentAt = now
	stats.Steps++
	return true, false
}

// ackFlag returns the flag that has a chunk acknowledged at once, if it needs to be.
func (p *Peer) ackFlag(path *bml.Path) wire.Flags {
	if path.Delivery() == btl.BestEffort || p.conn.Route().Striped() {
		return wire.FlagAckNow
	}
	return 0
}

func (p *Peer) chunkAckArrived(m wire.ChunkAck, payload []byte, flags wire.Flags) {
	_, whole := m.Unspill(payload)
	if !whole {
		p.conn.Fault("it sent a chunk ack that is cut short")
		return
	}
	t := p.pushOf(m.Handle)
	if t == nil || t.division != m.Division {
		return // its transfer is over, has been divided anew, or has yet to be accepted
	}
	p.speculation.hit(t)
	if flags&wire.FlagPlacing != 0 {
		p.conn.Moving()
	}
	theirs, now := &p.endpoint.acked, p.conn.Now()
	theirs.set(m.Base, m.Mask)
	for i := t.acked.base; i < t.next; i++ {
		f := t.flight(i)
		if f.Arrived() || !theirs.has(i) {
			continue
		}
		if f.Lost() {
			t.lost--
		} else {
			f.Path().ChunkAcked(t.length(i), now)
		}
		p.conn.Land(f)
		t.acked.add(i)
	}
	p.conn.LoseOverdue(now)
	p.conn.Schedule()
}

// dropPush ends the flights of a send's chunks, if it has any.
func (s *Send) dropPush(arrived bool) {
	p, t := s.peer, s.push
	if t == nil {
		return
	}
	now := p.conn.Now()
	if arrived {
		p.heard(now - t.sentAt)
		p.speculation.hit(t)
	} else if t.speculative {
		p.speculation.unanswered--
	}
	for i := t.acked.base; arrived && i < t.next; i++ {
		if f := t.flight(i); f.Path() != nil {
			f.Path().ChunkAcked(t.length(i), now)
			p.conn.Land(f)
		}
	}
	p.groundChunks(t)
	p.pushes = slices.DeleteFunc(p.pushes, func(other *push) bool { return other == t })
	s.push, t.send = nil, nil
	p.endpoint.pushes.Put(t)
	p.conn.Schedule()
}

// Front implements [reliable.Chunks].
func (p *Peer) Front() (reliable.Front, bool) {
	if len(p.pushes) == 0 {
		return reliable.Front{}, false
	}
	t := p.pushes[0]
	f := reliable.Front{ID: reliable.FrontID{Stream: t.handle, Position: uint64(t.offset(t.acked.base))}, Size: t.chunk}
	if t.acked.base < t.next {
		f.Flight = t.flight(t.acked.base)
	}
	return f, true
}

// Lose implements [reliable.Chunks].
func (p *Peer) Lose(loss *reliable.Loss) {
	for _, t := range p.pushes {
		for i := t.acked.base; i < t.next; i++ {
			f := t.flight(i)
			if path := f.Path(); path != nil && loss.Grounds(f) {
				path.ChunkAbandoned(t.length(i), p.conn.Now())
				t.lost++
			}
		}
	}
}
