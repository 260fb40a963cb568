package contract

import (
	"cmp"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A path is the model of one end's way to a rank. It is under r.mu.
type path struct {
	added       bool
	incarnation uint32 // that was added last
	removed     bool   // at some time

	// harmed says that the case has given the path cause to fail. It stays set,
	// since nothing bounds the time that an end may take to notice.
	harmed bool
	// owed says that Send has answered Full, and nothing has come of it yet.
	owed    bool
	failed  int    // reports that the path failed
	breaks  int    // those, and resets
	trouble string // the last report
}

// path returns the model of the way to rank, under r.mu.
func (e *end) path(rank int) *path {
	if e.paths[rank] == nil {
		e.paths[rank] = new(path)
	}
	return e.paths[rank]
}

// to is path for a caller that does not hold r.mu, and must read the result under it.
func (e *end) to(peer *end) *path {
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	return e.path(peer.rank)
}

// knows reports whether e has added this incarnation of the peer, under r.mu.
func (e *end) knows(peer *end) bool {
	p := e.path(peer.rank)
	return p.added && p.incarnation == peer.cfg.Incarnation
}

// harm lets the path between two ends fail, under r.mu. A stranger harms only its own.
func harm(a, b *end) {
	there, back := a.path(b.rank), b.path(a.rank)
	there.harmed = there.harmed || !b.stranger()
	back.harmed = back.harmed || !a.stranger()
}

// harm is the function of that name for a caller that does not hold r.mu.
func (r *rig) harm(a, b *end) {
	r.mu.Lock()
	defer r.mu.Unlock()
	harm(a, b)
}

// harmAll lets every path fail.
func (r *rig) harmAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.ends {
		for _, b := range r.ends {
			harm(a, b)
		}
	}
}

func (e *end) stranger() bool { return e.cfg.Key != e.r.key }

// abandon records that the case has reset the path to a peer.
func (e *end) abandon(peer *end) {
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	p := e.path(peer.rank)
	p.breaks++
	p.owed = false
}

// troubleBetween returns the last that was reported of a path, at either end, for a failure's text.
func (r *rig) troubleBetween(a, b *end) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if trouble := cmp.Or(a.path(b.rank).trouble, b.path(a.rank).trouble, r.damage); trouble != "" {
		return "; before that, " + trouble
	}
	return ""
}

// fail records the failure of a path, under r.mu. No case breaks a module or
// ends a process, so a wider scope is never true.
func (e *end) fail(rank int, err error) {
	r, p := e.r, e.path(rank)
	p.owed = false
	switch scope := btl.ScopeOf(err); {
	case r.closing:
	case err == nil:
		r.breach(rule.Fail, "rank %d: Sink.Fail gave no error", e.rank)
	case scope == btl.ScopePeer:
		r.breach(rule.ScopePeer, "rank %d: ScopePeer for rank %d, whose process is alive: %v", e.rank, rank, err)
	case scope == btl.ScopeModule:
		r.breach(rule.ScopeModule, "rank %d: ScopeModule, although at most one path has failed: %v", e.rank, err)
	case rank < 0 || rank >= e.cfg.Size:
		r.breach(rule.Fail, "rank %d: Sink.Fail for rank %d, in a job of %d", e.rank, rank, e.cfg.Size)
	case scope == btl.ScopeOperation:
		p.trouble = r.cite(rule.ScopeOperation, fmt.Sprintf("rank %d gave ScopeOperation for rank %d, which excuses no lost frame: %v", e.rank, rank, err))
	case !p.harmed && !e.stranger():
		r.breach(rule.Unharmed, "rank %d's path to rank %d failed, although nothing had harmed it: %v", e.rank, rank, err)
	default:
		p.failed++
		p.breaks++
		p.trouble = fmt.Sprintf("rank %d's path to rank %d was reported as failed, which excuses only the frames sent until then: %v", e.rank, rank, err)
	}
}
