package pml

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// goodbyeTime is how long a goodbye, and nothing else, is waited for. The last
// acknowledgement of any exchange can be lost.
const goodbyeTime = 2 * time.Second

// closer is the state of closing.
type closer struct {
	begun bool // no new operation starts
	ended bool // the rails are closed
	op    *op  // the lingering, while it lasts

	// patience is the running time left for something to be acknowledged. It
	// is renewed whenever mark changes.
	patience time.Duration
	mark     uint64

	unwaited, unreceived, undelivered tally
	stragglers                        []sched.Bell // of those who wait for the engine's goroutines to end
}

// A tally counts things that went wrong, and describes the first.
type tally struct {
	count int
	first error
}

func (t *tally) note(describe func() error) {
	if t.count++; t.count == 1 {
		t.first = describe()
	}
}

func (c *closer) stragglerEnded() {
	for _, bell := range c.stragglers {
		bell.Ring()
	}
}

// Close leaves the job in good order. It withdraws the operations that have not
// committed, with ErrClosed, and lingers until the peers have acknowledged what
// was sent, ctx ends, or nothing has moved for the peer timeout. It then says
// goodbye, and releases everything.
//
// The error says what was not acknowledged. It also tells, with ErrUnfinished,
// of requests never waited on and of messages never received. A later call
// waits for the first, and returns nil.
func (e *Engine) Close(ctx context.Context) error {
	e.enter()
	c := &e.closer
	var errs []error
	if !c.begun {
		e.beginClose()
		o := e.newOp(opClose, nil, Undefined, Undefined)
		o.state, o.blocking = stateRunning, true
		c.op, c.patience = o, e.cfg.Rails.PeerTimeout
		e.timers.restless = true
		e.linger(e.sched.Now())
		e.await(ctx, o, o.request().settled)
		if !c.ended {
			errs = append(e.unacknowledged(ctx.Err()), e.shutDown())
		}
		errs = append(errs, e.unfinished()...)
	}
	e.awaitStragglers(ctx)
	e.unlock()
	for i, err := range errs {
		if err != nil {
			errs[i] = e.errorOf(opClose.String(), err)
		}
	}
	return errors.Join(errs...)
}

// Abort releases everything at once. Pending operations fail with ErrClosed, and
// to its peers this rank has failed.
func (e *Engine) Abort() {
	e.lock()
	defer e.unlock()
	if e.closer.ended {
		return
	}
	for _, p := range e.peers.used {
		if p.contacted && p.rank != e.cfg.Rails.Rank {
			e.tellDeath(p, e.cfg.Rails.Rank, e.cfg.Rails.Incarnation, true)
		}
	}
	e.sendDue()
	if !e.closer.begun {
		e.beginClose()
	}
	_ = e.shutDown() // nobody is left to tell
}

func (e *Engine) beginClose() {
	c := &e.closer
	if e.cut != nil {
		e.cut.thaw()
	}
	c.begun = true
	e.tasks.cancel()
	for _, o := range e.ops.all {
		if o.state == stateFree {
			continue
		}
		if o.holdsMessage() {
			e.discardMessage(o.comm, o.entry, refusedClosed)
			if o.entry = 0; o.state == stateDone {
				o.err = ErrClosed
			}
		} else if !o.blocking && !o.detached && o.sleeper == nil && (o.comm == nil || !o.comm.exempt) {
			c.unwaited.note(func() error { return errors.New(o.pending(0).String()) })
		}
		if o.kind != opTask && (o.kind != opSend || !o.detached) {
			e.withdraw(o, ErrClosed)
		}
	}
	for _, comm := range e.comms.sorted() {
		comm.broken = ErrClosed
		e.discardUnexpected(comm, refusedClosed)
	}
	e.closeWindows()
	e.rails.Leave()
}

