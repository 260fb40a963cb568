package shm

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/handshake"
)

var (
	errReset   = errors.New("the path was reset")
	errRemoved = errors.New("the peer was removed")
	errClosed  = errors.New("the module was closed")
	errLeft    = errors.New("the peer has closed its end")
	errDied    = &btl.Error{Scope: btl.ScopePeer, Err: errors.New("the peer's process has gone")}
	errCorrupt = errors.New("the peer has corrupted the memory that it shares with this rank")
)

// A module is one rank's end of all its links. The stack's calls never overlap,
// so nothing here has a lock but the switchboard.
type module struct {
	btl.Base
	sink   btl.Sink
	inbox  inbox
	outbox outbox
	board  *switchboard

	copying  []*peer // those with a Get or a Put under way
	helping  []*link // those whose Get this rank is helping with
	relaying []*link // those whose Get this rank is relaying
	regions  regions

	info  btl.Info
	cfg   *btl.Config
	home  *home
	peers map[int]*peer

	closed bool
}

// A peer is a rank from AddPeers until RemovePeer.
type peer struct {
	contact
	link    *link // nil while there is none
	waiting bool  // Send has answered Full for want of a link
	// barring is why there will be no other link: the peer was removed or has
	// died, or has corrupted a ring, and so a new one would hide lost frames.
	barring   error
	transfers transfers
}

func (m *module) Info() btl.Info     { return m.info }
func (m *module) Card() []byte       { return m.board.card.encode() }
func (m *module) Memory() btl.Memory { return m }

func (m *module) Start(sink btl.Sink) {
	m.sink = sink
	m.board.start(sink)
}

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i := range peers {
		reach.Set(i, m.addPeer(&peers[i]))
	}
	return reach
}

func (m *module) addPeer(added *btl.Peer) error {
	switch {
	case added.Rank < 0 || added.Rank >= m.cfg.Size:
		return fmt.Errorf("rank %d is not in a job of %d", added.Rank, m.cfg.Size)
	case added.Rank == m.cfg.Rank:
		return errors.New("it is this rank")
	case added.Node != m.cfg.Node:
		return errors.New("on another node")
	case len(added.Cards) != 1:
		return fmt.Errorf("it has %d cards instead of one", len(added.Cards))
	}
	address, err := m.board.card.reach(added.Cards[0])
	if err != nil {
		return err
	}
	m.RemovePeer(added.Rank)
	p := new(peer)
	p.contact = contact{id: handshake.Identity{Rank: added.Rank, Incarnation: added.Incarnation}, address: address, peer: p}
	m.peers[added.Rank] = p
	m.board.add(&p.contact)
	return nil
}

func (m *module) RemovePeer(rank int) {
	if p := m.peers[rank]; p != nil {
		delete(m.peers, rank)
		m.bar(p, errRemoved)
	}
}

// Reset keeps the link, since the frames in its rings must still arrive.
func (m *module) Reset(rank int) {
	if p := m.peers[rank]; p != nil {
		m.reset(p, errReset)
	}
}

func (m *module) reset(p *peer, why error) {
	p.waiting = false
	if p.link != nil {
		m.outbox.unblock(p.link)
	}
	m.abandon(p, why)
}

// reachable returns a peer to which a link is open or on its way.
func (m *module) reachable(rank int) (*peer, error) {
	switch p := m.peers[rank]; {
	case p == nil:
		return nil, fmt.Errorf("rank %d is not a peer of this module", rank)
	case p.barring != nil:
		return nil, p.barring
	default:
		if p.link == nil {
			m.board.dial(&p.contact)
		}
		return p, nil
	}
}

// bar ends all traffic with a peer, for good.
func (m *module) bar(p *peer, why error) {
	p.barring = why
	m.board.bar(&p.contact)
	m.reset(p, why)
	if p.link != nil {
		m.leave(p.link)
	}
}

// distrust bars a peer that has broken the rules of shared memory.
func (m *module) distrust(l *link) {
	m.bar(l.contact.peer, errCorrupt)
	m.sink.Fail(l.rank, errCorrupt)
}

// leave stops using a link, which stays open until the peer hangs up too.
func (m *module) leave(l *link) {
	m.inbox.remove(l)
	m.outbox.remove(l)
	m.helping, m.relaying = without(m.helping, l), without(m.relaying, l)
	l.leave()
}

// readNews acts on what the switchboard has found.
func (m *module) readNews() {
	for _, n := range m.board.takeNews() {
		switch n.kind {
		case linkOpened:
			m.opened(n.link)
		case linkEnded:
			m.ended(n.link)
		case dialFailed:
			if p := n.peer; p.link == nil && (p.waiting || !p.transfers.empty()) {
				m.reset(p, n.err)
				m.sink.Fail(p.id.Rank, n.err)
			}
		}
	}
}

func (m *module) opened(l *link) {
	p := l.contact.peer
	p.link = l
	if p.barring != nil {
		l.leave()
		return
	}
	m.inbox.add(l)
	m.outbox.add(l)
	if l.remote.noRead != nil && m.home.noCMA == nil {
		m.cfg.Logger.Info("shm: long messages from a peer will be copied twice", "peer", l.rank, "reason", l.remote.noRead)
	}
	if p.waiting {
		p.waiting = false
		m.sink.Room(l.rank)
	}
}

// ended hands up the last frames of a link whose peer has hung up, and then
// says why it did.
func (m *module) ended(l *link) {
	p := l.contact.peer
	if !l.left {
		m.receive(l, l.in.Cells())
	}
	report, why := !l.left, errLeft
	if !l.peerLeft() {
		report, why = m.peers[p.id.Rank] == p, errDied
		m.bar(p, why)
	}
	m.reset(p, why)
	m.leave(l)
	p.link = nil
	m.outbox.pool.Reclaim(&l.account, math.MaxUint64)
	if err := m.board.release(l); err != nil {
		m.cfg.Logger.Warn("shm: releasing a link", "peer", l.rank, "error", err)
	}
	if report {
		m.sink.Fail(l.rank, why)
	}
}

// Close waits for the pieces that living peers are writing into this rank's
// memory at that moment. Nothing else can make it wait.
func (m *module) Close() error {
	if m.closed {
		return nil
	}
	m.closed = true
	m.inbox.header.Closed.Store(1)
	for _, p := range slices.Clone(m.copying) {
		m.abandon(p, errClosed)
	}
	await(func() bool {
		m.copyPieces()
		return len(m.copying) == 0 && !m.board.beingWritten(0)
	})
	registered := m.regions.close()
	return errors.Join(m.board.close(), m.home.close(registered...))
}

// without removes x, if it is there, from a list that has it at most once.
func without[T comparable](list []T, x T) []T {
	if i := slices.Index(list, x); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
