package transfer

import (
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Receive is the receiver's side of a transfer. It waits for its turn, and is then a
// pull: a get by remote memory, or else chunks that go straight into the program's buffer.
// It is freed just before Op.Transferred is called, or by Abandon.
type Receive struct {
	peer *Peer
	op   Op
	buf  []byte
	send uint32 // the sender's name for it
	link fifo.Link[Receive]

	posted bool // it was there before the announcement
	offer  wire.Keys

	// handle is 0 until its turn. No two pulls ever have the same, so a late chunk finds none.
	handle  uint64
	getting *remote.Copy // if remote memory is moving it
	// The first chunk to arrive says how long they are, until the sender divides the rest anew.
	chunking
	verified chunkMask
	partial  partialSum
	unpaired []unpairedSum
	unacked  int // chunks
	ackDue   bool
	placing  bool // part of a chunk has arrived since the last ack
}

// Receive has the start of an announced message moved into buf. The offer may be empty,
// and is not kept. If buf is empty the transfer is over at once, and the result is nil.
func (p *Peer) Receive(op Op, buf []byte, send uint32, offer wire.Keys) *Receive {
	if len(buf) == 0 {
		p.Received(op, send)
		return nil
	}
	r := p.endpoint.receives.Get()
	r.peer, r.op = p, op
	r.buf, r.send = buf, send
	r.size = len(buf)
	r.verified.reset(0)
	r.offer = append(r.offer, offer...)
	p.matched.Push(r, &r.link)
	p.conn.Schedule()
	return r
}

// StartPulls starts to move the messages that have been matched.
func (p *Peer) StartPulls() {
	for !p.matched.Empty() && len(p.pulls) < maxPulls {
		p.endpoint.handles++
		r := p.matched.Front()
		r.becomePull(p.endpoint.handles)
		if !r.get() {
			r.askForChunks()
		}
	}
}

func (r *Receive) becomePull(handle uint64) {
	p := r.peer
	p.matched.Remove(&r.link)
	r.handle = handle
	p.pulls = append(p.pulls, r)
}

// get starts a pull by remote memory, if the sender's offer can be taken up.
func (r *Receive) get() bool {
	if len(r.offer) == 0 {
		return false
	}
	r.getting = r.peer.copies.NewCopy(remote.Request{Offer: r.offer, Buf: r.buf, Loan: r.op.Loan()})
	if r.getting.Start() {
		return true
	}
	r.getting = nil
	return false
}

// HandedBack hears that the buffer has been handed back, which ends a get. If that has
// failed, the pull falls back to chunks.
func (r *Receive) HandedBack(err error) {
	if r.getting == nil {
		return
	}
	r.getting = nil
	if err != nil {
		r.askForChunks()
		return
	}
	r.peer.endpoint.stats.RemoteReads++
	r.finish()
}

func (r *Receive) askForChunks() {
	r.peer.conn.Queue(wire.Accept{Send: r.send, Handle: r.handle, Size: uint64(len(r.buf)), Posted: r.posted}.Encode())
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
	if r.getting != nil {
		r.getting.Stop()
	}
	if r.handle == 0 {
		p.matched.Remove(&r.link)
	} else {
		p.pulls = slices.DeleteFunc(p.pulls, func(other *Receive) bool { return other == r })
	}
	*r = Receive{offer: r.offer[:0], unpaired: r.unpaired[:0]}
	p.endpoint.receives.Put(r)
}
