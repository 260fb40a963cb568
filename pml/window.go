package pml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
)

// This file is the API of one-sided access, and joins the engine to package rma, which carries it out.

// An Operator combines each element of in into the same element of acc. It is
// called with the engine locked, and must neither block nor panic. An origin that has
// mapped the region calls its own, and perhaps more than once, on a copy of an element.
type Operator func(acc, in []byte)

// A Window is the memory that the members of a communicator let each other
// reach. Its regions are known by number. Keys to remote memory are exchanged on
// first use and are no part of a region's name, so that a name can be saved.
type Window struct {
	comm    *Comm
	rma     *rma.Window
	started started
	// lock is the memory of this rank's lock.
	lock    table
	fenced  bool // there has been a fence
	fencing bool // a goroutine is in one
}

// AddWindow makes this rank's part of the communicator's one window, with no
// regions yet. Every member gives the same layout and operators, of which some
// may be nil. It waits for no other member.
func (c *Comm) AddWindow(l Layout, operators []Operator) (*Window, error) {
	own := make([]rma.Operator, len(operators))
	for i, operator := range operators {
		own[i] = rma.Operator(operator)
	}
	e, w := c.e, &Window{comm: c}
	err := e.allocGuard()
	if err == nil {
		w.lock, err = e.allocTable(rma.LockSize(e.cfg.Rails.Size))
	}
	if err == nil {
		err = w.add(rma.Element(l), own)
	}
	if err != nil {
		_ = e.Free(w.lock.allocated) // the first error is the one that matters
		return nil, c.errorOf("AddWindow", err)
	}
	return w, nil
}

func (w *Window) add(element rma.Element, operators []rma.Operator) (err error) {
	e := w.comm.e
	e.enter()
	defer e.unlock()
	w.rma, err = e.windows.AddWindow((*windowComm)(w.comm), element, operators)
	if err != nil {
		return err
	}
	w.rma.SetLock(w.lock.memory)
	e.onWindow()
	return nil
}

// allocGuard gives the windows their guard, unless they have it.
func (e *Engine) allocGuard() error {
	e.lock()
	has := e.windows.HasGuard()
	e.unlock()
	if has {
		return nil
	}
	guard, err := e.allocTable(rma.GuardSize(e.cfg.Rails.Size))
	if err != nil {
		return err
	}
	e.lock()
	if !e.windows.HasGuard() { // another goroutine may have been quicker
		e.windows.SetGuard(guard.memory)
		guard = table{}
	}
	e.unlock()
	return e.Free(guard.allocated)
}

// A table is the memory of a lock or a guard.
type table struct {
	memory    []byte
	allocated []byte // the same, if it came from Alloc
}

// allocTable prefers memory that peers can map. A window works without that, by frames, so a rail
// that has none left is no error.
func (e *Engine) allocTable(size int) (table, error) {
	memory, err := e.Alloc(size)
	if err == nil {
		return table{memory, memory}, nil
	}
	memory, err = pool.Bytes(size)
	return table{memory: memory}, err
}

// Describe says what the engine may assume about each of a window's operators.
func (private) Describe(w *Window, kinds []plumbing.OperatorKind) {
	w.comm.e.lock()
	defer w.comm.e.unlock()
	w.rma.Describe(kinds)
}

// Define gives a window of bytes more operators, and returns the index of the first. Every member
// must have defined the same before any uses them.
func (private) Define(w *Window, operators []plumbing.Operator) (first int, err error) {
	w.comm.e.lock()
	defer w.comm.e.unlock()
	first, err = w.rma.Define(operators)
	if err != nil {
		return 0, w.comm.errorOf("Define", err)
	}
	return first, nil
}

// Attach lets the members reach buf until it is detached, and returns the
// region's number. Regions are numbered from 0 as they are attached, and no
// number is used twice.
func (w *Window) Attach(buf []byte) (region uint64, err error) {
	e := w.comm.e
	e.enter()
	defer e.unlock()
	region, err = w.rma.Attach(buf)
	if err != nil {
		return 0, w.comm.errorOf("Attach", err)
	}
	return region, nil
}

