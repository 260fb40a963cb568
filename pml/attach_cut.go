package pml

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/cut"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is the engine as package cut sees it.

// A freeze is an engine that stands still for a cut. On the communicators that are in the cut,
// new operations are gated, nothing is matched, and no receive is reported. It is the [cut.Host].
type freeze struct {
	e      *Engine
	thawed bool

	gated    []gatedOp
	doomed   []doomedOp
	receives []*op     // those that had matched, and had not been reported
	leaving  []Request // see op.leaving

	// awaited is what Await is waiting for, and sleeper stands for the op that it sleeps on.
	awaited func() bool
	sleeper op
}

// A gatedOp was started during a cut, and begins when that is over.
type gatedOp struct {
	Request
	begin func(*op)
}

// A doomedOp is a receive or a probe whose peer went during a cut. It fails when that is over,
// unless the peer has left a message for it.
type doomedOp struct {
	Request
	why error
}

// newFreeze stops an engine. It also returns the first reason why its cut could not be saved.
func newFreeze(e *Engine) (f *freeze, obstacle error) {
	f = &freeze{e: e}
	e.freeze = f
	e.comms.review()
	for _, o := range e.ops.All() {
		if o.is(opstate.Idle) {
			continue
		}
		if obstacle == nil {
			obstacle = o.obstacle()
		}
		switch {
		case o.comm == nil || !o.comm.inCut():
		case o.leaving():
			o.peer.Schedule() // it may have been waiting for room
			f.leaving = append(f.leaving, o.request())
		case o.kind == opRecv && o.matched() && !o.discards:
			f.freezeReceive(o)
		}
	}
	e.rails.Quiesce()
	return f, obstacle
}

func (f *freeze) freezeReceive(o *op) {
	f.receives = append(f.receives, o)
	o.extras().frozen = true
	if o.is(opstate.Done) {
		o.state.Freeze()
		o.then, o.done = nil, nil // those have been seen to
	}
}

// matched reports whether a receive has met a message that is not known to be lost.
func (o *op) matched() bool {
	return !o.is(opstate.Posted) && o.rank != ProcNull && (o.err == nil || o.misfitted)
}

// leaving reports whether the op is a send that the receiver cannot know all of yet, or an access
// that may yet touch memory.
func (o *op) leaving() bool {
	if o.kind.isAccess() {
		return !o.is(opstate.Done)
	}
	return o.is(opstate.Queued) || o.is(opstate.Streaming)
}

// obstacle returns why the op could not be taken up again after a restart.
func (o *op) obstacle() error {
	switch c := o.comm; {
	case (o.task != nil || o.kind == opCollective && !o.blocking) && !o.detached:
		return errs.Invalid("it has not waited for a nonblocking collective, or for a request of Go")
	case (o.task != nil || o.kind == opCollective) && o.freed:
		return errs.Invalid("it has freed a request of Go or of a collective, which is not complete")
	case o.kind == opPromise:
		return errs.Invalid("it has not waited for a promise")
	case c == nil || !c.inCut() || o.isCarrier():
	case o.kind == opRecv && o.detached && !o.discards:
		return errs.Invalid("it has freed the request of a %v, which is not complete", o)
	case o.peeked && o.matched():
		return errs.Invalid("it has not waited for a %v, of whose end it has learned by Peek or a promise", o)
	case c.isCollective() && c.broken == nil:
		return errs.Invalid("it has a collective open on %s", c.program().label())
	case o.synchronous && o.err == nil:
		return errs.Invalid("it has not waited for a synchronous %v", o)
	case o.misfitted:
		return errs.Invalid("it has not waited for a receive from rank %d, tag %d, on %s, which has failed: %v",
			o.status.Source, o.status.Tag, c.label(), o.err)
	}
	return nil
}

// hold has a send or a receive begin when the cut is over.
func (f *freeze) hold(o *op) {
	switch {
	case o.is(opstate.Claimed):
		// Until it begins, the op stays a claim, so that its message is still part of the cut.
		o.extras().promised = true
		f.gated = append(f.gated, gatedOp{o.request(), (*op).receiveClaimed})
	case o.kind == opSend:
		f.gate(o, (*op).beginSend)
	default:
		f.gate(o, (*op).beginRecv)
	}
}

func (f *freeze) gate(o *op, begin func(*op)) {
	o.state.Gate()
	f.gated = append(f.gated, gatedOp{o.request(), begin})
}

