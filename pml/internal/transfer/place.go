package transfer

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Unless the sender asks sooner, chunks are acknowledged after this many, or this many
// bytes. That bounds what is retransmitted in vain when a path fails.
const ackChunks, ackBytes = maskChunks / 4, 1 << 20

// A Placement is where a chunk goes. It is good until the next call of this package.
type Placement struct {
	// Dst is nil if the chunk is not wanted.
	Dst   []byte
	pull  *Receive
	index uint64
}

// Place returns where a chunk of size bytes goes. A rail that reads a chunk straight into
// place must ask again before every read. That is the fence: once a chunk has been verified,
// or its receive has ended, a rail that had stalled in the middle of it is told "nowhere".
func (p *Peer) Place(m wire.Chunk, size int) Placement {
	c := p.find(m)
	if c.Dst != nil && size != len(c.Dst) {
		p.conn.Fault(strayChunk)
		return Placement{}
	}
	return c
}

const strayChunk = "it sent a chunk that is no part of its message"

func (p *Peer) find(m wire.Chunk) Placement {
	i := slices.IndexFunc(p.pulls, func(r *Receive) bool { return r.handle == m.Handle })
	if i < 0 || p.pulls[i].getting != nil {
		p.speculation.dropped = max(p.speculation.dropped, m.Handle) // it is late, or speculative
		return Placement{}
	}
	r := p.pulls[i]
	theirs := chunking{r.size, int(m.ChunkSize), int(m.Shift), m.Division}
	switch {
	case m.Shift >= m.ChunkSize:
	case r.chunk == 0 || wire.After(m.Division, r.division):
		r.verified.reset(theirs.within(r.offset(r.verified.base)))
		r.chunking = theirs
		r.partial, r.unpaired = partialSum{}, r.unpaired[:0]
	case m.Division != r.division:
		return Placement{} // it is late
	}
	if r.chunk == 0 || theirs != r.chunking || m.Index >= r.count() || !r.verified.spans(m.Index) {
		p.conn.Fault(strayChunk)
		return Placement{}
	}
	if r.verified.has(m.Index) {
		r.needAck() // the first may have been lost
		return Placement{}
	}
	size := r.length(m.Index)
	return Placement{Dst: r.buf[r.offset(m.Index):][:size:size], pull: r, index: m.Index}
}

// Placing hears that the first bytes of a wanted chunk are in place.
func (c Placement) Placing(path *bml.Path, stored int) {
	c.pull.placing = true
	// A rail that may repeat a frame may also write over what has been summed.
	if c.pull.peer.conn.Checks(path) && path.Delivery() != btl.BestEffort && stored > 0 && stored <= len(c.Dst) {
		c.sumSoFar(stored)
	}
}

// Placed hears that all of a wanted chunk is in place, which has yet to be verified.
func (c Placement) Placed(path *bml.Path, flags wire.Flags, h wire.Header) {
	switch conn := c.pull.peer.conn; {
	case flags&wire.FlagSumFollows != 0:
		c.pair(path, flags, c.sum(), false)
	case !conn.Checks(path) || conn.VerifyPayload(path, h, c.sum()):
		c.arrived(flags)
	}
}

// chunkArrived takes a chunk that has been handed up whole. Unless its sum follows, it has been verified.
func (p *Peer) chunkArrived(h wire.Header, payload []byte, path *bml.Path, flags wire.Flags) {
	c := p.Place(wire.DecodeChunk(h), len(payload))
	if c.Dst == nil {
		return
	}
	copy(c.Dst, payload)
	if flags&wire.FlagSumFollows != 0 {
		c.Placed(path, flags, h)
	} else {
		c.arrived(flags)
	}
}

// arrived records a wanted chunk that is in place, and has been verified.
func (c Placement) arrived(flags wire.Flags) {
	r := c.pull
	r.verified.add(c.index)
	r.unpaired = slices.DeleteFunc(r.unpaired, func(u unpairedSum) bool { return u.index == c.index })
	r.peer.endpoint.stats.Steps++
	if r.verified.base == r.count() {
		r.finish()
		return
	}
	r.unacked++
	if r.unacked >= ackChunks || r.unacked*r.chunk >= ackBytes || flags&wire.FlagAckNow != 0 {
		r.needAck()
	}
}

func (r *Receive) needAck() {
	r.ackDue = true
	r.peer.conn.Schedule()
}

// Tick is called once in each health tick. It repeats the chunk acks, which nothing else
// would if one were lost.
func (p *Peer) Tick() {
	for _, r := range p.pulls {
		if r.chunk != 0 {
			r.needAck()
		}
	}
}

// SendChunkAcks sends those that are due.
func (p *Peer) SendChunkAcks() {
	for _, r := range p.pulls {
		if !r.ackDue {
			continue
		}
		ack := wire.ChunkAck{Handle: r.handle, Division: r.division, Base: r.verified.base, Mask: r.verified.words}
		o := reliable.Outgoing{Frame: ack.Encode(), Payload: ack.Spill(nil), More: true}
		if r.placing {
			o.Flags = wire.FlagPlacing
		}
		if path := p.conn.ReturnPath(); path == nil || !p.conn.SendOn(path, &o) {
			return
		}
		r.ackDue, r.placing = false, false
		r.unacked = 0
	}
}
