package pml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A closer ends an engine: in good order, by the rank's own wish, or because it has been told to.
// What the peers hear of that is package membership's affair.
type closer struct {
	e      *Engine
	called bool // Close has been
	begun  bool // no new operation starts
	ended  bool // the rails are closed
	op     *op  // the lingering, while it lasts

	cause  error // what operations report, if the engine has ended by itself
	ending Ending

	leftovers
	joiners []sched.Bell // of those who wait for the engine's goroutines to end
}

// closed returns the error of an operation that the end of the engine cuts short.
func (c *closer) closed() error { return cmp.Or(c.cause, ErrClosed) }

// Close leaves the job in good order. It withdraws the operations that have not
// committed, with ErrClosed, and lingers until the peers have acknowledged what
// was sent, ctx ends, or nothing has moved for the peer timeout. It then says
// goodbye, and releases everything.
//
// The error says what was not acknowledged. It also tells, with ErrUnfinished,
// of requests never waited on and of messages never received, and with ErrMismatch
// besides if such a message was on a [Comm.Collective]. A later call waits for the
// first, and returns nil.
func (e *Engine) Close(ctx context.Context) error {
	e.enter()
	c := &e.closer
	first := !c.called
	c.called = true
	var all []error
	if !c.begun {
		all = c.close(ctx)
	}
	if first {
		all = append(all, c.cause)
	}
	c.join(ctx)
	e.unlock()
	e.log.Flush()
	for i, err := range all {
		if err != nil {
			all[i] = e.errorOf("Close", err)
		}
	}
	return errors.Join(all...)
}

func (c *closer) close(ctx context.Context) (all []error) {
	c.begin()
	c.awaitLingering(ctx)
	for !c.ended && ctx.Err() == nil && c.e.job.LingerAgain() {
		c.awaitLingering(ctx)
	}
	if !c.ended {
		all = c.unacknowledged(ctx.Err())
		c.e.job.HurryGoodbyes()
		all = append(all, c.shutDown())
	}
	return append(all, c.unfinished()...)
}

// begin lets nothing new start, and withdraws what it can.
func (c *closer) begin() {
	e := c.e
	e.onClose()
	c.begun = true
	e.job.BeginClose()
	e.tasks.cancel()
	for _, o := range e.ops.All() {
		if !o.is(opstate.Idle) {
			c.withdraw(o)
		}
	}
	for _, p := range slices.Concat(e.drivers.sharing, e.drivers.watched) {
		p.driver.Leave()
	}
	for _, comm := range e.comms.sorted() {
		comm.breakWith(c.closed())
		comm.discardUnexpected(wire.RefusedClosed)
	}
	e.windows.BeginClose()
	e.rails.BeginClose()
}

func (c *closer) withdraw(o *op) {
	if o.holdsMessage() {
		o.comm.discard(o.claimed, wire.RefusedClosed)
		o.claimed = 0
		if o.is(opstate.Done) {
			o.err = c.closed()
		}
	} else if !o.blocking && !o.detached && !o.awaited() && (o.comm == nil || !o.comm.exempt) {
		c.unwaited.note(func() error { return errors.New(o.String()) })
	}
	if o.kind != opTask && (o.kind != opSend || !o.detached) {
		o.Withdraw(c.closed())
	}
}

func (c *closer) awaitLingering(ctx context.Context) {
	e := c.e
	o := e.newOp(opClose, nil, Undefined, Undefined)
	o.blocking = true
	o.state.Run()
	c.op = o
	e.timers.restless = true
	c.linger()
	e.await(ctx, o, o.request().settled)
	o.detach() // if ctx has ended, it goes on until shutDown
}

// linger takes the next step in saying goodbye, and completes the lingering after the last.
func (c *closer) linger() {
	if o := c.op; c.e.job.Linger(c.e.steps()) {
		c.op = nil
		o.complete()
	}
}

// shutDown closes the rails, which is the fence for every buffer, and then fails what is left.
func (c *closer) shutDown() error {
	e := c.e
	for _, p := range e.peers.used {
		p.dropReserved()
	}
	e.sendDue()
	e.flush()
	c.ended, c.op = true, nil
	e.allocator.freeing.Wait()
	err := e.rails.Close()
	for _, o := range e.ops.All() {
		o.loan.Out = 0
		switch {
		case o.is(opstate.Ending), o.is(opstate.Running) && o.kind == opClose:
			o.complete()
		case o.peer != nil:
			o.abandon(c.closed())
		}
	}
	for e.advance() { // every collective fails, now that its messages have
	}
	e.onShutDown()
	for _, p := range e.peers.used {
		p.conn.Release()
	}
	e.windows.Close(c.closed())
	e.trim(0)
	e.store.Entries.Release()
	e.cells.Release()
	e.subscribers.close()
	e.background.bell.Ring()
	c.goroutineEnded()
	return err
}

