package pml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// closer is the state of closing.
type closer struct {
	begun bool // no new operation starts
	ended bool // the rails are closed
	op    *op  // the lingering, while it lasts

	// ran is the running time of the lingering, and the clock of leftAt and of each peer's goodbyeAt.
	ran time.Duration
	// patience is the running time left for something to be acknowledged. It
	// is renewed whenever mark changes.
	patience time.Duration
	mark     uint64
	judged   bool          // patience has run out, and the debtors have been given up
	leftAt   time.Duration // when it began to look for a keeper, or 0

	resigned bool  // the others have been told that this rank fails
	cause    error // what operations report, if the engine has ended by itself
	ending   Ending

	leftovers
	stragglers []sched.Bell // of those who wait for the engine's goroutines to end
}

// closed returns the error of an operation that the end of the engine cuts short.
func (c *closer) closed() error { return cmp.Or(c.cause, ErrClosed) }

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
// of requests never waited on and of messages never received, and with ErrMismatch
// besides if such a message was on a [Comm.Collective]. A later call waits for the
// first, and returns nil.
func (e *Engine) Close(ctx context.Context) error {
	e.enter()
	c := &e.closer
	var errs []error
	if !c.begun {
		e.beginClose()
		c.patience = e.cfg.Rails.PeerTimeout
		e.awaitLingering(ctx)
		// A rank may have spoken for the first time since it ended.
		for !c.ended && !c.judged && ctx.Err() == nil && slices.ContainsFunc(e.peers.used, e.owesGoodbye) {
			e.awaitLingering(ctx)
		}
		if !c.ended {
			errs = e.unacknowledged(ctx.Err())
			e.hurryGoodbyes()
			errs = append(errs, e.shutDown())
		}
		errs = append(errs, e.unfinished()...)
	}
	errs = append(errs, c.cause)
	e.awaitStragglers(ctx)
	e.unlock()
	e.log.Flush()
	for i, err := range errs {
		if err != nil {
			errs[i] = e.errorOf(opClose.String(), err)
		}
	}
	return errors.Join(errs...)
}

func (e *Engine) awaitLingering(ctx context.Context) {
	o := e.newOp(opClose, nil, Undefined, Undefined)
	o.state, o.blocking = stateRunning, true
	e.closer.op, e.timers.restless = o, true
	e.linger()
	e.await(ctx, o, o.request().settled)
}

func (e *Engine) owesGoodbye(p *peer) bool {
	return p.contacted && p.gone == nil && p.goodbyeAt == 0 && p.rank != e.cfg.Rails.Rank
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
			o.entry = 0
			if o.state == stateDone {
				o.err = c.closed()
			}
		} else if !o.blocking && !o.detached && o.sleeper == nil && (o.comm == nil || !o.comm.exempt) {
			c.unwaited.note(func() error { return errors.New(o.pending(0).String()) })
		}
		if o.kind != opTask && (o.kind != opSend || !o.detached) {
			e.withdraw(o, c.closed())
		}
	}
	for _, comm := range e.comms.sorted() {
		comm.broken = c.closed()
		e.discardUnexpected(comm, refusedClosed)
	}
	e.closeWindows()
	e.rails.BeginClose()
}

// linger says goodbye to each peer with which nothing is left to do, and ends the lingering
// when all have acknowledged it, or patience has run out. Under the watch the goodbyes come
// last, since a rank that has had one can be no keeper.
func (e *Engine) linger() {
	c, w := &e.closer, &e.watch
	idle, mark := true, e.waiters.bulk+uint64(e.peers.gone)
	for _, p := range e.peers.used {
		mark += uint64(p.out.acked)
		idle = e.isIdle(p) && idle
	}
	if mark != c.mark && (c.leftAt == 0 || !w.on) {
		c.mark = mark
		c.patience = e.cfg.Rails.PeerTimeout
		c.judged = false
	}
	if c.patience <= 0 && !c.judged {
		c.judged = true
		e.giveUpOnDebtors()
	}
	if c.judged && len(e.verdicts.pending) > 0 {
		return // they are passed while this rank still has a voice
	}
	if c.leftAt == 0 && (idle || c.patience <= 0 || !w.on) {
		c.leftAt = max(c.ran, 1)
		e.beginLeave()
	}
	if c.leftAt == 0 || !w.released && c.ran-c.leftAt < leaveTime {
		return
	}
	w.released = true
	finished := true
	for _, p := range e.peers.used {
		if p.gone != nil {
			continue
		}
		if !e.isIdle(p) {
			finished = finished && c.patience <= 0
			continue
		}
		if p.contacted || p.link.linked {
			e.sayGoodbye(p)
		}
		finished = finished && (p.goodbyeAt == 0 || e.saidGoodbye(p))
	}
	if finished {
		o := c.op
		c.op = nil
		e.complete(o)
	}
}