// linger says goodbye to each peer with which nothing is left to do, and ends
// the lingering when all have acknowledged it, or patience has run out.
func (e *Engine) linger(now time.Duration) {
	c := &e.closer
	finished, mark := true, e.waiters.bulk
	for _, p := range e.peers.used {
		mark += uint64(p.out.acked)
		if p.gone != nil {
			continue
		}
		idle := !p.busy() && p.announced == 0 && p.assembly.op == nil
		if idle && p.goodbyeAt == 0 && p.rank != e.cfg.Rails.Rank && p.owesAck() {
			// Frames on a trusted path have not been acknowledged. That must come
			// before the goodbye, after which the peer may go without a word.
			if idle = false; !p.askedAck {
				p.askedAck = true
				p.route.Probe()
			}
		}
		if p.goodbyeAt == 0 && idle && p.contacted && p.rank != e.cfg.Rails.Rank {
			e.tell(p, kindGoodbye)
			p.goodbyeAt = max(now, 1)
		}
		finished = finished && (p.goodbyeAt == 0 && idle || p.goodbyeAt != 0 && p.saidGoodbye(now))
	}
	if mark != c.mark {
		c.mark, c.patience = mark, e.cfg.Rails.PeerTimeout
	}
	if finished || c.patience <= 0 {
		o := c.op
		c.op = nil
		e.complete(o)
	}
}

// saidGoodbye reports whether the goodbye that has been queued needs no more time.
func (p *peer) saidGoodbye(now time.Duration) bool {
	return p.control.len == 0 && p.out.acked == p.out.next || !p.owesAck() && now-p.goodbyeAt > goodbyeTime
}

// owesAck reports whether a frame other than the goodbye is unacknowledged.
func (p *peer) owesAck() bool {
	unacked := int(p.out.next-p.out.acked) + p.control.len
	return unacked > 1 || unacked == 1 && p.goodbyeAt == 0
}

// unacknowledged says what the lingering has left undone.
func (e *Engine) unacknowledged(cause error) (errs []error) {
	if cause == nil {
		cause = fmt.Errorf("nothing moved for %v", e.cfg.Rails.PeerTimeout)
	}
	for _, p := range e.peers.used {
		if p.gone != nil || p.rank == e.cfg.Rails.Rank {
			continue
		}
		sends := p.announced
		for o := p.backlog.head; o != nil; o = o.next {
			sends++
		}
		if sends > 0 || p.owesAck() {
			errs = append(errs, fmt.Errorf("rank %d has not acknowledged %d frames, and %d sends to it are unfinished: %w",
				p.rank, p.out.next-p.out.acked, sends, cause))
		}
	}
	return errs
}

func (e *Engine) unfinished() (errs []error) {
	c := &e.closer
	for _, t := range []struct {
		*tally
		what string
	}{{&c.unwaited, "requests never waited on"}, {&c.unreceived, "messages never received"}, {&c.undelivered, "detached sends that failed"}} {
		if t.count > 0 {
			errs = append(errs, fmt.Errorf("%w: %s: %d, such as %w", ErrUnfinished, t.what, t.count, t.first))
		}
	}
	for _, p := range e.peers.used {
		if p.fate.unacked > 0 && !p.fate.told {
			errs = append(errs, fmt.Errorf("%w: %d frames of messages were never acknowledged: %w", ErrUnfinished, p.fate.unacked, p.gone))
		}
	}
	return errs
}

// shutDown closes the rails, which is the fence for every buffer, and then fails
// what is left.
func (e *Engine) shutDown() error {
	c := &e.closer
	e.sendDue()
	e.flush()
	c.ended, c.op = true, nil
	e.allocator.freeing.Wait()
	err := e.rails.Close()
	for _, o := range e.ops.all {
		o.loans = 0
		switch {
		case o.state == stateEnding, o.state == stateRunning && o.kind == opClose:
			e.complete(o)
		case o.peer != nil:
			e.abandon(o, ErrClosed)
		}
	}
	if e.replay != nil {
		e.replay.shutDown()
	}
	for _, p := range e.peers.used {
		p.out.kept, p.in.early, p.in.bytes = ring[keptFrame]{}, nil, 0
	}
	e.dropWindows()
	e.sent = sentTotals{}
	e.entries.Release()
	e.store.Release()
	e.closeSubscriptions()
	e.background.bell.Ring()
	c.stragglerEnded()
	return err
}

// awaitStragglers waits until the engine's goroutines have ended. Tasks may be
// running the program's code, so they get no longer than ctx allows.
func (e *Engine) awaitStragglers(ctx context.Context) {
	c := &e.closer
	bell := e.sched.NewBell()
	c.stragglers = append(c.stragglers, bell)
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