// Detach takes a region back. Accesses that have begun finish first, and later
// ones fail with ErrDetached. When it returns nothing touches the memory any
// more, so it outlasts ctx until each rank that has used the region has answered
// or failed.
func (w *Window) Detach(ctx context.Context, region uint64) error {
	e := w.comm.e
	e.enter()
	var err error
	switch {
	case w.rma.Has(region):
		_, err = e.finish(ctx, w.startDetach(region))
	case e.closer.begun:
		err = w.comm.errorOf("Detach", e.closer.closed())
	default:
		err = w.comm.errorOf("Detach", rma.Detached(w.comm.rank, region))
	}
	e.unlock()
	return err
}

// startDetach returns an op that is done when the region has gone.
func (w *Window) startDetach(region uint64) *op {
	o := w.comm.e.newOp(opDetach, w.comm, Undefined, Undefined)
	o.blocking = true
	o.status = Status{Source: Undefined, Tag: Undefined}
	o.state.Run()
	w.rma.Detach(region, o.Finish)
	return o
}

// Remove frees this rank's part of the window, and detaches every region as
// Detach does. Accesses that this rank has started still finish.
func (w *Window) Remove(ctx context.Context) (err error) {
	e := w.comm.e
	e.enter()
	w.started.forgetFailures(0)
	var detaches []*op
	for _, region := range w.rma.Free() {
		detaches = append(detaches, w.startDetach(region))
	}
	for _, o := range detaches {
		e.settle(ctx, o)
		if err == nil && o.err != nil {
			err = w.comm.errorOf("Remove", o.err)
		}
		o.release()
	}
	w.rma.Forget()
	lock := w.lock.allocated
	w.lock = table{}
	e.sendDue()
	e.unlock()
	return cmp.Or(err, e.Free(lock))
}

// Regions returns this rank's regions by number, and the number of the next.
func (w *Window) Regions() (regions map[uint64][]byte, next uint64) {
	w.comm.e.lock()
	defer w.comm.e.unlock()
	return w.rma.Regions()
}

// SkipTo has the next region numbered at least next, so that a window which is
// being rebuilt can give its regions the numbers that they had.
func (w *Window) SkipTo(next uint64) {
	w.comm.e.lock()
	defer w.comm.e.unlock()
	w.rma.SkipTo(next)
}

// An Action is what an access does.
type Action uint8

// Get and Put use remote memory where there is any. The other actions are
// atomic: each element is read or changed in one step, and those from one rank
// to one region take effect in the order in which they were started. Their
// elements have at most 64 bytes. An origin carries out any action by itself if
// it can map the region.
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

// A Block is Len bytes at Offset.
type Block = rma.Block

// An Access describes a one-sided operation.
type Access struct {
	Action Action
	// Rank is a member, or ProcNull. Region is one of its regions, and Offset
	// is in bytes.
	Rank   int
	Region uint64
	Offset int
	// Blocks, unless nil, are the bytes of the region that the access covers, counted from Offset.
	// Buf and Old have them one after another. The list must not change until the access is complete.
	Blocks []Block
	// Buf and Old must not overlap.
	Buf, Old []byte
	// Operator is the index of an update's operator. One that was defined with elements of
	// its own gives their size to the other atomic accesses too.
	Operator int
	// With Notify, an empty message with Tag is sent to Rank on the window's
	// communicator once the access has taken effect. The access does not wait
	// for it to be received.
	Notify bool
	Tag    int
}

func (a *Access) kind() opKind { return opGet + opKind(min(a.Action, CompareAndSwap)) }

// describe fills in a zero request. That is faster than to return one.
func (a *Access) describe(r *rma.Request) {
	r.Action, r.Operator = rma.Action(a.Action), a.Operator
	r.Region, r.Offset = a.Region, a.Offset
	r.Blocks, r.Buf, r.Old = a.Blocks, a.Buf, a.Old
	r.Notify, r.Tag = a.Notify, a.Tag
}

