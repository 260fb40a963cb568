package bml

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A Route is the paths to one peer. Of those that are up, the ones with the highest
// priority are active, and the rest stand by.
type Route struct {
	rank   int
	best   *Path   // active[0], or nil while every path is down
	active []*Path // by latency
	paths  []*Path // all that carry frames, by priority and then latency
	memory []*Path // all that have remote memory, in the same order
	m      *Manager

	// The time since any path last answered is split by who may be to blame.
	peerSilence     time.Duration
	shortageSilence time.Duration // while this rank lacked the resources to open a path

	// passesOver says that the policy has put another rail above those that would be the best.
	passesOver bool

	alerted  bool // see Alert
	checkAll bool // see CheckAllPaths
	retired  bool // see Retire
	// exited is proof that a peer has gone with which no frame was ever exchanged. Such a
	// peer says no goodbye, so it has failed only if the owner comes to wait for it.
	exited error
	// reportedDead is set once Tick has called PeerExited or PeerTimedOut.
	reportedDead bool
}

// Limits are the sizes, in bytes, by which to cut up messages for a peer.
type Limits struct {
	// Payload is the longest payload that every path takes. A longer one may have to be
	// retransmitted on a standby, so it is for an owner that can divide it then: see [Route.ActivePayload].
	Payload int
	// Header is the longest header that every path takes. It is btl.MaxHeader, less what the
	// rails' wrappers take for themselves, which is never more than btl.SpareHeader.
	Header int
	// Eager, Pipeline and Chunk are the EagerLimit, PipelineLimit and ChunkSize in the
	// [btl.Info] of the preferred rail. They are advice, and may exceed Payload.
	Eager, Pipeline, Chunk int
}

// Route returns the route to a rank, or says why no rail reaches it. It opens no
// connection. It returns the same route until the rank is removed.
func (m *Manager) Route(rank int) (*Route, error) {
	if !m.inJob(rank) || !m.known[rank].added {
		return nil, fmt.Errorf("rank %d has not been added", rank)
	}
	if r := m.routes[rank]; r != nil {
		return r, nil
	}
	r := m.plan(rank)
	if len(r.paths) == 0 {
		return nil, r.NoPathError(nil)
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
	r := &Route{rank: rank, m: m}
	for _, rail := range m.rails {
		if !rail.reach.has(rank) {
			continue
		}
		p := newPath(r, rail)
		if p.carriesFrames() {
			r.paths = append(r.paths, p)
		}
		if rail.memory != nil {
			r.memory = append(r.memory, p)
		}
	}
	r.applyPolicy()
	better := func(a, b *Path) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.rail.info.Latency, b.rail.info.Latency))
	}
	slices.SortStableFunc(r.paths, better)
	// A rail that offers only remote memory has no priority from the policy to compare.
	slices.SortStableFunc(r.memory, func(a, b *Path) int {
		x, y := &a.rail.info, &b.rail.info
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(x.Latency, y.Latency))
	})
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
		if p.priority == r.best.priority {
			r.active = append(r.active, p)
		}
	}
}

// Rank returns the peer's rank.
func (r *Route) Rank() int { return r.rank }

// Best returns the active path with the least latency, or nil while every path is down. It
// changes when a path fails or heals, so ask again for each frame.
func (r *Route) Best() *Path { return r.best }

// Paths returns every path that carries frames, up or down, the preferred first. The caller
// must not change the slice.
func (r *Route) Paths() []*Path { return r.paths }

// Limits returns the route's limits, which never change.
func (r *Route) Limits() Limits {
	first := &r.paths[0].rail.info
	l := Limits{Payload: first.MaxPayload, Eager: first.EagerLimit, Pipeline: first.PipelineLimit, Chunk: first.ChunkSize}
	l.Header = btl.MaxHeader
	for _, p := range r.paths {
		l.Payload = min(l.Payload, p.rail.info.MaxPayload)
		l.Header = min(l.Header, btl.MaxHeader-p.rail.info.HeaderBytes)
	}
	return l
}

// ActivePayload returns the longest payload that every active path takes. It may change when
// a path fails or heals, which Owner.Ready follows.
func (r *Route) ActivePayload() int {
	longest := btl.MaxPayloadLimit
	for _, p := range r.active {
		longest = min(longest, p.MaxPayload())
	}
	return longest
}

// inContact reports whether a frame has ever been exchanged, in either direction.
func (r *Route) inContact() bool { return slices.ContainsFunc(r.paths, (*Path).opened) }

// Retire says that the peer has said goodbye. Its paths are no longer probed,
// and their failure is not reported.
func (r *Route) Retire() { r.retired = true }