func (f *freeze) doom(o *op, why error) { f.doomed = append(f.doomed, doomedOp{o.request(), why}) }

// thaw lets the engine go on. What has been held back happens in the order in which it would have.
func (f *freeze) thaw() {
	e := f.e
	e.freeze, f.thawed = nil, true
	e.comms.review()
	e.rails.Resume()
	for _, o := range f.receives {
		o.frozen = false
		if o.is(opstate.Frozen) {
			o.complete()
		}
	}
	for _, c := range e.comms.sorted() {
		if c.inCut() {
			c.rematch()
		}
	}
	for _, d := range f.doomed {
		if o := d.current(); o != nil && o.is(opstate.Posted) {
			o.Withdraw(d.why)
		}
	}
	for _, g := range f.gated {
		if o := g.current(); o != nil && (o.is(opstate.Gated) || o.promised) {
			g.begin(o)
		}
	}
	f.gated, f.doomed = nil, nil
	f.receives, f.leaving = nil, nil
	e.waiters.wake(&f.sleeper)
	e.sendDue()
	e.flush()
}

// rematch offers the queued messages to the receives and probes that wait.
func (c *Comm) rematch() {
	for r := range c.queued() {
		if c.posted.Empty() && c.probes.Empty() {
			break
		}
		c.offer(r)
	}
	c.resume()
}

func (f *freeze) Lock()                      { f.e.enter() }
func (f *freeze) Unlock()                    { f.e.unlock() }
func (f *freeze) Now() time.Duration         { return f.e.sched.Now() }
func (f *freeze) Reservations() int          { return f.e.comms.reservations }
func (f *freeze) Received(rank int) uint64   { return f.e.peers.get(rank).arrived }
func (f *freeze) OrphanCause(rank int) error { return f.e.peers.byRank[rank].orphanCause() }

func (f *freeze) Thawed() error {
	if f.thawed {
		return f.e.closer.closed()
	}
	return nil
}

func (f *freeze) Await(ctx context.Context, ready func() bool) {
	f.awaited = ready
	f.e.sendDue()
	f.e.flush()
	if !ready() {
		f.e.await(ctx, &f.sleeper, ready)
	}
	f.awaited = nil
}

// nudge wakes Await if it may go on. Much of what it waits for completes no op.
func (f *freeze) nudge() {
	if f.awaited == nil {
		return
	}
	f.e.timers.restless = true
	if f.sleeper.awaited() && f.awaited() {
		f.e.waiters.wake(&f.sleeper)
	}
}

func (f *freeze) AllLeft() bool {
	for len(f.leaving) > 0 {
		if o := f.leaving[0].current(); o != nil && o.leaving() {
			return false
		}
		f.leaving = f.leaving[1:]
		if len(f.leaving) == 0 {
			f.findNotifications()
		}
	}
	_, unsent := f.unsent()
	return !unsent
}

// findNotifications finds the sends that accesses have queued as they ended.
func (f *freeze) findNotifications() {
	for _, p := range f.e.peers.used {
		for o := range p.backlog.All() {
			if o.comm.inCut() {
				f.leaving = append(f.leaving, o.request())
			}
		}
	}
}

// unsent returns a rank for which a logged message has yet to be numbered, if there is one.
func (f *freeze) unsent() (rank int, ok bool) {
	if f.e.replay == nil {
		return 0, false
	}
	return f.e.replay.Unsent()
}

func (f *freeze) WhatIsLeaving() string {
	if len(f.leaving) > 0 {
		return f.leaving[0].o.String()
	}
	rank, _ := f.unsent()
	return fmt.Sprint("log for rank ", rank)
}

func (f *freeze) Sent() iter.Seq2[int, uint64] {
	sent := make(map[*peer]uint64)
	for _, c := range f.e.comms.sorted() {
		for _, l := range c.lanes {
			sent[l.peer] += l.messagesSent()
		}
	}
	return func(yield func(int, uint64) bool) {
		for _, p := range f.e.peers.used {
			if !yield(p.rank, sent[p]+p.sentOnForgotten) {
				return
			}
		}
	}
}

func (f *freeze) Receives() (all []cut.Receive) {
	for _, o := range f.receives {
		all = append(all, (*frozenReceive)(o))
	}
	return all
}