// join waits until the engine's goroutines have ended. Tasks may be running the program's code,
// so they get no longer than ctx allows.
func (c *closer) join(ctx context.Context) {
	e := c.e
	bell := e.sched.NewBell()
	c.joiners = append(c.joiners, bell)
	for c.ended && e.background.running || ctx.Err() == nil && (!c.ended || e.tasks.running > 0) {
		until := ctx
		if ctx.Err() != nil {
			until = context.WithoutCancel(ctx)
		}
		e.unlock()
		bell.Wait(until, sched.Forever)
		e.lock()
	}
}

func (c *closer) goroutineEnded() {
	for _, bell := range c.joiners {
		bell.Ring()
	}
}

// An Ending is the news that this rank is to end.
type Ending struct {
	// Code is the exit code with which another rank has aborted the job, or else 0.
	Code int
	// Err says why. It is ErrGivenUp if the job goes on without this rank, whose engine has
	// then been aborted.
	Err error
}

// Ending returns the first such news, if there has been any.
func (e *Engine) Ending() (Ending, bool) {
	e.lock()
	defer e.unlock()
	return e.closer.ending, e.closer.ending.Err != nil
}

func (c *closer) noteEnding(news Ending) {
	if c.ending.Err != nil {
		return
	}
	c.ending = news
	if tell := c.e.cfg.OnEnding; tell != nil {
		c.e.sched.Go(func() { tell(news) })
	}
}

// resignTime bounds the wait of a rank that resigns.
const resignTime = 2 * time.Second

var errAborted = errors.New("it aborted")

// Resign tells the other ranks that this one has failed, and why. A code other than 0 aborts
// the job, which each of them learns as an [Ending]. Under [Engine.Watch] it waits up to 2 s
// for the news to be taken. It releases nothing: call Abort next, or end the process.
func (e *Engine) Resign(code int, cause error) {
	// The text is taken before the engine is locked, since that runs the program's code.
	if cause == nil {
		cause = errAborted
	}
	cause = errors.New(cause.Error())
	e.enter()
	e.closer.resign(code, cause)
	e.unlock()
	e.log.Flush()
}

func (c *closer) resign(code int, cause error) {
	e := c.e
	if c.ended || !e.job.Resign(code, cause) {
		return
	}
	e.windows.Resign()
	bell := e.sched.NewBell()
	for end := e.sched.Now() + resignTime; !e.job.Released() && !c.ended && e.sched.Now() < end; {
		if e.progress() && !e.mu.Wanted() {
			continue
		}
		e.unlock()
		bell.Wait(context.Background(), tick)
		e.enter()
	}
	e.job.TellOwnEnd()
	e.sendDue()
}

// Abort releases everything at once. Pending operations fail with ErrClosed, and
// to its peers this rank has failed.
func (e *Engine) Abort() {
	e.lock()
	e.closer.abort(errAborted)
	e.unlock()
	e.log.Flush()
}

func (c *closer) abort(cause error) {
	if c.ended {
		return
	}
	if c.e.job.Abort(cause) {
		c.e.job.TellOwnEnd()
		c.e.sendDue()
	}
	if !c.begun {
		c.begin()
	}
	_ = c.shutDown() // nobody is left to tell
}

// expire ends this rank for a cause that its operations then report. It may be called inside
// a module, so another goroutine does the work.
func (c *closer) expire(cause error) {
	e := c.e
	if c.cause != nil || c.ended {
		return
	}
	c.cause = fmt.Errorf("%w: %w", ErrClosed, cause)
	e.job.Expire(cause)
	if errors.Is(cause, ErrGivenUp) {
		c.noteEnding(Ending{Err: cause})
	}
	e.tasks.running++
	e.sched.Go(func() {
		e.enter()
		defer e.unlock()
		c.resign(0, cause)
		c.abort(cause)
		e.tasks.running--
		c.goroutineEnded()
	})
}
