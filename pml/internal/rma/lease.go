package rma

import (
	"fmt"
	"iter"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/slotlock"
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
	member int              // the peer, in the window's communicator
	link   fifo.Link[lease] // among the window's

	granted  bool
	asking   bool  // an answer is due
	renewing bool  // it is to be asked for again, once direct is 0
	ended    error // why no new access may start
	mismatch error // the target's elements are of another type
	dropped  bool  // it has been returned or denied, or its target has gone

	size uint64
	keys []*memoryKey

	accesses int               // that are not over
	direct   int               // of those, the ones that remote memory is moving
	waiting  fifo.List[Access] // of those, the ones that wait for the next grant
	framed   int               // of those, the atomic ones that go as frames, which no other may overtake

	mapped

	// These are for a lease on a window's lock.
	table      *slotlock.Lock    // nil unless it is mapped
	ticketed   fifo.List[Access] // the accesses that wait in the target's queue
	lastTicket uint64
}

// A memoryKey is one transport's keys to a leased region. One that has failed is passed over
// by a number of accesses that doubles with each failure, so memory that a rail will never
// serve costs next to nothing.
type memoryKey struct {
	transport string
	shared    bool      // its rails share memory
	offer     wire.Keys // empty if the peer has given none
	failures  uint8
	resting   int
}

const minRest, maxFailures = 4, 16

// try reports whether the next access may use the key. If not, rested says that this access
// has ended the key's rest.
func (k *memoryKey) try() (usable, rested bool) {
	if len(k.offer) == 0 {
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

func (l *lease) keyOf(path *bml.Path) *memoryKey {
	transport := path.Transport()
	for _, k := range l.keys {
		if k.transport == transport {
			return k
		}
	}
	k := &memoryKey{transport: transport, shared: path.SharesMemory()}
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
		l = &lease{peer: p, window: w, id: id, member: w.comm.RankOf(p.rank)}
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
	case l.asking || l.dropped:
	case l.ended != nil && l.accesses == 0:
		if l.granted {
			p.queue(wire.ReturnLease{Region: l.id}.Encode(), nil)
		}
		l.drop()
	case l.renewing && l.direct == 0:
		l.ask()
	}
}

// drop forgets a lease that has no accesses.
func (l *lease) drop() {
	l.unmap()
	l.dropped = true
	delete(l.peer.leases, l.id)
	l.window.leases.Remove(&l.link)
	l.peer.lastLease = nil
}

// end lets no new access start, and ends those that wait for a lock.
func (l *lease) end(why error) {
	l.ended = why
	l.window.mapped.remove(l)
	for a := range l.ticketed.All() {
		a.end(why)
	}
	l.review()
}

// whyGone returns the error for a region that its target says is going or gone.
func (l *lease) whyGone(closing bool) error {
	switch {
	case closing:
		return errs.Left(l.peer.rank)
	case hidden(l.id.Number):
		return fmt.Errorf("%w: rank %d has freed the window", errs.ErrDetached, l.member)
	}
	return Detached(l.member, l.id.Number)
}

const unaskedLease = "it answered for a lease that was not asked for"

func (p *Peer) leaseArrived(m wire.Lease, offers []byte) {
	l := p.leases[m.Region]
	if l == nil || !l.asking || !wholeOffers(offers) {
		p.conn.Fault(unaskedLease)
		return
	}
	l.granted, l.asking = true, false
	if l.mapping != nil && m.Size != l.size {
		p.conn.Fault("it changed the size of a region")
		return
	}
	l.size, l.mapTried = m.Size, false
	if (Element{m.Signature, m.ElementSize}) != l.window.element {
		l.mismatch = fmt.Errorf("%w: the target made the window with another element type", errs.ErrType)
	}
	l.takeKeys(offers)
	for a := range l.waiting.All() {
		a.dequeue()
		a.enqueue(&p.ready)
		p.conn.Schedule()
	}
	l.review()
}

func (l *lease) takeKeys(offers []byte) {
	for _, k := range l.keys {
		k.offer = nil
	}
	for path, offer := range l.peer.offered(slices.Clone(offers)) {
		l.keyOf(path).offer = offer
	}
}

// wholeOffers reports whether a payload is nothing but offers.
func wholeOffers(payload []byte) bool {
	ok := true
	for ok && len(payload) > 0 {
		_, payload, ok = wire.NextKeys(payload)
	}
	return ok
}

// offered yields the offers in a payload, each with every path of its transport.
func (p *Peer) offered(payload []byte) iter.Seq2[*bml.Path, wire.Keys] {
	return func(yield func(*bml.Path, wire.Keys) bool) {
		for offer, rest, ok := wire.NextKeys(payload); ok; offer, rest, ok = wire.NextKeys(rest) {
			for path := range p.conn.Route().MemoryPaths() {
				if offer.IsOf(path.Transport()) && !yield(path, offer) {
					return
				}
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
	l.end(l.whyGone(m.Closing))
	for a := range l.waiting.All() {
		a.end(l.ended)
	}
	l.asking = false
	l.review()
}

func (p *Peer) recallArrived(m wire.RecallLease) {
	// A lease that is not held has been returned, which the target will find.
	if l := p.leases[m.Region]; l != nil && l.granted {
		l.end(l.whyGone(m.Closing))
	}
}