// Do carries out an access, and returns when it has taken effect at the target.
// It commits when its first byte may have moved.
func (w *Window) Do(ctx context.Context, a *Access) error {
	e := w.comm.e
	if err := ctx.Err(); err != nil {
		return &Error{Op: opNames[a.kind()].blocking, Rank: w.comm.rank, Peer: a.Rank, Tag: Undefined, Err: err}
	}
	e.enter()
	var err error
	if w.atOnce(a) {
		e.afterMapped(a.polls())
	} else {
		o := w.startAccess(a, true)
		for o.access.Paused() && !e.mu.Wanted() {
			e.progress()
		}
		_, err = e.finish(ctx, o)
	}
	e.unlock()
	return err
}

// Start starts an access. Those that travel as frames may be gathered as
// nonblocking sends are.
func (w *Window) Start(a *Access) Request {
	e := w.comm.e
	e.enter()
	o := w.startAccess(a, false)
	r := o.request()
	w.started.add(r)
	if p := o.peer; p != nil && p.due && p.accessBurst != e.waiters.flushes {
		e.sendDue()
		p.accessBurst = e.waiters.flushes
	}
	e.unlock()
	return r
}

func (w *Window) startAccess(a *Access, blocking bool) *op {
	o := w.comm.e.newOp(a.kind(), w.comm, a.Rank, Undefined)
	o.buf, o.blocking = a.Buf, blocking
	o.status = nullStatus
	var r rma.Request
	a.describe(&r)
	switch {
	case o.onAccess(w, &r):
	case !blocking && w.atOnce(a): // Do has tried that already
		o.Finish(nil)
		o.e.afterMapped(false)
	default:
		o.beginAccess(w, &r)
	}
	return o
}

// startOwn starts a blocking access that package rma has described.
func (w *Window) startOwn(k opKind, rank int, r rma.Request) *op {
	o := w.comm.e.newOp(k, w.comm, rank, Undefined)
	o.blocking = true
	o.status = nullStatus
	if !o.onAccess(w, &r) {
		o.beginAccess(w, &r)
	}
	return o
}

func (o *op) beginAccess(w *Window, r *rma.Request) {
	c := w.comm
	var err error
	switch {
	case uint(o.rank) >= uint(c.size) && o.rank != ProcNull:
		err = errs.Invalid("the target must be a rank from 0 to %d, or ProcNull", c.size-1)
	case r.Notify && uint(r.Tag) > MaxTag:
		err = errs.Invalid("the tag of a notification must be from 0 to %d", MaxTag)
	default:
		err = w.rma.Check(r)
	}
	if err != nil || o.rank == ProcNull {
		o.Finish(err)
		return
	}
	o.peer = c.e.peers.get(c.member(o.rank))
	if err = o.peer.gone(); err == nil {
		o.extras().access, err = o.peer.useRemote().NewAccess(w.rma, o, r)
	}
	if err != nil {
		o.fail(err)
		return
	}
	o.state.Access()
	if o.access.Start() {
		c.e.progress()
	}
}

// Accessed hears from package rma that an access is over.
func (o *op) Accessed(err error) {
	o.access = nil
	o.Finish(err)
}

// Notify sends the target of an access its notification.
func (o *op) Notify(tag int) {
	o.peer.enqueue(o.comm.newSend(nil, Layout{}, o.rank, tag, Standard))
	o.peer.Schedule()
}

// A windowComm is a communicator as an [rma.Comm].
type windowComm Comm

func (c *windowComm) ID() uint64               { return uint64(c.id) }
func (c *windowComm) RankOf(rank int) int      { return c.rankOf(rank) }
func (c *windowComm) Broken() error            { return c.broken }
func (c *windowComm) HandBack(token btl.Token) { (*railOwner)(c.e).Done(token, nil) }

func (c *windowComm) Push(rank int, buf []byte, then func(error)) (name uint32, cancel func()) {
	o := c.planes[planeRecovery].newTransfer(opSend, rank, buf, then)
	o.state.Queue()
	o.state.Announce()
	o.send = o.peer.transfers.NewSend(o, buf)
	return o.send.Name(), func() {
		o.send.Abandon()
		o.send.Release()
		o.release()
	}
}

func (c *windowComm) Pull(rank int, buf []byte, name uint32, then func(error)) {
	c.planes[planeRecovery].newTransfer(opRecv, rank, buf, then).pull(name, nil)
}

