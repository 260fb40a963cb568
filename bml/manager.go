package bml

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/bml/internal/inbox"
	"github.com/railyard-mpi/railyard/btl"
)

// A Manager holds the rails of one rank. It has no lock: calls to it, and to its routes
// and paths, must not overlap.
type Manager struct {
	cfg   Config
	owner Owner

	polled   []*rail     // the rails whose modules are polled
	hot      *rail       // the last of them to have had work
	hotPolls int         // of that one, since the last poll of all
	holding  []*rail     // the rails that may have held a frame back
	failures []failure   // to be acted on in the next Poll
	inbox    inbox.Inbox // what the other rails have said since the last Poll

	transports []*transport
	rails      []*rail
	known      []identity // by rank
	routes     []*Route   // by rank; nil until first use
	used       []*Route   // those that are not nil
	choices    choices

	now          time.Duration // the running time that Tick has counted
	closing      bool          // see BeginClose
	unsupervised bool          // see SetUnsupervised
	closed       bool
}

// An identity is what is known of a rank before it is used.
type identity struct {
	node    string
	added   bool
	removed bool // it was added once
}

// AddPeers makes ranks known, and asks each rail which of them it reaches. It opens no
// connection. This rank's own card may be among them. It adds none if one is of another job,
// or of a rank that has been added and not removed.
func (m *Manager) AddPeers(cards []Card) error {
	var listed bitset.BitSet
	for _, c := range cards {
		switch {
		case c.Size != len(m.known) || !m.inJob(c.Rank):
			return fmt.Errorf("the card of rank %d is from a job of %d ranks, and this one has %d", c.Rank, c.Size, len(m.known))
		case m.known[c.Rank].added || listed.Test(uint(c.Rank)):
			return fmt.Errorf("rank %d is added twice: remove it first", c.Rank)
		}
		listed.Set(uint(c.Rank))
	}
	for i := range cards {
		c := &cards[i]
		if i > 0 && c.node == cards[i-1].node {
			c.node = cards[i-1].node // so that a node's ranks keep one copy of its name
		}
		m.known[c.Rank] = identity{node: c.node, added: true}
	}
	for _, t := range m.transports {
		t.addPeers(cards)
	}
	return nil
}

func (m *Manager) inJob(rank int) bool { return uint(rank) < uint(len(m.known)) }

// RemovePeer forgets a rank, and refuses it from then on. Its route and paths must not be
// used again. Every buffer lent towards it comes back through Owner.Done, now or in a later Poll.
func (m *Manager) RemovePeer(rank int) {
	if !m.inJob(rank) || !m.known[rank].added {
		return
	}
	m.known[rank].added, m.known[rank].removed = false, true
	delete(m.choices.byRank, rank)
	if route := m.routes[rank]; route != nil {
		m.flushLog(route)
		m.routes[rank] = nil
		m.used = slices.DeleteFunc(m.used, func(r *Route) bool { return r == route })
	}
	for _, r := range m.rails {
		r.removePeer(rank)
	}
	m.inbox.Forget(rank)
	m.failures = slices.DeleteFunc(m.failures, func(f failure) bool {
		return f.rank == rank && btl.ScopeOf(f.err) != btl.ScopeModule
	})
}

// Node returns the node of a rank, or "" if it was never added.
func (m *Manager) Node(rank int) string {
	if !m.inJob(rank) {
		return ""
	}
	return m.known[rank].node
}

// Quiesce tells every module that a checkpoint is being taken.
func (m *Manager) Quiesce() {
	for _, r := range m.rails {
		r.module.Quiesce()
	}
}

// Resume tells every module that the checkpoint is over.
func (m *Manager) Resume() {
	for _, r := range m.rails {
		r.module.Resume()
	}
}

// BeginClose says that this rank is about to say goodbye to its peers. They will close
// their paths in answer, so from now on a path that fails or heals is not reported.
// Everything else works until Close.
func (m *Manager) BeginClose() {
	m.closing = true
	for _, r := range m.used {
		m.flushLog(r)
	}
}

// Close closes every module. When it returns, none of them touches a lent buffer, whether
// or not Owner.Done was called for it. A second Close does nothing, and returns nil.
func (m *Manager) Close() error {
	if m.closed {
		return nil
	}
	m.closed = true
	m.inbox.Close()
	var errs []error
	for _, r := range m.rails {
		if err := guard("closing", r.module.Close); err != nil {
			errs = append(errs, fmt.Errorf("closing %s: %w", r.transport.name, err))
		}
	}
	m.polled = nil
	m.hot = nil
	m.holding = nil
	m.failures = nil
	return errors.Join(errs...)
}
