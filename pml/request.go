package pml

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/bml"
)

// A Request names an operation that has been started. It is a small value. The
// zero Request is complete, with the source ProcNull. Once its outcome has been
// reported a Request is spent: it acts as the zero one does, and can never touch
// another operation.
type Request struct {
	o          *op
	generation uint32
}

// Failed returns a request that is complete, and whose wait reports err. err
// may be nil.
func Failed(err error) Request {
	e := &Engine{rails: &noRails}
	e.closer.ended, e.background.called = true, true
	o := &op{e: e, kind: opTask, state: stateDone, status: nullStatus, err: err, plain: true}
	return o.request()
}

var noRails bml.Manager

// enter locks the request's engine and returns it, unless the request is zero
// or spent.
func (r Request) enter() *Engine {
	if r.o == nil {
		return nil
	}
	e := r.o.e
	if e.enter(); r.spent() {
		e.unlock()
		return nil
	}
	return e
}

func (r Request) spent() bool { return r.o.generation != r.generation || r.o.detached }

func (r Request) settled() bool { return r.spent() || r.o.state == stateDone }

// Wait returns the operation's outcome, and spends the request. If ctx ends
// first, the operation is withdrawn unless it has committed.
func (r Request) Wait(ctx context.Context) (Status, error) {
	e := r.enter()
	if e == nil {
		return nullStatus, nil
	}
	status, err := nullStatus, error(nil)
	if e.settle(ctx, r.o); !r.spent() {
		status, err = e.report(r.o)
	}
	e.unlock()
	return status, err
}

// Test makes progress, and is then like Wait if the operation is complete.
// Otherwise it reports false.
func (r Request) Test() (Status, bool, error) {
	e := r.enter()
	if e == nil {
		return nullStatus, true, nil
	}
	if e.flush(); r.o.state != stateDone {
		if worked := e.progress(); r.o.state != stateDone {
			e.relax(worked)
			e.unlock()
			return Status{}, false, nil
		}
	}
	status, err := e.report(r.o)
	e.unlock()
	return status, true, err
}

// Cancel asks for the operation to be withdrawn. Its wait then reports either
// ErrCancelled, or the usual outcome if it had committed.
func (r Request) Cancel() {
	if e := r.enter(); e != nil {
		defer e.unlock()
		e.withdraw(r.o, ErrCancelled)
		e.sendDue()
	}
}

// Active reports whether the request is neither zero nor spent.
func (r Request) Active() bool {
	active, _ := r.peek()
	return active
}

// Ready reports whether Wait would return at once. It makes no progress.
func (r Request) Ready() bool {
	active, done := r.peek()
	return done || !active
}

