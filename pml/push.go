package pml

import (
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	// pushBurst is the most that is pushed to one peer between two polls.
	pushBurst = 1 << 20
	// maxStripe is the longest chunk when there are several rails to share them.
	maxStripe = 256 << 10
	// shortChunk is as far as recutting goes, for a rail whose chunks are longer.
	shortChunk = 16 << 10
)

// cut returns the chunks in which size bytes go to the peer.
func (p *peer) cut(size int) chunking {
	if p.route.Striped() {
		return chunking{size, min(p.limits.Chunk, maxStripe)}
	}
	return chunking{size, p.limits.Chunk}
}

// A push is the sender's side of a transfer in chunks. The chunks are sent from
// the program's own buffer, also when they are sent again.
//
// Invariant: each chunk from acked.base to next has a flight, and lost counts
// those that must be sent again.
type push struct {
	op     *op
	handle uint64
	chunking
	next    uint64
	lost    int
	acked   chunkWindow
	flights [windowChunks]flight
}

func (t *push) flight(i uint64) *flight { return &t.flights[i%windowChunks] }

// due returns the chunk to send next, if there is one.
func (t *push) due() (uint64, bool) {
	for i := t.acked.base; t.lost > 0 && i < t.next; i++ {
		if t.flight(i).lost() {
			return i, true
		}
	}
	return t.next, t.next < t.count() && t.acked.spans(t.next)
}

func (e *Engine) startPush(p *peer, o *op, h header) {
	wanted := h.u64(atWanted)
	if wanted == 0 || wanted > uint64(len(o.buf)) || len(p.pushes) >= maxPulls {
		e.fault(p, "it accepted more than was announced")
		return
	}
	t := e.pushes.get()
	t.op, t.handle, t.chunking = o, h.u64(atHandle), p.cut(int(wanted))
	t.next, t.lost = 0, 0
	t.acked.reset(0, [2]uint64{})
	o.state = statePushing
	o.extras().push = t
	p.pushes = append(p.pushes, t)
	e.schedule(p)
}

// sendChunks sends chunks of the oldest transfers, each by the path that the
// rails choose for it.
func (e *Engine) sendChunks(p *peer) {
	backlog := 0
	for _, t := range p.pushes {
		backlog += max(0, t.size-t.offset(t.next)) + t.lost*t.chunk
	}
	burst := 0
	for _, t := range p.pushes {
		for i, ok := t.due(); ok; i, ok = t.due() {
			if burst >= pushBurst {
				e.schedule(p)
				return
			}
			if i < t.next && t.flight(i).resent && e.recut(p, t) {
				continue
			}
			sent, again := e.sendChunk(p, t, i, backlog-burst)
			if sent {
				burst += t.length(i)
			} else if !again {
				return
			}
		}
	}
}

// recut starts the rest of a transfer again in chunks a quarter as long, because
// one has been lost twice. A stream that damages every nth packet would never
// deliver a chunk of n packets, however often it was sent.
func (e *Engine) recut(p *peer, t *push) bool {
	const parts = 4
	best := p.route.Best()
	if best == nil || best.Delivery() == btl.BestEffort || t.chunk%parts != 0 || t.chunk/parts < min(shortChunk, p.limits.Chunk/parts) {
		return false
	}
	e.groundChunks(p, t)
	e.stats.ChunksResent++
	t.chunk /= parts
	t.next = t.acked.base * parts
	t.lost = 0
	t.acked.reset(t.next, [2]uint64{})
	return true
}

// groundChunks ends the flights of a transfer's chunks, as if none had arrived.
func (e *Engine) groundChunks(p *peer, t *push) {
	for i := t.acked.base; i < t.next; i++ {
		if f := t.flight(i); f.path != nil {
			f.path.ChunkAbandoned(t.length(i))
			e.ground(p, f)
		}
	}
}

// sendChunk reports whether the chunk went, or else whether another path might
// take it.
func (e *Engine) sendChunk(p *peer, t *push, i uint64, backlog int) (sent, again bool) {
	size, now := t.length(i), e.sched.Now()
	path := p.route.BulkPath(size, backlog, now)
	if path == nil || !p.admits(path) {
		return false, false
	}
	// Only the first copy may be placed piece by piece. A later one is handed up
	// whole, so two rails never take turns at writing the same bytes.
	first := i == t.next
	d := departure{kind: kindChunk, more: true, bulk: first}
	if !first || path.Delivery() == btl.BestEffort || p.route.Striped() {
		d.flags = flagAckNow
	}
	b := e.out.body()
	b.putU64(atHandle, t.handle)
	b.putU64(atChunkSize, uint64(t.chunk))
	b.putU64(atIndex, i)
	if !e.emit(p, path, d, 0, t.op.buf[t.offset(i):][:size], t.op) {
		return false, path.Full()
	}
	f := t.flight(i)
	*f = flight{resent: !first}
	e.launch(p, f, path)
	path.ChunkSent(size, now)
	if first {
		t.next++
	} else {
		t.lost--
		e.stats.ChunksResent++
	}
	e.waiters.bulk++
	return true, false
}

func (e *Engine) chunkAckArrived(p *peer, h header) {
	o := e.sendNamed(h.u32(atSend))
	if o == nil || o.peer != p || o.push == nil || o.push.handle != h.u64(atHandle) || o.push.chunk != int(h.u32(atChunkSize)) {
		return // its transfer is over, has been recut, or has yet to be accepted
	}
	if h.flags()&flagPlacing != 0 {
		p.headways.frames.moving, p.headways.chunks.moving = true, true
	}
	t, theirs := o.push, &e.out.window
	theirs.reset(h.u64(atIndex), [2]uint64{h.u64(atChunkMask), h.u64(atChunkMask + 8)})
	now := e.sched.Now()
	for i := t.acked.base; i < t.next; i++ {
		f := t.flight(i)
		if f.arrived || !theirs.has(i) {
			continue
		}
		if f.lost() {
			t.lost--
		} else {
			f.path.ChunkAcked(t.length(i), now)
		}
		e.land(p, f)
		t.acked.add(i)
	}
	e.loseOverdue(p, now)
	e.schedule(p)
}

// dropPush ends a send's transfer, if it has one, and its flights with it.
func (e *Engine) dropPush(p *peer, o *op, arrived bool) {
	t := o.push
	if t == nil {
		return
	}
	now := e.sched.Now()
	for i := t.acked.base; arrived && i < t.next; i++ {
		if f := t.flight(i); f.path != nil {
			f.path.ChunkAcked(t.length(i), now)
			e.land(p, f)
		}
	}
	e.groundChunks(p, t)
	p.pushes = slices.DeleteFunc(p.pushes, func(other *push) bool { return other == t })
	o.push, t.op = nil, nil
	e.pushes.put(t)
	e.schedule(p)
}