// newTransfer returns a send or a receive that is never matched, and only moves buf to or from
// a rank of the job. The communicator is exempt, so that nothing withdraws it.
func (c *Comm) newTransfer(k opKind, rank int, buf []byte, then func(error)) *op {
	o := c.e.newOp(k, c, c.rankOf(rank), Undefined)
	o.peer, o.buf = c.e.peers.byRank[rank], buf
	o.status = nullStatus
	o.detach()
	o.then = func(Status, error) { then(o.err) }
	return o
}

// maxKeptFailures is how many failed requests a window keeps for their own
// waits after a flush has reported them.
const maxKeptFailures = 1024

// started is the accesses of a window that have a Request.
type started struct {
	requests []numbered // in order; some are spent
	count    uint64
	failures fifo.Ring[Request]
}

type numbered struct {
	Request
	number uint64
}

func (s *started) add(r Request) {
	if n := len(s.requests); n == cap(s.requests) {
		s.requests = slices.DeleteFunc(s.requests, func(r numbered) bool { return r.o == nil || r.spent() })
		s.requests = slices.Grow(s.requests, len(s.requests)) // so that the sweeps are rare
	}
	s.requests = append(s.requests, numbered{r, s.count})
	s.count++
}

// trim drops the spent requests at the end, which after a flush are usually all.
func (s *started) trim() {
	n := len(s.requests)
	for n > 0 && (s.requests[n-1].o == nil || s.requests[n-1].spent()) {
		n--
	}
	s.requests = s.requests[:n]
}

// next returns the first request that is active, is for the rank, and has a
// number from from up to end. It is good until the engine is unlocked.
func (s *started) next(from, end uint64, rank int) *numbered {
	i, _ := slices.BinarySearchFunc(s.requests, from, func(r numbered, n uint64) int { return cmp.Compare(r.number, n) })
	for ; i < len(s.requests) && s.requests[i].number < end; i++ {
		if r := &s.requests[i]; r.o != nil && !r.spent() && (rank == AnySource || r.o.rank == rank || r.o.rank == Undefined) {
			return r
		}
	}
	return nil
}

// Flush waits for every access to a member, or to all for AnySource, that Start
// had started and that has not been reported. If ctx ends, those that have not
// committed are withdrawn.
//
// It spends the requests of those that succeed. It returns the first failure,
// and leaves the requests of the latest 1024 for their own waits to report too.
func (w *Window) Flush(ctx context.Context, rank int) error {
	c := w.comm
	if uint(rank) >= uint(c.size) && rank != AnySource && rank != ProcNull {
		return c.errorOf("Flush", errs.Invalid("the target must be a rank from 0 to %d, or ProcNull", c.size-1))
	}
	c.e.enter()
	err := w.flush(ctx, rank)
	c.e.unlock()
	return err
}

func (w *Window) flush(ctx context.Context, rank int) error {
	e, s := w.comm.e, &w.started
	var first error
	failed, end := 0, s.count
	for from := uint64(0); ; {
		next := s.next(from, end, rank)
		if next == nil {
			break
		}
		r := next.Request
		from = next.number
		if !r.settled() {
			if !e.await(ctx, r.o, r.settled) {
				s.withdraw(from, end, rank, ctx.Err())
				ctx = context.WithoutCancel(ctx)
			}
			continue
		}
		from++
		if r.o.err == nil {
			r.o.release()
			continue
		}
		failed++
		if failed == 1 {
			first = r.o.failure()
		}
		next.o, r.o.blocking = nil, true // Close has no need to tell of it
		*s.failures.Push() = r
		s.forgetFailures(maxKeptFailures)
	}
	s.trim()
	e.flush()
	e.sendDue()
	if failed > 1 {
		return errors.Join(first, fmt.Errorf("and %d more accesses failed", failed-1))
	}
	return first
}

func (s *started) withdraw(from, end uint64, rank int, why error) {
	for r := s.next(from, end, rank); r != nil; r = s.next(r.number+1, end, rank) {
		r.o.Withdraw(why)
	}
}

// forgetFailures spends the oldest of the failures that a flush has reported.
func (s *started) forgetFailures(keep int) {
	for ; s.failures.Len() > keep; s.failures.Pop() {
		if r := s.failures.At(0); !r.spent() {
			r.o.release()
		}
	}
}
