package ofi

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/regcache"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/stage"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// A module is one endpoint. An endpoint hides its connections: it cannot abandon
// one, does not say when one was lost and made again, and takes messages from
// anyone. So a path is a session of the module's own, which
//
//   - begins with a proof of the job's key (handshake),
//   - counts its messages, to notice a loss and to bound what a stalled peer can
//     hold (session, send, receive), and
//   - gives the endpoint only staging buffers, so that it can end at any moment
//     and hand back all that was lent (transfer).
//
// Long transfers, which are not staged, have a second endpoint that can be closed (direct).
type module struct {
	btl.Base
	self   wire.Identity
	node   string
	key    wire.Key
	logger *slog.Logger
	info   btl.Info
	card   []byte
	rail   int         // this module's place in cards
	cards  []wire.Card // of all the rank's rails
	sink   btl.Sink

	endpoint    *fabric.Endpoint
	injectLimit int
	broken      error // why the endpoint has failed
	pool        *stage.Pool[use]
	inbox       inbox
	peeked      []fabric.Completion // read by Arm, for Poll
	alarm       alarm

	paths   []*path          // by rank
	tickets map[uint64]*path // by what marks a message from the peer
	holding []*path          // with frames that wait for Flush
	due     []*path          // to be served by Poll
	watched []*path          // to be looked at on each tick

	regions map[wire.RegionID]region
	seals   *seals // nil unless peers may read directly
	cache   *regcache.Cache[*fabric.Registration]
	rma     rma
	spare   []*transfer
	// counts has the bytes of this rank's Gets and Puts, by the way that they went.
	counts struct{ direct, staged uint64 }
	warned bool // that a transfer is staged against our will

	closed bool
}

// A hold keeps memory registered.
type hold = regcache.Hold[*fabric.Registration]

// A slot is a staging buffer.
type slot = stage.Slot[use]

// A use says why the provider has a slot. It is zero if it does not.
type use struct {
	role role
	// A send belongs to one epoch of a path, and has been
	// written off once that is over.
	path  *path
	epoch uint64
	// A receive has its place in the order of posting, and the number of
	// ticks for which later ones have been ahead of it.
	order   uint64
	overdue int
}

type role uint8

const (
	unused role = iota
	receiving
	sending
)

var (
	errOwnRank = errors.New("the transport does not reach its own rank")
	errReset   = errors.New("the path was reset")
	errClosed  = errors.New("the transport was closed")
)

func (m *module) Info() btl.Info      { return m.info }
func (m *module) Card() []byte        { return m.card }
func (m *module) Memory() btl.Memory  { return m }
func (m *module) Start(sink btl.Sink) { m.sink = sink; m.alarm.start(sink.Wake) }

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i, peer := range peers {
		reach.Set(i, m.add(peer))
	}
	return reach
}

func (m *module) add(peer btl.Peer) error {
	switch {
	case peer.Rank < 0 || peer.Rank >= len(m.paths):
		return fmt.Errorf("there is no rank %d in a job of %d", peer.Rank, len(m.paths))
	case peer.Rank == int(m.self.Rank):
		return errOwnRank
	}
	card, err := m.partner(peer)
	if err != nil {
		return err
	}
	address, err := m.endpoint.Insert(card.Address)
	if err != nil {
		return err
	}
	m.RemovePeer(peer.Rank)
	m.paths[peer.Rank] = &path{
		peer: wire.Identity{Rank: uint32(peer.Rank), Incarnation: peer.Incarnation}, address: address,
		name: card.Address, seals: card.Seals, salt: card.Salt,
	}
	return nil
}

// pathTo returns the path to a rank, or nil.
func (m *module) pathTo(rank int) *path {
	if uint(rank) < uint(len(m.paths)) {
		return m.paths[rank]
	}
	return nil
}

// usable returns the path that a Send, a Get or a Put is to take.
func (m *module) usable(rank int) (*path, error) {
	p := m.pathTo(rank)
	switch {
	case m.broken != nil:
		return nil, m.broken
	case p == nil:
		return nil, fmt.Errorf("rank %d is not a peer on this rail", rank)
	}
	m.alarm.rouse()
	if p.state == closed {
		m.dial(p)
	}
	return p, nil
}

// RemovePeer leaves the peer's address with the provider, since removing one
// while it has operations in progress is undefined.
func (m *module) RemovePeer(rank int) {
	p := m.pathTo(rank)
	if p == nil {
		return
	}
	m.Reset(rank)
	m.discardQueue(p)
	m.setTickets(&p.retired, tickets{}, nil)
	m.setTickets(&p.offered, tickets{}, nil)
	m.paths[rank] = nil
}

func (m *module) Reset(rank int) {
	if p := m.pathTo(rank); p != nil && p.state != closed {
		m.alarm.rouse()
		m.hangUp(p, errReset)
	}
}

// failModule gives up the endpoint, for every peer.
func (m *module) failModule(why error) {
	m.broken = &btl.Error{Scope: btl.ScopeModule, Err: why}
	m.endAll(m.broken)
	m.cache.Flush()
	m.sink.Fail(int(m.self.Rank), m.broken)
}

func (m *module) endAll(why error) {
	m.closeRMA()
	for _, p := range m.paths {
		if p != nil {
			m.end(p, why)
		}
	}
}

func (m *module) Dump() []string {
	stats := m.cache.Stats()
	return []string{fmt.Sprintf("remote memory has moved %d bytes directly and %d staged; %d registrations were made, and %d found in the cache",
		m.counts.direct, m.counts.staged, stats.Made, stats.Found)}
}

func (m *module) Close() error {
	if m.closed {
		return nil
	}
	m.closed = true
	m.alarm.close()
	m.endAll(errClosed)
	for id := range m.regions {
		m.deregister(id)
	}
	m.cache.Flush()
	var kept error
	err := m.endpoint.Close(func() {
		errs := []error{m.pool.Close()}
		if m.seals != nil {
			errs = append(errs, m.seals.close(), m.rma.operations.Close())
		}
		kept = errors.Join(errs...)
	})
	if m.broken != nil {
		return nil // that has been reported, and nothing more can be expected of the provider
	}
	if kept != nil {
		m.logger.Warn("libfabric kept memory after its endpoint was closed", "reason", kept)
	}
	return err
}
