package transfer

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Unless the sender asks sooner, chunks are acknowledged after this many, or this many
// bytes. That bounds what is retransmitted in vain when a path fails.
const ackChunks, ackBytes = maskChunks / 4, 1 << 20

// A Receive is the receiver's side of a transfer. It waits for its turn, and is then a
// pull: a get by remote memory, or else chunks that go straight into the program's buffer.
// It is freed just before Op.Transferred is called, or by Abandon.
type Receive struct {
	peer *Peer
	op   Op
	buf  []byte
	send uint32 // the sender's name for it
	link fifo.Link[Receive]

	offered bool
	region  wire.Region

	// handle is 0 until its turn. No two pulls ever have the same, so a late chunk finds none.
	handle  uint64
	getting *bml.Path // whose remote memory is moving it
	// The first chunk to arrive says how long they are, until the sender shortens them.
	chunking
	verified chunkMask
	partial  partialSum
	unacked  int // chunks
	ackDue   bool
	placing  bool // part of a chunk has arrived since the last ack
}

// Receive has the start of an announced message moved into buf. region is the one that was
// offered, or nil. If buf is empty the transfer is over at once, and the result is nil.
func (p *Peer) Receive(op Op, buf []byte, send uint32, region *wire.Region) *Receive {
	if len(buf) == 0 {
		p.Received(op, send)
		return nil
	}
	r := p.endpoint.receives.Get()
	r.peer, r.op = p, op
	r.buf, r.send = buf, send
	r.size = len(buf)
	r.verified.reset(0)
	if region != nil {
		r.offered, r.region = true, *region
	}
	p.matched.Push(r, &r.link)
	p.conn.Schedule()
	return r
}

// StartPulls starts to move the messages that have been matched.
func (p *Peer) StartPulls() {
	for !p.matched.Empty() && len(p.pulls) < maxPulls {
		r := p.matched.Front()
		p.matched.Remove(&r.link)
		p.endpoint.handles++
		r.handle = p.endpoint.handles
		p.pulls = append(p.pulls, r)
		if !r.get() {
			r.askForChunks()
		}
	}
}

// get starts a pull by remote memory, if the sender's offer can be taken up.
func (r *Receive) get() bool {
	path := r.offeredPath()
	if path == nil {
		return false
	}
	loan := r.op.Loan()
	r.getting = path
	path.CopyStarted(len(r.buf), r.peer.conn.Now())
	loan.Out++
	err := path.Memory().Get(path.Rank(), r.buf, r.region.Key(), 0, loan.Token)
	if err == nil {
		return true
	}
	loan.Out--
	r.endGet()
	if btl.ScopeOf(err) != btl.ScopeOperation {
		path.Reset(err)
	}
	return false
}

// offeredPath returns the path of the transport that the sender chose, or nil.
func (r *Receive) offeredPath() *bml.Path {
	if !r.offered {
		return nil
	}
	for path := range r.peer.conn.Route().MemoryPaths() {
		if r.region.IsOf(path.Transport()) {
			return path
		}
	}
	return nil
}

func (r *Receive) endGet() {
	if r.getting != nil {
		r.getting.CopyEnded(len(r.buf))
		r.getting = nil
	}
}

// HandedBack hears that a module has handed the buffer back, which ends a get. If that has
// failed, the pull falls back to chunks.
func (r *Receive) HandedBack(err error) {
	if r.getting == nil {
		return
	}
	r.endGet()
	if err != nil {
		r.askForChunks()
		return
	}
	r.peer.endpoint.stats.RemoteReads++
	r.finish()
}

func (r *Receive) askForChunks() {
	r.peer.conn.Queue(wire.Accept{Send: r.send, Handle: r.handle, Size: uint64(len(r.buf))}.Encode())
}

func (r *Receive) finish() {
	p, op, send := r.peer, r.op, r.send
	r.Abandon()
	p.Received(op, send)
}

// Received ends the transfer of an announced message whose bytes the receive has.
func (p *Peer) Received(op Op, send uint32) {
	p.conn.Queue(wire.Done{Send: send}.Encode())
	p.endpoint.stats.Steps++
	op.Transferred(nil)
}

// Abandon ends a transfer that its sender will do no more for. Op.Transferred is not called.
func (r *Receive) Abandon() {
	p := r.peer
	r.endGet()
	if r.handle == 0 {
		p.matched.Remove(&r.link)
	} else {
		p.pulls = slices.DeleteFunc(p.pulls, func(other *Receive) bool { return other == r })
	}
	*r = Receive{}
	p.endpoint.receives.Put(r)
}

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
	i := slices.IndexFunc(p.pulls, func(r *Receive) bool { return r.handle == m.Handle })
	if i < 0 || p.pulls[i].getting != nil {
		return Placement{} // a late copy
	}
	r, chunk := p.pulls[i], int(m.ChunkSize)
	switch {
	case r.chunk == 0:
		r.chunk = chunk
	case chunk > r.chunk && chunk%r.chunk == 0:
		return Placement{} // from before the chunks were shortened
	case chunk > 0 && chunk < r.chunk && r.chunk%chunk == 0:
		r.verified.reset(r.verified.base * uint64(r.chunk/chunk))
		r.chunk = chunk
		r.partial = partialSum{}
	}
	if chunk == 0 || chunk != r.chunk || m.Index >= r.count() || !r.verified.spans(m.Index) || size != r.length(m.Index) {
		p.conn.Fault("it sent a chunk that is no part of its message")
		return Placement{}
	}
	if r.verified.has(m.Index) {
		r.needAck() // the first may have been lost
		return Placement{}
	}
	return Placement{Dst: r.buf[r.offset(m.Index):][:size:size], pull: r, index: m.Index}
}

// Arriving hears that some of a wanted chunk is in place.
func (c Placement) Arriving() { c.pull.placing = true }

// Arrived hears that all of a wanted chunk is in place, and has been verified.
func (c Placement) Arrived(flags wire.Flags) {
	r := c.pull
	r.verified.add(c.index)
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
		ack := wire.ChunkAck{Handle: r.handle, ChunkSize: uint32(r.chunk), Base: r.verified.base, Mask: r.verified.words}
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