// giveUpOnDebtors gives up the peers that have not taken their messages for the peer timeout. Those
// will be lost, and a peer that woke could otherwise wait for them for ever, from any source.
func (e *Engine) giveUpOnDebtors() {
	for _, p := range e.peers.used {
		if !e.isIdle(p) && p.doubt.lasted > 0 && (p.route.MemoryExposed() || !p.route.SilenceExcused()) {
			e.noteUnheeded(p, false)
			e.giveUpOn(p, fmt.Errorf("it has taken nothing for %v from a rank that is closing", e.cfg.Rails.PeerTimeout))
		}
	}
}

// hurryGoodbyes says those that the lingering has left unsaid. A peer with which something is
// unfinished would otherwise take this rank's going for a death.
func (e *Engine) hurryGoodbyes() {
	for _, p := range e.peers.used {
		if e.owesGoodbye(p) {
			e.sayGoodbye(p)
		}
	}
}

// isIdle reports whether all that a program could care about is over with a peer.
func (e *Engine) isIdle(p *peer) bool {
	switch {
	case p.gone != nil:
		return true
	case p.occupied():
		return false
	case p.rank == e.cfg.Rails.Rank || !p.owesAck():
		return true
	}
	// Frames on a trusted path are not acknowledged unless that is asked for. It must come
	// before the goodbye, after which the peer may go without a word.
	if !p.askedAck {
		p.askedAck = true
		p.route.RequestProbe()
	}
	return false
}

func (e *Engine) sayGoodbye(p *peer) {
	if p.goodbyeAt == 0 && p.rank != e.cfg.Rails.Rank {
		e.tell(p, kindGoodbye)
		p.goodbyeAt = max(e.closer.ran, 1)
	}
}

// saidGoodbye reports whether the goodbye that has been queued needs no more time.
func (e *Engine) saidGoodbye(p *peer) bool {
	// Under the watch, a peer that has had only news learns of this rank's end from the keeper,
	// unless it sees the process go first.
	informed := e.watch.on && !p.messaged && !p.route.CanShareMemory()
	left := p.route.Best() == nil && (!p.heard() || e.watch.closed.Test(uint(p.rank)) || informed)
	return left || p.control.len == 0 && p.out.acked == p.out.next || e.closer.ran-p.goodbyeAt > p.goodbyeTime()
}

// goodbyeTime returns how long a goodbye, and nothing else, is waited for. The last
// acknowledgement of any exchange can be lost. A peer that has never been heard, and has had
// only news, may have left already.
func (p *peer) goodbyeTime() time.Duration {
	if p.heard() || p.owesAck() {
		return 2 * time.Second
	}
	return 100 * time.Millisecond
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
				p.rank, int(p.out.next-p.out.acked)+p.control.len, sends, cause))
		}
	}
	return errs
}

// shutDown closes the rails, which is the fence for every buffer, and then fails
// what is left.
func (e *Engine) shutDown() error {
	c := &e.closer
	e.dropReserved()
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
			e.abandon(o, c.closed())
		}
	}
	if e.replay != nil {
		e.replay.shutDown()
	}
	for _, p := range e.peers.used {
		p.out.kept = ring[keptFrame]{}
		p.in.early = nil
		p.in.bytes = 0
	}
	e.dropWindows()
	e.sent = sentTotals{}
	e.dropSpares(0)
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
