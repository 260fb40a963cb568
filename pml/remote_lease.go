package pml

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// A lease is this rank's right to use one region of a peer:
//
//	origin       target
//	ask        →
//	           ← grant, with keys; or deny
//	accesses   →
//	ask        →   to renew: the keys that only this origin has become void
//	           ← grant
//	           ← recall, to detach the region
//	return     →
//
// Invariant: it is renewed only while no access is using its keys, and returned
// only when every access is over. So the target never takes back a key or a
// region that is in use, and a renewal is the fence for a put that has failed.
type lease struct {
	peer   *peer
	window *Window
	id     regionID

	granted  bool
	asking   bool  // an answer is due
	renewing bool  // it is to be asked for again, once direct is 0
	ended    error // why no new access may start
	mismatch error // the target's elements are of another type

	size uint64
	ways []*way

	accesses int     // that are not over
	direct   int     // of those, the ones that remote memory is moving
	waiting  opQueue // of those, the ones that wait for the next grant
}

// A way is a transport's remote memory, as a way to a leased region. One that has
// failed is passed over by a number of accesses that doubles with each failure,
// so memory that a rail will never serve costs next to nothing.
type way struct {
	transport string
	key       btl.Key
	keyed     bool
	failures  uint8
	resting   int
}

const minRest, maxFailures = 4, 16

// try reports whether the next access may take the way, and if not, whether it
// is the last that may not.
func (w *way) try() (usable, rested bool) {
	if !w.keyed {
		w.rest()
	}
	if w.resting == 0 {
		return true, false
	}
	w.resting--
	return false, w.resting == 0
}

func (w *way) rest() {
	if w.resting == 0 {
		w.resting = minRest << w.failures
		w.failures = min(w.failures+1, maxFailures)
	}
}

func (l *lease) way(transport string) *way {
	for _, w := range l.ways {
		if w.transport == transport {
			return w
		}
	}
	w := &way{transport: transport}
	l.ways = append(l.ways, w)
	return w
}

// leaseOn returns the lease on a region, and asks for it if it is new.
func (e *Engine) leaseOn(p *peer, w *Window, region uint64) *lease {
	r, id := p.remote, regionID{w.comm.id, region}
	if l := r.lastLease; l != nil && l.id == id {
		return l
	}
	l := r.leases[id]
	if l == nil {
		l = &lease{peer: p, window: w, id: id}
		if r.leases == nil {
			r.leases = make(map[regionID]*lease)
		}
		r.leases[id] = l
		e.ask(l)
	}
	r.lastLease = l
	return l
}

func (e *Engine) ask(l *lease) {
	l.asking, l.renewing = true, false
	e.note(l.peer, remoteBody{verb: verbAsk, region: l.id}, nil)
}

// reviewLease renews or returns a lease, if that is due and can be done now.
func (e *Engine) reviewLease(l *lease) {
	switch {
	case l.asking:
	case l.ended != nil && l.accesses == 0:
		if l.granted {
			e.note(l.peer, remoteBody{verb: verbReturn, region: l.id}, nil)
		}
		r := l.peer.remote
		delete(r.leases, l.id)
		r.lastLease = nil
	case l.renewing && l.direct == 0:
		e.ask(l)
	}
}

// endLeases has the leases of a window returned as soon as they are idle.
func (e *Engine) endLeases(w *Window) {
	for _, p := range e.peers.used {
		if p.remote == nil {
			continue
		}
		byNumber := func(a, b *lease) int {
			return cmp.Or(cmp.Compare(a.id.window, b.id.window), cmp.Compare(a.id.number, b.id.number))
		}
		for _, l := range slices.SortedFunc(maps.Values(p.remote.leases), byNumber) {
			if l.window == w {
				l.ended = errWindowFreed
				e.reviewLease(l)
			}
		}
	}
}

func (e *Engine) leaseNewsArrived(p *peer, m *remoteBody, keys []byte) {
	l := p.remote.leases[m.region]
	switch {
	case m.verb == verbRecall:
		// A lease that is not held has been returned, which the target will find.
		if l != nil && l.granted {
			l.end(m.detail)
			e.reviewLease(l)
		}
	case l == nil || !l.asking || m.verb == verbDeny && l.granted || len(keys)%keyOfferSize != 0:
		e.fault(p, "it answered for a lease that was not asked for")
	case m.verb == verbGrant:
		e.grantArrived(l, m, keys)
	default:
		l.end(m.detail)
		for l.waiting.head != nil {
			e.failAccess(l.waiting.head, l.ended)
		}
		l.asking = false
		e.reviewLease(l)
	}
}

func (l *lease) end(reason uint8) {
	if reason == endedClosed {
		l.ended = closedError(l.peer)
	} else {
		l.ended = detachedError(l.window.comm.rankOf(l.peer.rank), l.id.number)
	}
}

func (e *Engine) grantArrived(l *lease, m *remoteBody, keys []byte) {
	p := l.peer
	l.granted = true
	l.asking = false
	l.size = m.size
	if m.offset != l.window.layout.pack() {
		l.mismatch = fmt.Errorf("%w: the target made the window with another element type", ErrType)
	}
	for _, w := range l.ways {
		w.keyed = false
	}
	for offer := range slices.Chunk(keys, keyOfferSize) {
		transport := bytes.TrimRight(offer[len(btl.Key{}):], "\x00")
		for path := range p.route.MemoryPaths() {
			if path.Transport() == string(transport) {
				w := l.way(path.Transport())
				w.key = btl.Key(offer)
				w.keyed = true
			}
		}
	}
	for o := l.waiting.head; o != nil; o = l.waiting.head {
		o.dequeue()
		o.enqueue(&p.remote.ready)
		e.schedule(p)
	}
	e.reviewLease(l)
}
