package rma

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A lease is this rank's right to use one region of a peer:
//
//	origin       target
//	ask        →
//	           ← lease, with keys; or deny
//	accesses   →
//	ask        →   to renew: the keys that only this origin has become void
//	           ← lease
//	           ← recall, to detach the region
//	return     →
//
// Invariant: it is renewed only while no access is using its keys, and returned only when
// every access is over. So the target never takes back a key or a region that is in use, and
// a renewal is the fence for a put that has failed.
type lease struct {
	peer   *Peer
	window *Window
	id     wire.RegionID
	link   fifo.Link[lease] // among the window's

	granted  bool
	asking   bool  // an answer is due
	renewing bool  // it is to be asked for again, once direct is 0
	ended    error // why no new access may start
	mismatch error // the target's elements are of another type

	size uint64
	keys []*memoryKey

	accesses int               // that are not over
	direct   int               // of those, the ones that remote memory is moving
	waiting  fifo.List[Access] // of those, the ones that wait for the next grant
}

// A memoryKey is one transport's key to a leased region. One that has failed is passed over
// by a number of accesses that doubles with each failure, so memory that a rail will never
// serve costs next to nothing.
type memoryKey struct {
	transport string
	key       btl.Key
	valid     bool
	failures  uint8
	resting   int
}

const minRest, maxFailures = 4, 16

// try reports whether the next access may use the key. If not, rested says that this access
// has ended the key's rest.
func (k *memoryKey) try() (usable, rested bool) {
	if !k.valid {
		k.rest()
	}
	if k.resting == 0 {
		return true, false
	}
	k.resting--
	return false, k.resting == 0
}

// rest has the next accesses pass the key over, unless they do already.
func (k *memoryKey) rest() {
	if k.resting == 0 {
		k.resting = minRest << k.failures
		k.failures = min(k.failures+1, maxFailures)
	}
}

func (l *lease) keyOf(transport string) *memoryKey {
	for _, k := range l.keys {
		if k.transport == transport {
			return k
		}
	}
	k := &memoryKey{transport: transport}
	l.keys = append(l.keys, k)
	return k
}

// leaseOn returns the lease on a region, and asks for it if it is new.
func (p *Peer) leaseOn(w *Window, number uint64) *lease {
	id := wire.RegionID{Window: w.id, Number: number}
	if l := p.lastLease; l != nil && l.id == id {
		return l
	}
	l := p.leases[id]
	if l == nil {
		l = &lease{peer: p, window: w, id: id}
		if p.leases == nil {
			p.leases = make(map[wire.RegionID]*lease)
		}
		p.leases[id] = l
		w.leases.Push(l, &l.link)
		l.ask()
	}
	p.lastLease = l
	return l
}

func (l *lease) ask() {
	l.asking, l.renewing = true, false
	l.peer.queue(wire.AskLease{Region: l.id}.Encode(), nil)
}

// review renews or returns a lease, if that is due and can be done now.
func (l *lease) review() {
	switch p := l.peer; {
	case l.asking:
	case l.ended != nil && l.accesses == 0:
		if l.granted {
			p.queue(wire.ReturnLease{Region: l.id}.Encode(), nil)
		}
		delete(p.leases, l.id)
		l.window.leases.Remove(&l.link)
		p.lastLease = nil
	case l.renewing && l.direct == 0:
		l.ask()
	}
}

// end lets no new access start, since the target has said that the region is going or gone.
func (l *lease) end(closing bool) {
	if closing {
		l.ended = errs.Left(l.peer.rank)
	} else {
		l.ended = Detached(l.window.comm.RankOf(l.peer.rank), l.id.Number)
	}
}

const unaskedLease = "it answered for a lease that was not asked for"

func (p *Peer) leaseArrived(m wire.Lease, regions []byte) {
	l := p.leases[m.Region]
	if l == nil || !l.asking || len(regions)%wire.RegionSize != 0 {
		p.conn.Fault(unaskedLease)
		return
	}
	l.granted, l.asking = true, false
	l.size = m.Size
	if (Element{m.Signature, m.ElementSize}) != l.window.element {
		l.mismatch = fmt.Errorf("%w: the target made the window with another element type", errs.ErrType)
	}
	l.takeKeys(regions)
	for a := range l.waiting.All() {
		a.dequeue()
		a.enqueue(&p.ready)
		p.conn.Schedule()
	}
	l.review()
}

func (l *lease) takeKeys(regions []byte) {
	for _, k := range l.keys {
		k.valid = false
	}
	for bytes := range slices.Chunk(regions, wire.RegionSize) {
		offer := wire.Region(bytes)
		for path := range l.peer.conn.Route().MemoryPaths() {
			if offer.IsOf(path.Transport()) {
				k := l.keyOf(path.Transport())
				k.key, k.valid = offer.Key(), true
			}
		}
	}
}

func (p *Peer) denialArrived(m wire.DenyLease) {
	l := p.leases[m.Region]
	if l == nil || !l.asking || l.granted {
		p.conn.Fault(unaskedLease)
		return
	}
	l.end(m.Closing)
	for a := range l.waiting.All() {
		a.end(l.ended)
	}
	l.asking = false
	l.review()
}

func (p *Peer) recallArrived(m wire.RecallLease) {
	// A lease that is not held has been returned, which the target will find.
	if l := p.leases[m.Region]; l != nil && l.granted {
		l.end(m.Closing)
		l.review()
	}
}
