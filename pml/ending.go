package pml

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// This file ends a rank that does not close: by its own wish, or because it has been told to.

// resignTime bounds the wait of a rank that resigns.
const resignTime = 2 * time.Second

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

func (e *Engine) noteEnding(news Ending) {
	if e.closer.ending.Err != nil {
		return
	}
	e.closer.ending = news
	if tell := e.cfg.OnEnding; tell != nil {
		e.sched.Go(func() { tell(news) })
	}
}

// Resign tells the other ranks that this one has failed, and why. A code other than 0 aborts
// the job, which each of them learns as an [Ending]. Under [Engine.Watch] it waits up to 2 s
// for the news to be taken. It releases nothing: call Abort next, or end the process.
func (e *Engine) Resign(code int, cause error) {
	v := e.ownFailure(code, cause)
	e.enter()
	e.resign(v)
	e.unlock()
	e.log.Flush()
}

// ownFailure takes the text of cause, which is the program's, before the engine is locked.
func (e *Engine) ownFailure(code int, cause error) *verdict {
	if cause == nil {
		cause = errAborted
	}
	return &verdict{rank: e.cfg.Rails.Rank, incarnation: e.cfg.Rails.Incarnation, cause: errors.New(cause.Error()), proof: true, code: code}
}

var errAborted = errors.New("it aborted")

func (e *Engine) resign(v *verdict) {
	w, c := &e.watch, &e.closer
	if c.ended || c.resigned || errors.Is(c.cause, ErrGivenUp) {
		return
	}
	// Once the job has been aborted, the ends of the other ranks are no news.
	c.resigned = true
	if c.ending.Code == 0 {
		w.failure = v
	}
	e.beginLeave()
	bell := e.sched.NewBell()
	for end := e.sched.Now() + resignTime; !w.released && !c.ended && e.sched.Now() < end; {
		if e.progress() && !e.mu.Wanted() {
			continue
		}
		e.unlock()
		bell.Wait(context.Background(), tick)
		e.enter()
	}
	e.tellOwnEnd()
}

// tellOwnEnd tells the ranks that this one has met, and does not wait for them.
func (e *Engine) tellOwnEnd() {
	for _, p := range e.peers.used {
		switch {
		case !p.contacted || p.rank == e.cfg.Rails.Rank:
		case e.watch.failure != nil:
			e.tellDeath(p, e.watch.failure)
		default:
			e.sayGoodbye(p)
		}
	}
	e.sendDue()
}

// Abort releases everything at once. Pending operations fail with ErrClosed, and
// to its peers this rank has failed.
func (e *Engine) Abort() {
	v := e.ownFailure(0, nil)
	e.lock()
	e.abort(v)
	e.unlock()
	e.log.Flush()
}

func (e *Engine) abort(v *verdict) {
	c := &e.closer
	if c.ended {
		return
	}
	if !c.resigned {
		c.resigned, e.watch.failure = true, v
		e.tellOwnEnd()
	}
	if !c.begun {
		e.beginClose()
	}
	_ = e.shutDown() // nobody is left to tell
}

// expire ends this rank for a cause that its operations then report. It may be called inside
// a module, so another goroutine does the work. Until then this rank judges nobody.
func (e *Engine) expire(cause error) {
	c := &e.closer
	if c.cause != nil || c.ended {
		return
	}
	c.cause = fmt.Errorf("%w: %w", ErrClosed, cause)
	v := e.ownFailure(0, cause)
	if errors.Is(cause, ErrGivenUp) {
		e.noteEnding(Ending{Err: cause})
	}
	e.tasks.running++
	e.sched.Go(func() {
		e.enter()
		defer e.unlock()
		e.resign(v)
		e.abort(v)
		e.tasks.running--
		c.stragglerEnded()
	})
}

// short hears that this rank has been unable to reach a peer for the peer timeout, for want of
// something of its own. That is no fault of the peer's. What can be withdrawn fails with the
// cause, and if anything else hangs on the peer, it is this rank that ends.
func (e *Engine) short(p *peer, cause error) {
	for _, o := range e.ops.all {
		if o.peer == p && (o.state == stateQueued || o.state == statePosted) {
			e.withdraw(o, cause)
		}
	}
	if p.occupied() || p.owesAck() && p.heard() {
		e.expire(cause)
	}
}
