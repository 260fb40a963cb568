package bml

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// An Owner is the layer above a [Manager]. Except for Wake, its methods are
// called only from inside the manager's own, and must not send: they note what
// is to be done, for when the manager has returned.
type Owner interface {
	// Frame, Place, Placing, Placed and Done are those of btl.Sink.
	Frame(p *Path, header, payload []byte)
	Place(p *Path, header []byte, size int) []byte
	Placing(p *Path, header []byte, size, stored int)
	Placed(p *Path, header []byte, size int)
	Done(token btl.Token, err error)
	// WrapSink returns the sink for a polled module: the given one, or one that spares it
	// a call for each frame whose path is in paths. That is by rank, and is kept up to date.
	WrapSink(sink btl.Sink, paths []*Path) btl.Sink
	// Ready says that a route may take frames again, or has a probe due.
	Ready(r *Route)
	// FramesLost says that frames which p had accepted may not have arrived.
	FramesLost(p *Path)
	// SendFailed says that p has answered a frame with an error, and is as good as before.
	SendFailed(p *Path)
	// PeerExited gives proof that a peer's process has gone.
	PeerExited(r *Route, cause error)
	// PeerTimedOut says that a peer has not answered for the peer timeout.
	PeerTimedOut(r *Route, cause error)
	// OutOfResources says that as long has passed, and that a shortage of this rank's own is to blame.
	OutOfResources(r *Route, cause error)
	// Interest says how much hangs on hearing from a peer.
	Interest(r *Route) Interest
	// Event tells of a change in the health of a path or a rail.
	Event(Event)
	// Wake ends a sleep that began with Arm. It is called from any goroutine.
	Wake()
}

// A Manager holds the rails of one rank. It has no lock: calls to it, and to
// its routes and paths, must not overlap.
type Manager struct {
	cfg   Config
	owner Owner

	polled   []*rail
	hot      *rail   // the last of them to have had work
	hotPolls int     // since the last poll of all
	holding  []*rail // the rails that may have held a frame back
	failures []failure
	inbox    inbox

	transports []*transport
	rails      []*rail
	known      []identity // by rank
	routes     []*Route   // by rank; nil until first use
	used       []*Route
	now        time.Duration // the running time that Tick has counted
	leaving    bool

	unsupervised bool
}

// An identity is what is known of a rank before it is used.
type identity struct {
	node        string
	incarnation uint32
	added       bool
}

// AddPeers makes ranks of this job known. It opens no connection. A rank is
// added again only after RemovePeer.
func (m *Manager) AddPeers(cards []Card) {
	for i := range cards {
		c := &cards[i]
		if i > 0 && c.node == cards[i-1].node {
			c.node = cards[i-1].node // so that a node's ranks keep one copy of its name
		}
		m.known[c.Rank] = identity{node: c.node, incarnation: c.Incarnation, added: true}
	}
	for _, t := range m.transports {
		t.addPeers(cards)
	}
}

// RemovePeer forgets a rank, and refuses it from then on. Every buffer lent
// towards it comes back through Owner.Done, now or in a later Poll.
func (m *Manager) RemovePeer(rank int) {
	if !m.known[rank].added {
		return
	}
	m.known[rank].added = false
	if route := m.routes[rank]; route != nil {
		m.closeJournals(route)
		m.routes[rank] = nil
		m.used = slices.DeleteFunc(m.used, func(r *Route) bool { return r == route })
	}
	for _, r := range m.rails {
		r.removePeer(rank)
	}
	m.inbox.forget(rank)
	m.failures = slices.DeleteFunc(m.failures, func(f failure) bool {
		return f.rank == rank && btl.ScopeOf(f.err) != btl.ScopeModule
	})
}

// Node returns the node of a rank, or "" if it was never added.
func (m *Manager) Node(rank int) string { return m.known[rank].node }

// Poll does the waiting work of every rail, and reports whether there was any.
func (m *Manager) Poll() (worked bool) {
	for _, r := range m.polled {
		if r.module.Poll() {
			worked = true
			if r != m.hot {
				m.hot = r
			}
		}
	}
	if m.inbox.waiting.Load() {
		m.inbox.deliver()
		worked = true
	}
	if len(m.failures) > 0 {
		m.settleFailures()
		worked = true
	}
	return worked
}

// hotPolls is how often a rail in memory is polled for each poll of all, while it
// is the one that has the work.
const hotPolls = 16

// PollHot is Poll for a waiter that spins. It stays a little on the rail that
// last had work, if polling that costs no system call, and returns as soon as
// that has more. A run of calls polls every rail.
func (m *Manager) PollHot() (worked bool) {
	if r := m.hot; r != nil && r.info.Priority >= btl.PriorityNode {
		for module := r.module; m.hotPolls < hotPolls; {
			m.hotPolls++
			if module.Poll() {
				return true
			}
		}
		m.hotPolls = 0
	}
	return m.Poll()
}

// Arm prepares for sleep. If it returns false, Owner.Wake will be called once
// there is work.
func (m *Manager) Arm() (busy bool) {
	return len(m.failures) > 0 || m.inbox.arm() || slices.ContainsFunc(m.polled, func(r *rail) bool { return r.module.Arm() })
}

// Flush sends on their way the frames that were held back.
func (m *Manager) Flush() {
	if len(m.holding) > 0 {
		m.flush()
	}
}

//go:noinline
func (m *Manager) flush() {
	for _, r := range m.holding {
		r.holding = false
		r.module.Flush()
	}
	m.holding = m.holding[:0]
}

// BeginClose says that this rank is closing, so that a path which its peer closes in
// answer is no news.
func (m *Manager) BeginClose() {
	m.leaving = true
	for _, r := range m.used {
		m.closeJournals(r)
	}
}

// Close closes every module. When it returns, none of them touches a lent
// buffer, whether or not Owner.Done was called for it.
func (m *Manager) Close() error {
	m.inbox.close()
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