func (r Request) peek() (active, done bool) {
	if r.o == nil {
		return false, false
	}
	r.o.e.lock()
	defer r.o.e.unlock()
	return !r.spent(), !r.spent() && r.o.state == stateDone
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the request is ready. It spends
// nothing. The background goroutine makes the progress.
func (r Request) Done() <-chan struct{} {
	e := r.enter()
	if e == nil {
		return closedChannel
	}
	defer e.unlock()
	if e.flush(); r.o.state == stateDone {
		return closedChannel
	}
	if r.o.done == nil {
		r.o.extras().done = make(chan struct{})
	}
	e.background.handOver()
	return r.o.done
}

// Then has f called once with the outcome of an active request, before any wait
// reports it. The engine is locked meanwhile, so f must not call this package.
func (r Request) Then(f func(Status, error)) {
	e := r.enter()
	if e == nil {
		return
	}
	defer e.unlock()
	switch o, earlier := r.o, r.o.then; {
	case o.state == stateDone:
		f(o.status, o.failure())
	case earlier == nil:
		o.extras().then = f
	default:
		o.then = func(s Status, err error) { earlier(s, err); f(s, err) }
	}
}

// Detach spends the request and lets the operation go on. Close lingers for a
// detached send, and reports it if it failed.
func (r Request) Detach() {
	if e := r.enter(); e != nil {
		defer e.unlock()
		if r.o.detached, r.o.plain = true, false; r.o.state == stateDone {
			e.forget(r.o)
		}
	}
}

// WaitWhileSound waits for the requests at(0) to at(n-1) in turn, and spends
// those that succeed. It returns n, or else the index of the first that has failed
// or that was pending when ctx ended, which it leaves as it is. It is the fast way
// to wait for many. An engine may be locked while at is called.
func WaitWhileSound(ctx context.Context, n int, at func(i int) Request) int {
	var e *Engine
	i := 0
	for ; i < n; i++ {
		r := at(i)
		if r.o == nil {
			continue
		}
		if r.o.e != e {
			if e != nil {
				e.unlock()
			}
			e = r.o.e
			e.enter()
			e.flush()
		}
		if !r.settled() && !e.spinBriefly(r.o) && !e.await(ctx, r.o, r.settled) {
			break
		}
		if !r.spent() {
			if r.o.err != nil {
				break
			}
			e.release(r.o)
		}
	}
	if e != nil {
		e.unlock()
	}
	return i
}

// WaitAny waits until one of the active requests among at(0) to at(n-1) is
// ready, and returns its index, or -1 if none is active. It neither spends nor
// withdraws any. Those that are pending must be of one engine, which may be
// locked while at is called.
func WaitAny(ctx context.Context, n int, at func(i int) Request) (int, error) {
	for {
		var e *Engine
		mixed := false
		for i := range n {
			r := at(i)
			active, done := r.peek()
			if done {
				r.o.e.Flush()
				return i, nil
			}
			if active {
				mixed, e = mixed || e != nil && e != r.o.e, r.o.e
			}
		}
		if e == nil {
			return -1, nil
		}
		if mixed {
			return -1, e.errorOf("wait", invalid("the requests are of different ranks or jobs"))
		}
		if !e.awaitAny(ctx, n, at) {
			return -1, e.errorOf("wait", ctx.Err())
		}
	}
}

// awaitAny reports whether one of the requests is done, or was spent by another
// goroutine, before ctx ended.
func (e *Engine) awaitAny(ctx context.Context, n int, at func(int) Request) bool {
	e.enter()
	pending := func() (count int) {
		for i := range n {
			if r := at(i); r.o != nil && r.o.e == e && !r.settled() {
				count++
			} else if r.o != nil && r.o.e == e && !r.spent() {
				return -1
			}
		}
		return count
	}
	before, seen := pending(), e.ops.completions
	changed := before <= 0
	ok := e.await(ctx, nil, func() bool {
		if !changed && seen != e.ops.completions {
			changed, seen = pending() != before, e.ops.completions
		}
		return changed
	})
	e.unlock()
	return ok
}

// Poll makes one round of progress for the requests at(0) to at(n-1).
func Poll(n int, at func(i int) Request) {
	var last *Engine
	for i := range n {
		if o := at(i).o; o != nil && o.e != last {
			last = o.e
			last.Progress()
		}
	}
}

// A Persistent is an operation that can be started again and again.
type Persistent struct {
	comm      *Comm
	kind      opKind
	buf       []byte
	layout    Layout
	rank, tag int
	mode      Mode
	last      Request
}

// SendInit returns a persistent send. A bad argument is reported by its waits.
func (c *Comm) SendInit(buf []byte, l Layout, dest, tag int, m Mode) Persistent {
	return Persistent{comm: c, kind: opSend, buf: buf, layout: l, rank: dest, tag: tag, mode: m}
}

// RecvInit returns a persistent receive.
func (c *Comm) RecvInit(buf []byte, l Layout, source, tag int) Persistent {
	return Persistent{comm: c, kind: opRecv, buf: buf, layout: l, rank: source, tag: tag}
}

// Start starts the operation. The request of the last start must be spent, and
// calls must not overlap.
func (p *Persistent) Start() Request {
	switch {
	case p.comm == nil:
		return Failed(errors.Join(ErrInvalid, errors.New("the zero Persistent cannot be started")))
	case p.last.Active():
		return Failed(&Error{Op: "start", Rank: p.comm.rank, Peer: p.rank, Tag: p.tag, Err: invalid("it is still active")})
	case p.kind == opSend:
		p.last = p.comm.Isend(p.buf, p.layout, p.rank, p.tag, p.mode)
	default:
		p.last = p.comm.Irecv(p.buf, p.layout, p.rank, p.tag)
	}
	return p.last
}
