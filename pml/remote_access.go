package pml

import (
	"context"
	"math"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
)

// An Action is what an access does.
type Action uint8

// Get and Put use remote memory where there is any. The other actions are
// atomic: the target's engine carries them out, each element in one step, and
// those from one rank to one region in the order in which they were started.
// Their elements have at most 64 bytes.
const (
	// Get copies the region's bytes to Buf.
	Get Action = iota
	// Put copies Buf to the region.
	Put
	// Load is an atomic Get.
	Load
	// Update combines Buf into the region by one of the window's operators,
	// and leaves what was there in Old, unless that is nil.
	Update
	// CompareAndSwap takes two elements in Buf, and stores the second if the
	// region has the first. Either way it leaves what was there in Old.
	CompareAndSwap
)

// An Access describes a one-sided operation.
type Access struct {
	Action Action
	// Rank is a member, or ProcNull. Region is one of its regions, and Offset
	// is in bytes.
	Rank   int
	Region uint64
	Offset int
	// Buf and Old must not overlap.
	Buf, Old []byte
	// Operator is the index of an update's operator.
	Operator int
	// With Notify, an empty message with Tag is sent to Rank on the window's
	// communicator once the access has taken effect. The access does not wait
	// for it to be received.
	Notify bool
	Tag    int
}

// size returns the number of bytes of the region that the access covers.
func (a *Access) size() int {
	if a.Action == CompareAndSwap {
		return len(a.Old)
	}
	return len(a.Buf)
}

// pollEvery is how many accesses may start without a round of progress. Remote
// memory can finish them with none, and this rank is also a target.
const pollEvery = 64

// An access is the state of an op in stateRemote. It waits for its lease, is
// ready, and is then tried by each rail's remote memory and at last by requests.
type access struct {
	Access
	lease *lease
	queue *opQueue // the one that it is on, if any
	// committed is set once it may have had an effect.
	committed bool

	path *bml.Path // whose remote memory is moving it
	way  *way
	load int // what it has added to the path's load

	asked, filled int // the bytes that have been requested, and answered
	pending       int // the answers and bulk transfers that it waits for
	offered       bool
}

// origin is this rank's accesses to one peer.
type origin struct {
	leases    map[regionID]*lease
	lastLease *lease
	accesses  int
	ready     opQueue // they have their lease, and are yet to be launched
	requests  opQueue // they have requests to send

	asked, askedBytes int
	burst             uint64 // as for sends
	unpolled          int
}

// Do carries out an access, and returns when it has taken effect at the target.
// It commits when its first byte may have moved.
func (w *Window) Do(ctx context.Context, a *Access) error {
	e := w.comm.e
	if err := ctx.Err(); err != nil {
		return &Error{Op: a.Action.kind().String(), Rank: w.comm.rank, Peer: a.Rank, Tag: Undefined, Err: err}
	}
	e.enter()
	_, err := e.finish(ctx, e.startAccess(w, a, true))
	e.unlock()
	return err
}

// Start starts an access. Those that travel as frames may be gathered as
// nonblocking sends are.
func (w *Window) Start(a *Access) Request {
	e := w.comm.e
	e.enter()
	o := e.startAccess(w, a, false)
	o.extras().fetched = a.answer()
	r := o.request()
	w.started.add(r)
	if p := o.peer; p != nil && p.due && p.remote != nil && p.remote.burst != e.waiters.flushes {
		e.sendDue()
		p.remote.burst = e.waiters.flushes
	}
	e.unlock()
	return r
}

func (a Action) kind() opKind {
	switch a {
	case Get:
		return opGet
	case Put:
		return opPut
	}
	return opAtomic
}

func (e *Engine) startAccess(w *Window, what *Access, blocking bool) *op {
	c := w.comm
	o := e.newOp(what.Action.kind(), c, what.Rank, Undefined)
	o.buf = what.Buf
	o.blocking = blocking
	o.status = nullStatus
	if c.frozen() {
		e.gateAccess(o, w, *what)
	} else {
		e.beginAccess(o, w, what)
	}
	return o
}

func (e *Engine) beginAccess(o *op, w *Window, what *Access) {
	c := w.comm
	if err := w.check(what); err != nil {
		e.fail(o, err)
		return
	}
	if what.Rank == ProcNull {
		e.complete(o)
		return
	}
	p := e.peer(c.member(what.Rank))
	o.peer = p
	if p.gone != nil {
		e.fail(o, p.gone)
		return
	}
	r, l := p.useRemote(), e.leaseOn(p, w, what.Region)
	if l.ended != nil {
		e.fail(o, l.ended)
		return
	}
	a := e.accesses.get()
	a.Access = *what
	a.lease = l
	o.state, o.extras().access = stateRemote, a
	l.accesses++
	r.accesses++
	switch {
	case !l.granted:
		o.enqueue(&l.waiting)
	case r.ready.head != nil:
		o.enqueue(&r.ready)
	default:
		e.launchAccess(o)
	}
	r.unpolled++
	if r.unpolled == pollEvery {
		r.unpolled = 0
		e.progress()
	}
}

// check returns what is wrong with an access, as far as this rank can tell.
func (w *Window) check(a *Access) error {
	switch size := w.comm.size; {
	case uint(a.Rank) >= uint(size) && a.Rank != ProcNull:
		return invalid("the target must be a rank from 0 to %d, or ProcNull", size-1)
	case a.Notify && uint(a.Tag) > MaxTag:
		return invalid("the tag of a notification must be from 0 to %d", MaxTag)
	case a.Offset < 0 || a.Offset > math.MaxInt-len(a.Buf):
		return invalid("offset %d is out of bounds", a.Offset)
	case a.Action > Put:
		if err := w.checkAtomic(a); err != nil {
			return err
		}
	}
	return w.unusable()
}

