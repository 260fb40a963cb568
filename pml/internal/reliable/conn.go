// Package reliable gets frames to one peer over all of its paths, whatever those lose,
// repeat, reorder or damage.
//
// Invariant: a sequenced frame that a [Conn] has accepted is acted on by the peer exactly
// once, after all earlier ones, unless the peer goes.
//
// The files follow a frame:
//
//	send.go        it is numbered, sealed and offered to a path
//	outbox.go      it is kept, if the path might lose it
//	receive.go     at the peer it is verified, and gives up its ack and its credit
//	inbox.go       it is put in order
//	status.go      it is acknowledged, if no other frame is there to do so
//	retransmit.go  or else it is taken for lost, and sent again
//	piece.go       in pieces, if it is too long for the path that is left
//	congestion.go  on a best-effort rail, a congestion window paces all that
//	stall.go       a path that answers but does not deliver is failed over
//
// Nothing here has a lock. What arrives never causes a frame to be sent at once, since it
// arrives inside a module. It only has the [Host] schedule the peer.
package reliable

import (
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Host is what a Conn needs of the engine, for its one peer. No method may send.
type Host interface {
	// Schedule asks for SendStatus and SendPending to be called soon.
	Schedule()
	// WantTick asks for the next health tick, even if the rank is idle.
	WantTick()
	// Fault says that the peer has broken the protocol.
	Fault(what string)
	// GiveUp says that nothing has been delivered for the peer timeout.
	GiveUp(cause error)
	// FirstContact says that the first frame has passed, either way.
	FirstContact()
	// Acked says that the peer's ack has moved on, and whether that has made room for more frames.
	Acked(madeRoom bool)
}

// Config is what all of a rank's connections have in common.
type Config struct {
	// Now reads a clock that never goes back.
	Now func() time.Duration
	// Cells holds the payloads of the frames that are kept.
	Cells *slab.Store
	// CheckIntact and CheckOthers say whether frames carry checksums on the rails that
	// promise not to corrupt them, and on the others.
	CheckIntact, CheckOthers bool
	PeerTimeout              time.Duration
	// FirstSequence is the number of the first frame to each peer.
	FirstSequence uint32
}

// Stats counts the frames that were retransmitted, and those that were dropped on arrival.
type Stats struct{ Retransmitted, Duplicate, Corrupt uint64 }

// An Endpoint is the state that one rank's connections share.
type Endpoint struct {
	cfg   Config
	stats Stats

	keptBytes  int // of payload
	keptWeight int // of all that is kept, as weight counts it
	timed      int // the flights that are in congestion windows
	allNews    bool

	// The next frame is put together here.
	frame  btl.Frame
	header wire.Buffer
	loss   Loss // the one that is being dealt with
}

// NewEndpoint returns an endpoint with no connections.
func NewEndpoint(cfg Config) Endpoint { return Endpoint{cfg: cfg} }

// Stats returns the counters of all connections.
func (e *Endpoint) Stats() Stats { return e.stats }

// KeptBytes returns the payload that is kept for retransmission.
func (e *Endpoint) KeptBytes() int { return e.keptBytes }

// HasTimers reports whether any connection needs LoseOverdue to be called.
func (e *Endpoint) HasTimers() bool { return e.timed > 0 }

// QueueOnlyNews has every frame that is queued from now on count as news, since this
// rank has begun to leave and will not wait for it.
func (e *Endpoint) QueueOnlyNews() { e.allNews = true }

// Checks reports whether frames on a path carry checksums.
func (e *Endpoint) Checks(path *bml.Path) bool {
	if path.Intact() {
		return e.cfg.CheckIntact
	}
	return e.cfg.CheckOthers
}

// trusts reports whether a frame that a path has accepted is as good as arrived.
func (e *Endpoint) trusts(path *bml.Path) bool {
	return path.Delivery() == btl.Durable && !e.Checks(path)
}

// A Peer describes the other end of a connection.
type Peer struct {
	Route *bml.Route
	// Limits are the route's, after the user's wishes. The Conn fits them to the active paths.
	Limits bml.Limits
	// FixedChunk says that the user has chosen Limits.Chunk.
	FixedChunk bool
	// Self is true if the peer is this rank, which is never given up.
	Self bool
	// Every frame that is sent carries the Account's grant, and every one that arrives
	// updates the Allowance.
	Account   *credit.Account
	Allowance *credit.Allowance
	// Chunks are the peer's frames that are outside the sequence, but are retransmitted too.
	Chunks Chunks
}

// A Conn is this rank's sequence of frames to one incarnation of a peer, and the peer's
// to this rank. The zero Conn has no route, and drops what is queued.
type Conn struct {
	// The fast path uses these.
	route     *bml.Route
	trusted   *bml.Path // the last trusted path to take a frame
	unchecked *bml.Path // lastPath, if its frames have no checksums
	out       outbox
	in        inbox
	control   fifo.Ring[controlFrame]
	limits    bml.Limits

	wanted     bml.Limits
	lastPath   *bml.Path   // where the peer's last frame arrived
	answers    []*bml.Path // the paths on which the peer is owed a status
	congestion congestion
	stalls     stalls

	open       bool // frames may be queued
	contacted  bool
	self       bool
	fixedChunk bool

	endpoint  *Endpoint
	host      Host
	account   *credit.Account
	allowance *credit.Allowance
	chunks    Chunks
}

// Open returns a connection on which no frame has passed.
func (e *Endpoint) Open(host Host, p Peer) Conn {
	c := Conn{
		endpoint: e, host: host, route: p.Route, limits: p.Limits, wanted: p.Limits, self: p.Self, fixedChunk: p.FixedChunk, open: true,
		account: p.Account, allowance: p.Allowance, chunks: p.Chunks,
		out: newOutbox(e.cfg.FirstSequence), in: newInbox(e.cfg.FirstSequence), congestion: newCongestion(),
	}
	c.Refit()
	return c
}

// Route returns the paths to the peer, or nil after Disconnect.
func (c *Conn) Route() *bml.Route { return c.route }

// Limits returns the sizes by which to cut up messages for the peer. All but Pipeline change with
// the active paths. A sequenced frame may be longer, at a cost.
func (c *Conn) Limits() *bml.Limits { return &c.limits }

// LongestChunk returns how far chunks may exceed Limits.Chunk where that is too short.
func (c *Conn) LongestChunk() int {
	if c.fixedChunk {
		return c.limits.Chunk
	}
	return c.limits.Payload
}

// Now reads the endpoint's clock.
func (c *Conn) Now() time.Duration { return c.endpoint.cfg.Now() }

// Schedule is Host.Schedule, for the parts that send through the connection.
func (c *Conn) Schedule() { c.host.Schedule() }

// Fault is Host.Fault, for the parts that receive through the connection.
func (c *Conn) Fault(what string) { c.host.Fault(what) }

// Contacted reports whether a frame has passed either way. A trial that was sent does not count.
func (c *Conn) Contacted() bool { return c.contacted }

func (c *Conn) contact() {
	if !c.contacted {
		c.contacted = true
		c.host.FirstContact()
	}
}

// Heard reports whether a frame has come from the peer.
func (c *Conn) Heard() bool { return c.lastPath != nil }

// Busy reports whether any frame is kept or queued.
func (c *Conn) Busy() bool { return c.out.kept.Len() > 0 || c.control.Len() > 0 }

// EarlyBytes returns the size of the frames that have arrived ahead of their turn.
func (c *Conn) EarlyBytes() int { return c.in.bytes }

// Tick is called once in each health tick. It sends the ack that has found no frame to ride on.
func (c *Conn) Tick() {
	if c.in.reported != c.in.next && !c.endpoint.trusts(c.lastPath) {
		c.Answer(c.lastPath)
	}
}

// Trim gives back the memory of a burst of frames that is over.
func (c *Conn) Trim() {
	if c.control.Len() == 0 {
		c.control = fifo.Ring[controlFrame]{}
	}
	if c.out.kept.Len() == 0 {
		c.out.kept = fifo.Ring[keptFrame]{}
	}
}

// Drop forgets all that is kept, queued or early, for a peer that has gone. It returns how
// many frames of the program's messages were never acknowledged. The peer can still be answered.
func (c *Conn) Drop() (unacked int) {
	for c.out.kept.Len() > 0 {
		f := c.out.kept.At(0)
		if f.message && !f.arrived {
			unacked++
		}
		c.Ground(&f.Flight)
		c.dropOldestKept()
	}
	c.out.kept = fifo.Ring[keptFrame]{}
	c.out.lost, c.out.split = 0, splitFrame{}
	c.control = fifo.Ring[controlFrame]{}
	c.in.dropEarly()
	c.Shut()
	return unacked
}

// Release is Drop for an engine that has ended. It does not free the kept payloads, since the
// engine then frees all its cells at once. Unacked still tells what was never acknowledged.
func (c *Conn) Release() {
	c.endpoint.keptBytes -= c.out.bytes
	c.endpoint.keptWeight -= c.out.weight
	c.endpoint.timed -= c.congestion.inFlight
	c.out.bytes, c.out.weight, c.congestion.inFlight = 0, 0, 0
	c.out.kept = fifo.Ring[keptFrame]{}
	c.in.dropEarly()
}

// Disconnect forgets the route and its paths.
func (c *Conn) Disconnect() {
	c.route = nil
	c.lastPath, c.unchecked = nil, nil
	c.answers, c.in.pieceAckDue = nil, false
}
