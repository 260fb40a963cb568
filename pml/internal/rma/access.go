package rma

import (
	"math"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// An Action is what an access does. Package pml describes each.
type Action uint8

// The actions. Those after Put are atomic.
const (
	Get Action = iota
	Put
	Load
	Update
	CompareAndSwap
)

// These are for the hidden regions. No program can name them.
const (
	lockShared Action = math.MaxUint8 - iota
	lockExclusive
	join
	find
)

// A Request describes an access, as pml.Access does.
type Request struct {
	Action   Action
	Region   uint64
	Offset   int
	Blocks   []Block
	Buf, Old []byte
	Operator int
	Notify   bool
	Tag      int

	own bool // this package made it
}

// size returns the number of bytes of the region that the access covers.
func (r *Request) size() int {
	if r.Action == CompareAndSwap {
		return len(r.Old)
	}
	return len(r.Buf)
}

// Result returns where the bytes go that the access reads from the region.
func (r *Request) Result() []byte {
	switch r.Action {
	case Get, Load:
		return r.Buf
	case Put:
		return nil
	}
	return r.Old
}

// Check returns what is wrong with an access, as far as this rank can tell.
func (w *Window) Check(r *Request) error {
	if !r.own {
		if err := w.checkArguments(r); err != nil {
			return err
		}
	} else if w.locksAbandoned {
		return errWindowFreed
	}
	return w.Unusable()
}

func (w *Window) checkArguments(r *Request) error {
	of := w.elementOf(r.Operator)
	switch element := int(of.Size); {
	case r.Offset < 0 || r.Offset > math.MaxInt-len(r.Buf):
		return errs.Invalid("offset %d is out of bounds", r.Offset)
	case hidden(r.Region):
		return errs.Invalid("no region has the number %d", r.Region)
	case r.Blocks != nil && !w.fitsBlocks(r):
		return errs.Invalid("the blocks must each be one or more whole elements, at an offset that is not negative, "+
			"and have %d bytes in all; a compare-and-swap takes none", len(r.Buf))
	case r.Action <= Put:
	case r.Action > CompareAndSwap:
		return errs.Invalid("unknown action %d", r.Action)
	case element > maxAtomic:
		return errs.Invalid("an atomic access takes elements of up to %d bytes, and the window's have %d", maxAtomic, element)
	case !w.element.divides(r.Offset) || !of.divides(len(r.Buf)):
		return errs.Invalid("%d bytes at offset %d are not whole elements of %d", len(r.Buf), r.Offset, element)
	case r.Action == CompareAndSwap && (len(r.Buf) != 2*element || len(r.Old) != element):
		return errs.Invalid("a compare-and-swap takes two elements, and returns one")
	case r.Action == Update && w.operator(r.Operator) == nil:
		return errs.Invalid("the window has no operator %d", r.Operator)
	case r.Action == Update && r.Old != nil && len(r.Old) != len(r.Buf):
		return errs.Invalid("%d bytes cannot hold the old value of %d", len(r.Old), len(r.Buf))
	}
	return nil
}

// pollEvery is how many accesses may start without a round of progress. Remote memory can
// finish them with none, and this rank is also a target.
const pollEvery = 64

// An Access waits for its lease, is ready, and is then tried by a mapping, by each transport's
// remote memory and at last by requests. It is freed just before Op.Accessed is called, or by
// Abandon.
type Access struct {
	Request
	op    Op
	peer  *Peer
	lease *lease
	// uses counts the times that this value has been freed for reuse, so that a transfer which
	// outlasts its access can tell.
	uses  uint64
	queue *fifo.List[Access] // the one that it is on, if any
	link  fifo.Link[Access]
	// committed is set once it may have had an effect.
	committed bool

	copy *remote.Copy // if remote memory is moving it
	key  *memoryKey

	name          uint32 // in its requests; 0 until it has had one
	asked, filled int    // the bytes that have been requested or mapped, and answered
	pending       int    // the answers and bulk transfers that it waits for
	offered       bool
	cursor        cursor // where asked is, among Blocks
	blocksEnd     int    // see span
	unsent        *blocksPiece
	framed        bool // it is atomic, and goes as requests

	ticket uint64 // while it waits in the queue of a lock
}

// origin is this rank's accesses to one peer.
type origin struct {
	leases    map[wire.RegionID]*lease
	lastLease *lease
	accesses  int
	ready     fifo.List[Access] // they have their lease, and are yet to be launched
	requests  fifo.List[Access] // they have requests to send
	names     pool.Names[Access]

	asked, askedBytes int
	unpolled          int
}

// NewAccess returns an access that has passed Check, or why its region cannot be used.
// Start must follow.
func (p *Peer) NewAccess(w *Window, op Op, r *Request) (*Access, error) {
	l := p.leaseOn(w, r.Region)
	if l.ended != nil {
		return nil, l.ended
	}
	a := p.endpoint.accesses.Get()
	a.Request = *r
	a.op, a.peer, a.lease = op, p, l
	l.accesses++
	p.accesses++
	return a, nil
}

// Start sets the access off, which may end it at once. It reports whether the caller should
// now make a round of progress.
func (a *Access) Start() (poll bool) {
	p := a.peer
	switch {
	case !a.lease.granted:
		a.enqueue(&a.lease.waiting)
	case !p.ready.Empty():
		a.enqueue(&p.ready)
	default:
		a.launch()
	}
	p.unpolled = (p.unpolled + 1) % pollEvery
	return p.unpolled == 0
}

// Paused reports whether all that a long access waits for is the next round of progress.
func (a *Access) Paused() bool { return a != nil && a.queue == &a.peer.ready && a.asked > 0 }

func (a *Access) enqueue(q *fifo.List[Access]) {
	q.Push(a, &a.link)
	a.queue = q
}

func (a *Access) dequeue() {
	if a.queue != nil {
		a.queue.Remove(&a.link)
		a.queue = nil
	}
}

// launch sets off an access that has its lease, and is on no queue. It reports whether that has
// paused for a round of progress, and is now the first that is ready.
func (a *Access) launch() (paused bool) {
	p := a.peer
	switch l, size := a.lease, a.size(); {
	case l.mismatch != nil:
		a.end(l.mismatch)
	case a.Action == join:
		a.join()
	case a.Action > join:
		a.lock()
	case a.Action == find:
		a.enqueue(&p.requests)
		p.conn.Schedule()
	case uint64(a.Offset+a.span()) > l.size:
		a.end(errs.Invalid("%d bytes at offset %d are out of bounds: region %d has %d", a.span(), a.Offset, a.Region, l.size))
	case size == 0:
		a.finish()
	case a.advanceMapped():
		if a.asked < size {
			p.ready.PushFront(a, &a.link)
			a.queue = &p.ready
			p.endpoint.stats.Steps++
			p.conn.Schedule()
			return true
		}
		p.endpoint.countMapped(size)
		a.finish()
	case a.Action > Put:
		a.framed = true
		l.framed++
		fallthrough
	case !a.startDirect():
		a.enqueue(&p.requests)
		p.conn.Schedule()
	}
	return false
}

// startDirect gives a get or a put to the best transport whose remote memory is worth trying, and
// reports whether there was one.
func (a *Access) startDirect() bool {
	l, renew := a.lease, false
	if l.asking || l.renewing || a.Blocks != nil {
		return false
	}
	var last *memoryKey
	for path := range a.peer.conn.Route().MemoryPaths() {
		k := l.keyOf(path)
		if k == last {
			continue
		}
		last = k
		usable, rested := k.try()
		renew = renew || rested
		if usable && a.copyBy(k) {
			return true
		}
	}
	if renew { // the keys may be only of rails that have failed
		l.renewing = true
		l.review()
	}
	return false
}

// copyBy reports whether a transport's remote memory has taken the access. It may be over already.
func (a *Access) copyBy(k *memoryKey) bool {
	a.key = k
	a.copy = a.peer.copies.NewCopy(remote.Request{Offer: k.offer, Buf: a.Buf, Offset: int64(a.Offset), Put: a.Action == Put, Loan: a.op.Loan()})
	a.committed = true
	a.lease.direct++
	if a.copy.Start() {
		return true
	}
	a.leaveCopy()
	k.rest()
	return false
}

func (a *Access) leaveCopy() {
	a.lease.direct--
	a.copy, a.key = nil, nil
}

// HandedBack hears that the buffer has been handed back, which ends an access by remote memory.
func (a *Access) HandedBack(err error) {
	p, l, k := a.peer, a.lease, a.key
	if a.copy == nil {
		return
	}
	a.leaveCopy()
	stats := &p.endpoint.stats
	if err == nil {
		k.failures = 0
		stats.Direct++
		stats.Steps++
		a.finish()
		return
	}
	k.rest()
	if a.Action == Put && !k.shared {
		// The bytes may still be in the network, and would land after those of a later put. So
		// this one stays incomplete until its key is void.
		l.renewing = true
		a.enqueue(&l.waiting)
		stats.Fenced++
	} else {
		a.enqueue(&p.ready)
		p.conn.Schedule()
	}
	l.review()
}

// finish ends an access that has taken effect.
func (a *Access) finish() {
	if a.Notify {
		if err := a.lease.window.comm.Broken(); err != nil {
			a.end(err)
			return
		}
		a.op.Notify(a.Tag)
	}
	a.end(nil)
}

func (a *Access) end(err error) {
	op := a.op
	a.Abandon()
	op.Accessed(err)
}

// Withdraw ends an access with the given error, unless it has committed.
func (a *Access) Withdraw(why error) {
	if !a.committed {
		a.peer.conn.Schedule() // it may have been holding up the rest
		a.end(why)
	}
}

// Abandon ends an access that its target will do no more for. Op.Accessed is not called.
func (a *Access) Abandon() {
	p, l := a.peer, a.lease
	a.dequeue()
	if a.copy != nil {
		a.copy.Stop()
		a.leaveCopy()
	}
	if a.name != 0 {
		p.names.Remove(a.name)
	}
	if a.framed {
		l.framed--
	}
	if a.ticket != 0 {
		p.queue(wire.Unlock{Region: l.id, Ticket: a.ticket}.Encode(), nil)
	}
	l.accesses--
	p.accesses--
	*a = Access{uses: a.uses + 1}
	p.endpoint.accesses.Put(a)
	l.review()
}