func (w *Window) checkAtomic(a *Access) error {
	switch element := int(w.layout.Size); {
	case a.Action > CompareAndSwap:
		return invalid("unknown action %d", a.Action)
	case element > maxAtomic:
		return invalid("an atomic access takes elements of up to %d bytes, and the window's have %d", maxAtomic, element)
	case a.Offset%element != 0 || len(a.Buf)%element != 0:
		return invalid("%d bytes at offset %d are not whole elements of %d", len(a.Buf), a.Offset, element)
	case a.Action == CompareAndSwap && (len(a.Buf) != 2*element || len(a.Old) != element):
		return invalid("a compare-and-swap takes two elements, and returns one")
	case a.Action == Update && w.operator(a.Operator) == nil:
		return invalid("the window has no operator %d", a.Operator)
	case a.Action == Update && a.Old != nil && len(a.Old) != len(a.Buf):
		return invalid("%d bytes cannot hold the old value of %d", len(a.Old), len(a.Buf))
	}
	return nil
}

func (w *Window) operator(i int) Operator {
	if uint(i) >= uint(len(w.operators)) {
		return nil
	}
	return w.operators[i]
}

func (o *op) enqueue(q *opQueue) {
	q.push(o)
	o.access.queue = q
}

func (o *op) dequeue() {
	if a := o.access; a.queue != nil {
		a.queue.remove(o)
		a.queue = nil
	}
}

// launchAccess sets off an access that has its lease, and is on no queue.
func (e *Engine) launchAccess(o *op) {
	a, p := o.access, o.peer
	switch l, size := a.lease, a.size(); {
	case l.mismatch != nil:
		e.failAccess(o, l.mismatch)
	case uint64(a.Offset+size) > l.size:
		e.failAccess(o, invalid("%d bytes at offset %d are out of bounds: region %d has %d", size, a.Offset, a.Region, l.size))
	case size == 0:
		e.finishAccess(o)
	case a.Action > Put || !e.startDirect(o):
		o.enqueue(&p.remote.requests)
		e.schedule(p)
	}
}

// startDirect gives a get or a put to the best rail whose remote memory is worth
// trying, and reports whether there was one.
func (e *Engine) startDirect(o *op) bool {
	a, p := o.access, o.peer
	l, renew := a.lease, false
	if l.asking || l.renewing {
		return false
	}
	for path := range p.route.MemoryPaths() {
		w := l.way(path.Transport())
		usable, rested := w.try()
		renew = renew || rested
		if !usable {
			continue
		}
		a.path = path
		a.way = w
		a.committed = true
		l.direct++
		o.loans++
		var err error
		if a.Action == Get {
			err = path.Memory().Get(p.rank, o.buf, w.key, int64(a.Offset), o.token())
		} else {
			err = path.Memory().Put(p.rank, o.buf, w.key, int64(a.Offset), o.token())
		}
		if err == nil {
			if o.access == a && a.path != nil { // it did not end at once, so the path must be watched
				a.load = len(o.buf)
				path.CopyStarted(a.load, e.sched.Now())
			}
			return true
		}
		o.loans--
		a.leavePath()
		w.rest()
		if btl.ScopeOf(err) != btl.ScopeOperation {
			path.Reset(err)
		}
	}
	if renew { // the keys may be of a module that is no longer the best
		l.renewing = true
		e.reviewLease(l)
	}
	return false
}

func (a *access) leavePath() {
	if a.load > 0 {
		a.path.CopyEnded(a.load)
	}
	a.lease.direct--
	a.path = nil
	a.way = nil
	a.load = 0
}

// directEnded takes the outcome of an access by remote memory.
func (e *Engine) directEnded(o *op, err error) {
	a, p := o.access, o.peer
	l, path, w := a.lease, a.path, a.way
	a.leavePath()
	if err == nil {
		w.failures = 0
		e.stats.AccessesDirect++
		e.waiters.bulk++
		e.finishAccess(o)
		return
	}
	w.rest()
	if a.Action == Put && !path.SharesMemory() {
		// The bytes may still be in the network, and would land after those of
		// a later put. So this one stays incomplete until its key is void.
		l.renewing = true
		o.enqueue(&l.waiting)
		e.stats.PutsFenced++
	} else {
		o.enqueue(&p.remote.ready)
		e.schedule(p)
	}
	e.reviewLease(l)
}

// finishAccess ends an access that has taken effect.
func (e *Engine) finishAccess(o *op) {
	if a := o.access; a.Notify {
		if err := o.comm.broken; err != nil {
			e.failAccess(o, err)
			return
		}
		send := e.newOp(opSend, o.comm, o.rank, a.Tag)
		send.peer = o.peer
		send.state = stateQueued
		send.detached = true
		send.plain = false
		send.layout = Layout{}
		send.mode = Standard
		send.status = nullStatus
		o.peer.backlog.push(send)
		e.schedule(o.peer)
	}
	e.dropAccess(o)
	e.end(o)
}

func (e *Engine) failAccess(o *op, err error) {
	e.dropAccess(o)
	e.fail(o, err)
}

// withdrawAccess takes an access back, unless it has committed.
func (e *Engine) withdrawAccess(o *op, why error) {
	if !o.access.committed {
		e.schedule(o.peer) // it may have been holding up the rest
		e.failAccess(o, why)
	}
}

// dropAccess takes an op out of stateRemote's bookkeeping. The caller ends it.
func (e *Engine) dropAccess(o *op) {
	o.dequeue()
	a := o.access
	if a.path != nil {
		a.leavePath()
	}
	l := a.lease
	l.accesses--
	o.peer.remote.accesses--
	*a, o.access = access{}, nil
	e.accesses.put(a)
	e.reviewLease(l)
}
