package conntest

import (
	"bytes"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Peer is one rank's dealings with another.
type Peer struct {
	Rank      int // the other's
	Conn      reliable.Conn
	Account   credit.Account
	Allowance credit.Allowance
	Hooks

	// Arrivals are the frames that have been acted on, but for statuses and bulk frames.
	Arrivals []Arrival
	// Faults are the ways in which the peer has broken the protocol.
	Faults []string
	// GivenUp is the first cause for which the Conn or the rails have given the peer up.
	GivenUp error

	at  *Rank
	due bool
}

// Hooks are where a part joins in. Each may be nil.
type Hooks struct {
	// OnFrame acts on a frame: once and in order, if it is sequenced.
	OnFrame func(Arrival)
	// OnPump sends what is due, in the place of Conn.SendStatus and Conn.SendPending.
	OnPump func()
	// OnTick does the peer's share of a health tick, in the place of Conn.Tick and Conn.TickStalls.
	OnTick func(step time.Duration)
	// Admits sees each header that is verified, and reports whether the Conn may have it.
	// Without it, nothing is heard from a peer that has Faults.
	Admits func(k wire.Kind, path *bml.Path, h wire.Header) bool
	// Gone reports whether the peer's frames are only to be answered, and not acted on.
	Gone func() bool
	// Interest is what the rails are told while the Conn is not busy.
	Interest func() bml.Interest

	// These hear what the Conn tells its reliable.Host. OnGiveUp also hears of the rails' timeout.
	OnFault        func(what string)
	OnGiveUp       func(cause error)
	OnFirstContact func()
	OnAcked        func(madeRoom bool)
	// OnExit hears the rails' proof that the peer has gone.
	OnExit func(cause error)

	// Chunks are what the Conn retransmits outside the sequence, and Place says where one goes.
	Chunks reliable.Chunks
	Place  func(chunk wire.Chunk, size int) Placement
}

// An Arrival is a copy of a frame that is to be acted on. One that came early has no Flags and no Path.
type Arrival struct {
	Kind    wire.Kind
	Flags   wire.Flags
	Path    *bml.Path
	Header  wire.Header
	Payload []byte
}

// A Placement is where a chunk goes, and whom to tell. The chunk is discarded if Dst is nil.
type Placement struct {
	Dst []byte
	Chunk
}

// A Chunk is the receiver of a bulk frame that is being placed.
type Chunk interface {
	Placing(path *bml.Path, stored int)
	Placed(*bml.Path, wire.Flags, wire.Header)
}

// Due reports whether the peer has been scheduled, and not yet pumped.
func (p *Peer) Due() bool { return p.due }

// Path returns the path to the peer on a rail.
func (p *Peer) Path(rail int) *bml.Path {
	for _, path := range p.Conn.Route().Paths() {
		if path.Module() == p.at.Modules[rail] {
			return path
		}
	}
	return nil
}

// Disconnect forgets the route to the peer.
func (p *Peer) Disconnect() {
	p.Conn.Disconnect()
	p.at.Rails.RemovePeer(p.Rank)
}

func (p *Peer) gone() bool { return p.Gone != nil && p.Gone() }

func (p *Peer) interest() bml.Interest {
	switch {
	case p.gone():
	case p.Conn.Busy():
		return bml.Sending
	case p.Interest != nil:
		return p.Interest()
	}
	return bml.Idle
}

func (p *Peer) pump() {
	switch {
	case p.Conn.Route() == nil:
	case p.OnPump != nil:
		p.OnPump()
	default:
		p.Conn.SendStatus()
		if !p.Conn.Resting() {
			p.Conn.SendPending()
		}
	}
}

func (p *Peer) tick(step time.Duration) {
	switch {
	case p.Conn.Route() == nil:
	case p.OnTick != nil:
		p.OnTick(step)
	default:
		p.Conn.Tick()
		p.Conn.TickStalls(step)
	}
}

// admit verifies a header. If it is fresh, the Conn takes what it carries.
func (p *Peer) admit(path *bml.Path, h wire.Header, fresh bool) (wire.Prefix, bool) {
	var prefix wire.Prefix
	ok := p.Conn.Verify(path, h, &prefix)
	switch {
	case !ok:
	case p.Admits != nil:
		ok = p.Admits(prefix.Kind, path, h)
	default:
		ok = len(p.Faults) == 0
	}
	if ok && fresh {
		p.Conn.Received(path, &prefix)
	}
	return prefix, ok
}

func (p *Peer) frameArrived(path *bml.Path, h wire.Header, payload []byte) {
	prefix, ok := p.admit(path, h, true)
	if !ok || p.Conn.Checks(path) && !prefix.SumFollows() && !p.Conn.VerifyPayload(path, h, wire.Sum(payload)) {
		return
	}
	if prefix.Flags&wire.FlagAckNow != 0 && prefix.Kind != wire.KindChunk && prefix.Kind != wire.KindChunkSum {
		p.Conn.Answer(path)
	}
	arrival := Arrival{prefix.Kind, prefix.Flags, path, bytes.Clone(h), bytes.Clone(payload)}
	switch {
	case p.gone():
	case prefix.Kind.Part() == wire.Reliable:
		p.Conn.Handle(&prefix, h, payload)
		p.handleEarly()
	case !prefix.Kind.Sequenced():
		p.handle(arrival)
	case p.Conn.InTurn(&prefix, h, payload):
		p.handle(arrival)
		p.handleEarly()
	}
}

func (p *Peer) handleEarly() {
	for !p.gone() && len(p.Faults) == 0 {
		f, ok := p.Conn.NextEarly()
		if !ok {
			return
		}
		p.handle(Arrival{Kind: f.Kind, Header: f.Header, Payload: f.Payload})
	}
}

func (p *Peer) handle(a Arrival) {
	p.Arrivals = append(p.Arrivals, a)
	if p.OnFrame != nil {
		p.OnFrame(a)
	}
}

func (p *Peer) placement(path *bml.Path, h wire.Header, size int, fresh bool) (wire.Flags, Placement) {
	prefix, ok := p.admit(path, h, fresh)
	if !ok || p.gone() || p.Place == nil || prefix.Kind != wire.KindChunk {
		return 0, Placement{}
	}
	return prefix.Flags, p.Place(wire.DecodeChunk(h), size)
}

func (p *Peer) placing(path *bml.Path, h wire.Header, size, stored int) {
	_, chunk := p.placement(path, h, size, true)
	if chunk.Dst != nil {
		chunk.Placing(path, stored)
	}
}

func (p *Peer) placed(path *bml.Path, h wire.Header, size int) {
	flags, chunk := p.placement(path, h, size, true)
	if chunk.Dst != nil {
		chunk.Placed(path, flags, h)
	}
}

// A host is a Peer as its Conn sees it.
type host struct{ *Peer }

func (h host) Schedule() { h.due = true }
func (host) WantTick()   {}

func (h host) Fault(what string) {
	h.Faults = append(h.Faults, what)
	if h.OnFault != nil {
		h.OnFault(what)
	}
}

func (h host) GiveUp(cause error) {
	if h.GivenUp == nil {
		h.GivenUp = cause
	}
	if h.OnGiveUp != nil {
		h.OnGiveUp(cause)
	}
}

func (h host) FirstContact() {
	if h.OnFirstContact != nil {
		h.OnFirstContact()
	}
}

func (h host) Acked(madeRoom bool) {
	if h.OnAcked != nil {
		h.OnAcked(madeRoom)
	}
}

func (h host) Front() (reliable.Front, bool) {
	if h.Chunks == nil {
		return reliable.Front{}, false
	}
	return h.Chunks.Front()
}

func (h host) Lose(l *reliable.Loss) {
	if h.Chunks != nil {
		h.Chunks.Lose(l)
	}
}
