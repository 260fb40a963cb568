// Package collective holds the algorithms of the collective operations and of
// the fault-tolerant agreement. They move bytes over a pml communicator;
// package mpi gives them types and checks their arguments.
//
// The collectives of one communicator run one at a time, in the order in which
// they were started (turn.go). Each message carries a header that describes
// the whole call (header.go), and is received whatever its header, so ranks
// that disagree about a call notice as soon as a message passes between them
// (call.go). Where disagreement means that none ever passes, a watchdog
// notices instead (watchdog.go).
package collective

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml"
)

// A Group is one rank's side of a communicator's collectives.
type Group struct {
	engine *pml.Engine
	comm   *pml.Comm
	sched  sched.Scheduler

	turns turns
	call  call // belongs to whoever has the turn

	// mismatch is the disagreement for which the watchdog revoked comm.
	mismatch atomic.Error

	children   atomic.Uint64 // communicators made by collectives
	agreements agreements
}

// NewGroup returns the collectives of c. There must be one Group for each
// communicator. s is the engine's scheduler.
func NewGroup(e *pml.Engine, c *pml.Comm, s sched.Scheduler) *Group {
	return &Group{
		engine: e,
		comm:   c,
		sched:  s,
		call:   call{engine: e, parent: c, comm: c.Collective(), rank: c.Rank(), size: c.Size(), simulated: !s.Spins()},
	}
}

// State is what the members of a group must have in common to go on working
// together. A rank that replaces another takes it over.
type State struct {
	Collectives, Children, Agreements uint64
	Digest                            uint32 // of the collectives so far
	Shape                             Shape
}

// FirstState returns the state in which a job starts every group, given its
// bml.Config.FirstSequence. The numbers are ordinary ones, so a checkpoint may hold them
// and any job may restore them.
func FirstState(firstSequence uint32) State {
	if firstSequence == 0 {
		return State{}
	}
	// A program makes few agreements, so one of the first four has to reach the wrap.
	return State{Collectives: uint64(firstSequence), Agreements: ballotTags - 1 - uint64(firstSequence%4)}
}

// State returns the group's state. No collective may be open.
func (g *Group) State() State {
	collectives, digest := g.turns.position()
	return State{
		Collectives: collectives,
		Digest:      digest,
		Children:    g.children.Load(),
		Agreements:  g.agreements.started.Load(),
		Shape:       g.call.shape,
	}
}

// Restore sets the group's state. No collective may be open.
func (g *Group) Restore(s State) {
	g.turns.reset(s.Collectives, s.Digest)
	g.children.Store(s.Children)
	g.agreements.started.Store(s.Agreements)
	g.call.shape = s.Shape
}

// Open returns the name of a collective that has started and not finished, or
// "" if there is none.
func (g *Group) Open() string {
	if h, ok := g.turns.oldest(); ok {
		return h.kind().String()
	}
	if g.agreements.running.Load() > 0 {
		return "Agree"
	}
	return ""
}

// Remove removes the communicator once its open collectives have finished, and
// returns without waiting for that.
func (g *Group) Remove() {
	if g.Open() == "" {
		g.comm.Remove()
		return
	}
	g.engine.Go(func(ctx context.Context) (pml.Status, error) {
		for timer := g.sched.NewBell(); g.Open() != "" && ctx.Err() == nil; {
			timer.Wait(ctx, watchdogTick)
		}
		g.comm.Remove()
		return pml.Status{}, nil
	}).Detach()
}

// NextChild returns the id of the next communicator made from this one. Call
// it once after each collective that makes some.
func (g *Group) NextChild() pml.CommID {
	return g.comm.ID().Child(g.children.Inc())
}

// enter starts a blocking collective. If it returns nil the caller has the
// turn, and must leave.
func (g *Group) enter(ctx context.Context, h header, signature uint32) error {
	t, err := g.take(h, true)
	if err != nil {
		return err
	}
	if !t.now {
		if err := g.queue(ctx, t); err != nil {
			return err
		}
	}
	return g.begin(ctx, t, signature)
}

