package bml

import (
	"fmt"
	"slices"
)

// A Policy chooses among the rails that carry frames to a peer. It returns a priority for each
// of them, in the order given, to take the place of the rail's own. Of the paths that are up,
// those with the highest priority are active, and the rest stand by. So a policy can put a rail
// last, but cannot keep a failover from using it. Nil leaves the priorities as they are.
//
// A rank asks its policy once about each peer that two or more rails reach, when it first needs
// the answer, and never about itself. A policy decides only how this rank sends: the peer
// follows its own. If it passes over the rails whose own priority is the highest, long messages
// also pass over those that offer only remote memory.
//
// It runs inside a call of the [Manager], so it must return soon, and must not call the manager
// or a layer above. If it panics, or returns the wrong number of priorities, that is logged and
// the rails keep their own.
type Policy func(pair Pair, rails []RailState) (priorities []int)

// A Pair is a rank and the peer for which its [Policy] is to choose.
type Pair struct {
	Rank, Peer     int
	Node, PeerNode string
}

// choices remembers what the policy has said, so that a route is the same however often it is planned.
type choices struct {
	byRank  map[int][]int // nil where the rails keep their own priorities
	faulted bool          // a fault of the policy's has been logged
}

// applyPolicy gives the policy's priorities to the paths of a new route, which are in the order of their rails.
func (r *Route) applyPolicy() {
	m := r.m
	if m.cfg.Policy == nil || len(r.paths) < 2 || r.rank == m.cfg.Rank {
		return
	}
	priorities, asked := m.choices.byRank[r.rank]
	if !asked {
		priorities = m.askPolicy(r)
		if m.choices.byRank == nil {
			m.choices.byRank = make(map[int][]int)
		}
		m.choices.byRank[r.rank] = priorities
	}
	if priorities == nil {
		return
	}
	highest, highestOwn := slices.Max(priorities), r.paths[0].priority
	for _, p := range r.paths {
		highestOwn = max(highestOwn, p.priority)
	}
	r.passesOver = true
	for i, p := range r.paths {
		if p.priority == highestOwn && priorities[i] == highest {
			r.passesOver = false
		}
		p.priority = priorities[i]
	}
}

// askPolicy returns a priority for each of the route's paths, or nil.
func (m *Manager) askPolicy(r *Route) (priorities []int) {
	rails := make([]RailState, len(r.paths))
	for i, p := range r.paths {
		rails[i] = p.rail.state()
	}
	err := guard("choosing", func() error {
		given := m.cfg.Policy(Pair{Rank: m.cfg.Rank, Peer: r.rank, Node: m.cfg.Node, PeerNode: m.Node(r.rank)}, rails)
		if given != nil && len(given) != len(rails) {
			return fmt.Errorf("it gave %d priorities for %d rails: give one for each, or nil", len(given), len(rails))
		}
		priorities = slices.Clone(given)
		return nil
	})
	// A policy that is wrong for one peer is usually wrong for all, and one line says enough.
	if err != nil && !m.choices.faulted {
		m.choices.faulted = true
		m.cfg.Logger.Error("the rail policy failed, so the rails keep their own priorities", "peer", r.rank, "reason", err.Error())
	}
	return priorities
}