func (f *freeze) Stored() iter.Seq[cut.Stored] {
	return func(yield func(cut.Stored) bool) {
		for _, p := range f.e.drivers.sharing {
			p.driver.Spill()
		}
		for o := range claims(f.e) {
			if o.comm.inCut() && !yield(cut.Stored{Ref: o.claimed, Comm: (*cutComm)(o.comm), Claim: (*frozenReceive)(o).Asked()}) {
				return
			}
		}
		for c, r := range f.e.comms.queued() {
			// Nothing can receive what a failed collective has left behind.
			if c.inCut() && (!c.isCollective() || !c.failed.Any()) && !yield(cut.Stored{Ref: r, Comm: (*cutComm)(c)}) {
				return
			}
		}
	}
}

// claims yields the matched probes that hold a message.
func claims(e *Engine) iter.Seq[*op] {
	return func(yield func(*op) bool) {
		for _, o := range e.ops.All() {
			if o.holdsMessage() && !yield(o) {
				return
			}
		}
	}
}

func (f *freeze) Pull(r stored.Ref, buf []byte, offer wire.Keys, done func(error)) {
	e := f.e
	o := e.comms.system.newTransfer(opRecv, e.store.Source(r), buf, done)
	o.tag = int(e.store.At(r).Key.Tag())
	o.pull(e.store.At(r).ID, offer)
}

// mail is the communicator of the ballots.
func (f *freeze) mail() *Comm { return f.e.comms.system.Recovery() }

func (f *freeze) Post(rank, tag int, ballot []byte) {
	f.mail().startSend(ballot, Layout{}, rank, tag, Standard, true).detach()
}

func (f *freeze) DropStale(stale func(tag int) bool) {
	for r := range f.mail().queued() {
		if stale(int(f.e.store.At(r).Key.Tag())) {
			f.mail().dequeue(r, wire.RefusedRemoved)
		}
	}
}

func (f *freeze) Listen(rank, tag int) cut.Listener {
	o := f.mail().post(opClaim, nil, Layout{}, rank, tag)
	o.blocking = true
	o.extras().then = func(Status, error) { f.e.waiters.wake(&f.sleeper) }
	return (*listener)(o)
}

// A listener is a matched probe as a [cut.Listener].
type listener op

func (l *listener) Ready() bool { return l.state.Is(opstate.Done) }

func (l *listener) Read(ctx context.Context, limit int) (ballot []byte, err error) {
	o := (*op)(l)
	o.then = nil
	if o.holdsMessage() {
		ballot = make([]byte, min(o.status.Count, limit))
		o.buf = ballot
		o.receiveClaimed()
	}
	_, err = o.e.finish(ctx, o)
	return ballot, errors.Unwrap(err)
}

func (l *listener) Cancel() {
	o := (*op)(l)
	o.Withdraw(ErrCancelled)
	if o.holdsMessage() {
		o.comm.discard(o.claimed, wire.RefusedRemoved)
	}
	o.release()
}

// A frozenReceive is an op as a [cut.Receive].
type frozenReceive op

func (r *frozenReceive) Outcome() (bool, error) { return r.state.Is(opstate.Frozen), r.err }
func (r *frozenReceive) Bytes() ([]byte, bool)  { return r.buf, r.staged == nil || r.staged.Whole() }
func (r *frozenReceive) Refill(dst []byte)      { r.staged.Gather(dst) }

func (r *frozenReceive) Asked() cut.Pattern {
	p := cut.Pattern{Comm: (*cutComm)(r.comm), Source: r.rank, Tag: r.tag}
	if p.Source == AnySource {
		p.Source = cut.Any
	}
	if p.Tag == AnyTag {
		p.Tag = cut.Any
	}
	return p
}

func (r *frozenReceive) Message() (cut.Envelope, uint64) {
	pattern := cut.Pattern{Comm: (*cutComm)(r.comm), Source: r.status.Source, Tag: r.status.Tag}
	return cut.Envelope{Pattern: pattern, Size: len(r.buf), Signature: r.status.Signature}, r.order
}

// A cutComm is a communicator as a [cut.Comm].
type cutComm Comm

func commOf(c cut.Comm) *Comm { return (*Comm)(c.(*cutComm)) }

func (c *cutComm) Member(member int) int { return c.member(member) }
func (c *cutComm) RankOf(rank int) int   { return c.rankOf(rank) }
func (c *cutComm) Label() string         { return (*Comm)(c).label() }
func (c *cutComm) Broken() error         { return c.broken }