// enterReduction is enter for a collective that reduces.
func (g *Group) enterReduction(ctx context.Context, h header, e Element) error {
	if err := g.enter(ctx, h, e.Signature); err != nil {
		return err
	}
	g.call.reduceWith(e.Op, g.call.rank)
	return nil
}

// start starts a nonblocking collective, whose errors name op.
func (g *Group) start(op string, h header, signature uint32, run func(context.Context) error) pml.Request {
	t, err := g.take(h, false)
	if err != nil {
		return private.Failed(g.describe(op, err))
	}
	return private.Go(g.comm, func(ctx context.Context) (pml.Status, error) {
		g.turns.await(ctx, g.sched, t, g.comm.Revoke)
		err := g.begin(ctx, t, signature)
		if err == nil {
			err = g.leave(run(ctx))
		}
		if err != nil {
			err = g.describe(op, err)
		}
		return pml.Status{Source: pml.ProcNull, Tag: pml.AnyTag}, err
	})
}

func (g *Group) take(h header, blocking bool) (ticket, error) {
	t, ok := g.turns.take(h, blocking)
	if !ok {
		return t, g.describe(h.kind().String(), errOverlap)
	}
	if t.unwatched {
		g.engine.Go(g.watch).Detach()
	}
	return t, nil
}

var errOverlap = fmt.Errorf("%w: another goroutine is in a collective on this communicator; give each its own with Dup", pml.ErrInvalid)

// queue waits behind nonblocking collectives. The waiting is done in a task of the
// engine, so that it ends when the engine closes.
func (g *Group) queue(ctx context.Context, t ticket) error {
	arrived := false
	_, err := g.engine.Go(func(ctx context.Context) (pml.Status, error) {
		g.turns.await(ctx, g.sched, t, g.comm.Revoke)
		arrived = true
		return pml.Status{}, nil
	}).Wait(ctx)
	if !arrived {
		// The engine is closed, and so it is for every later ticket.
		g.turns.unblock()
		return g.describe(t.header.kind().String(), err)
	}
	return nil
}

// begin readies the call once its turn has come. If it fails it gives up the
// turn.
func (g *Group) begin(ctx context.Context, t ticket, signature uint32) error {
	g.call.header, g.call.layout = t.header, pml.Layout{Signature: signature}
	g.call.tag, g.call.op = int(t.header), reduction.Custom
	if t.now && g.call.size > 1 && !g.call.spoiled {
		return nil // the first message finds out the rest
	}
	// This fails for whatever reason a real message would.
	if err := g.call.comm.Send(ctx, nil, pml.Layout{}, pml.ProcNull, 0, pml.Standard); err != nil {
		return g.leave(&pml.Error{Peer: pml.Undefined, Err: errors.Unwrap(err)})
	}
	return nil
}

// leave ends the current collective with the given outcome.
func (g *Group) leave(err error) error {
	if err != nil {
		err = g.abandon(err)
	}
	g.call.scratch.trim(g.engine)
	g.turns.pass()
	return err
}

// abandon gives up the current collective and returns its error.
func (g *Group) abandon(err error) error {
	g.call.spoiled = true
	g.call.release(err)
	g.call.scratch.release(g.engine)
	if cause := g.mismatch.Load(); cause != nil && errors.Is(err, pml.ErrRevoked) {
		err = fmt.Errorf("%w: %w", pml.ErrRevoked, cause)
	}
	return g.describe(g.call.header.kind().String(), err)
}

// describe reports err as a failure of op. Of a message's error it keeps the
// peer and the cause; its operation and tag would mean nothing to the user.
func (g *Group) describe(op string, err error) error {
	peer := pml.Undefined
	if e, ok := errors.AsType[*pml.Error](err); ok {
		peer, err = e.Peer, e.Err
	}
	return &pml.Error{Op: op, Rank: g.call.rank, Peer: peer, Tag: pml.Undefined, Err: err}
}
