package bml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A Route is the paths to one peer. Of those that are up, the ones with the
// highest priority are active and the rest stand by.
type Route struct {
	rank   int
	best   *Path   // active[0], or nil while every path is down
	active []*Path // by latency
	paths  []*Path // all that carry frames, by priority and then latency
	memory []*Path // all that have remote memory, by priority

	silent   time.Duration // since any path last answered
	short    time.Duration // the same, while a shortage kept this rank from asking
	alert    bool          // the peer doubts a path, so this end checks its own
	retired  bool
	watchAll bool // see CheckAllPaths
	// vanished is proof that a peer has gone with which no frame had passed.
	// Such a peer says no goodbye, so it has failed only if it is waited for.
	vanished error
	// condemned is set once the owner has been told of the peer's death.
	condemned bool
}

// Limits are the thresholds for a peer's frames.
type Limits struct {
	// Payload is the longest payload that every path takes. Nothing longer is
	// sent, because any frame may have to be sent again on a standby.
	Payload int
	// Eager, Pipeline and Chunk are the wishes of the preferred rail.
	Eager, Pipeline, Chunk int
}

// Route returns the route to a rank, or says why no rail reaches it.
func (m *Manager) Route(rank int) (*Route, error) {
	if r := m.routes[rank]; r != nil {
		return r, nil
	}
	if !m.known[rank].added {
		return nil, fmt.Errorf("rank %d has not been added", rank)
	}
	r := m.plan(rank)
	if len(r.paths) == 0 {
		return nil, m.noPath(rank, nil)
	}
	for _, p := range slices.Concat(r.paths, r.memory) {
		p.rail.paths[rank] = p
	}
	m.routes[rank] = r
	m.used = append(m.used, r)
	return r, nil
}

// plan makes a route without putting it to use.
func (m *Manager) plan(rank int) *Route {
	r := &Route{rank: rank}
	for _, rail := range m.rails {
		if !rail.reaches.Test(uint(rank)) {
			continue
		}
		p := newPath(r, rail)
		if rail.info.MaxPayload > 0 {
			r.paths = append(r.paths, p)
		}
		if rail.memory != nil {
			r.memory = append(r.memory, p)
		}
	}
	better := func(a, b *Path) int {
		x, y := &a.rail.info, &b.rail.info
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(x.Latency, y.Latency))
	}
	slices.SortStableFunc(r.paths, better)
	slices.SortStableFunc(r.memory, better)
	r.choose()
	return r
}

// choose works out the active paths, after one has failed or healed.
func (r *Route) choose() {
	r.best = nil
	r.active = r.active[:0]
	for _, p := range r.paths {
		if p.down != nil {
			continue
		}
		if r.best == nil {
			r.best = p
		}
		if p.rail.info.Priority == r.best.rail.info.Priority {
			r.active = append(r.active, p)
		}
	}
}

// NoPathError says what became of each rail that might have reached the peer. trouble is that of
// the paths which are up.
func (r *Route) NoPathError(trouble error) error { return r.paths[0].rail.m.noPath(r.rank, trouble) }

func (m *Manager) noPath(rank int, trouble error) error {
	var tried []string
	for _, s := range m.PathStates(rank) {
		if s.Reason != nil {
			tried = append(tried, s.Rail+": "+s.Reason.Error())
		} else if s.Role != MemoryOnly {
			tried = append(tried, fmt.Sprint(s.Rail, ": ", trouble))
		}
	}
	return fmt.Errorf("no path to rank %d (node %s): %s", rank, m.Node(rank), strings.Join(tried, "; "))
}

// Rank returns the peer's rank.
func (r *Route) Rank() int { return r.rank }

// Best returns the path for small frames, or nil while every path is down.
func (r *Route) Best() *Path { return r.best }

// Paths returns every path that carries frames, up or down.
func (r *Route) Paths() []*Path { return r.paths }

// Limits returns the route's thresholds, which never change.
func (r *Route) Limits() Limits {
	first := &r.paths[0].rail.info
	l := Limits{first.MaxPayload, first.EagerLimit, first.PipelineLimit, first.ChunkSize}
	for _, p := range r.paths {
		l.Payload = min(l.Payload, p.rail.info.MaxPayload)
	}
	return l
}

// inContact reports whether a frame has ever passed, in either direction.
func (r *Route) inContact() bool { return slices.ContainsFunc(r.paths, (*Path).opened) }

// MemoryExposed reports whether the peer can reach this rank's memory, and so may be
// given up only on proof. A path that is down has been fenced.
func (r *Route) MemoryExposed() bool {
	shares := func(p *Path) bool {
		return p.rail.info.SharesMemory && p.down == nil && (p.opened() || p.rail.info.MaxPayload == 0 && r.inContact())
	}
	return slices.ContainsFunc(r.paths, shares) || slices.ContainsFunc(r.memory, shares)
}

// CanShareMemory reports whether any of the route's rails could let the peer reach this rank's memory.
func (r *Route) CanShareMemory() bool {
	return slices.ContainsFunc(r.paths, (*Path).SharesMemory) || slices.ContainsFunc(r.memory, (*Path).SharesMemory)
}

// Retire says that the peer has said goodbye. Its paths are no longer probed,
// and their failure is no news.
func (r *Route) Retire() { r.retired = true }

// durable reports whether the best path is open and cannot lose a frame.
func (r *Route) durable() bool {
	return r.best != nil && r.best.delivery == btl.Durable && r.best.opened()
}
