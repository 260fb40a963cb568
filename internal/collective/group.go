// Package collective runs the collective operations of a communicator, and its fault-tolerant
// agreement. It moves bytes; package mpi gives them types and checks the arguments.
//
// A call (call.go) becomes a run, which follows a schedule (run.go and step.go). Package algorithm
// writes that, and plan.go keeps it for the next call of the same shape. A run has no goroutine: its
// caller steps it for as long as it waits, and otherwise the engine's progress does. All the state
// here, but for the agreement's, is guarded by the engine's lock.
//
// Invariant: the runs of a communicator use each link between two ranks in the order in which they
// were started. Beyond that they overlap. So a rank always knows which message comes next from a
// peer, and a replacement sends its messages in the order in which its first incarnation did.
//
// Each message carries a header that describes the whole call (header.go), and is received whatever
// its header. So ranks that disagree about a call notice as soon as a message passes between them
// (check.go). Where disagreement means that none ever passes, a watchdog notices instead (watchdog.go).
//
// After a few calls the ranks of each node set up a board, on which they post to each other in shared
// memory (survey.go and posts.go).
package collective

import (
	"context"
	"errors"
	"fmt"
	"math"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/plumbing/drive"
	"github.com/railyard-mpi/railyard/pml"
)

// maxActive is how many runs of one communicator move at once. It bounds their scratch memory.
const maxActive = 8

// A Group is one rank's side of a communicator's collectives.
type Group struct {
	engine *pml.Engine
	comm   *pml.Comm
	port   drive.Port[pml.Request, pml.Status]
	cfg    *Config

	// active and then queued have the open runs, in the order in which they were started.
	active, queued []*run
	spare          []*run
	blocking       bool // one of them is a blocking call's
	stepping       bool // they are being stepped, and a send has made a round of progress
	left           bool // the engine is closing
	removing       bool // the communicator is to be removed after the last

	history history
	planner
	node
	watchdog

	children   atomic.Uint64     // communicators made by collectives
	series     map[uint64]uint64 // those made without
	agreements agreements
}

// A Topology is what a communicator's collectives need to know beyond its members.
type Topology struct {
	// Graph is nil unless it has neighbours.
	Graph *algorithm.Graph
	// Divide is the first member of the second group of an intercommunicator, and otherwise 0.
	Divide int
}

// NewGroup returns the collectives of c. Only one Group of a communicator may be used.
func NewGroup(e *pml.Engine, c *pml.Comm, cfg *Config, t Topology) *Group {
	g := &Group{engine: e, comm: c, cfg: cfg}
	g.port = private.Port(c, (*driver)(g))
	g.placement = algorithm.Placement{Rank: c.Rank(), Size: c.Size(), Graph: t.Graph, Divide: t.Divide}
	g.tuning = cfg.tuning
	first := firstState(cfg.FirstSequence)
	g.history.issued = first.Collectives
	g.agreements.started.Store(first.Agreements)
	return g
}

// Do makes a call, and returns when this rank's part in it is over.
func (g *Group) Do(ctx context.Context, c *Call) error {
	ended := ctx.Err()
	g.port.Lock()
	var (
		r    *run
		done bool
		err  error
	)
	if ended == nil {
		r, done = g.again(c)
	}
	if r == nil && !done {
		r, err = g.enter(c)
	}
	if r == nil {
		g.port.Unlock()
		return err
	}
	g.blocking = true
	if ended != nil {
		r.refuse(ended)
	}
	// Most calls are alone and soon over, and need no request.
	if len(g.active) == 1 {
		r.place, g.stepping = callHere, true
		for n := 0; ; n++ {
			r.advance(nil)
			if r.over || g.placement.Crowded || !g.port.Poll(n) {
				break
			}
		}
		r.place, g.stepping = callThere, false
	}
	if r.over {
		err = r.err
		g.remove(0)
	} else {
		r.request = g.port.Begin(r, true)
		g.port.SetBusy(true)
		err = g.port.Wait(ctx, r.request)
	}
	g.blocking = false
	g.port.Unlock()
	return err
}

// Start starts a call.
func (g *Group) Start(c *Call) pml.Request {
	g.port.Lock()
	defer g.port.Unlock()
	r, err := g.enter(c)
	if err != nil {
		return private.Failed(err)
	}
	request := g.port.Begin(r, false)
	r.request = request
	// A wait may follow at once, and then needs no goroutine for a function of the program's.
	r.place = callLater
	g.advance()
	r.place = callThere
	g.port.SetBusy(len(g.active) > 0)
	return request
}

var errOverlap = fmt.Errorf("%w: another goroutine is in a collective on this communicator; give each its own with Dup", pml.ErrInvalid)

// enter opens a run for a call, unless a blocking one is open: then the caller is a second
// goroutine, and the two have no order.
func (g *Group) enter(c *Call) (*run, error) {
	if g.blocking {
		if c.Staging != nil {
			c.Staging.Finish(false)
		}
		return nil, g.describe(c.Name, errOverlap)
	}
	var r *run
	if n := len(g.spare); n > 0 {
		r, g.spare = g.spare[n-1], g.spare[:n-1]
	} else {
		r = newRun(g)
	}
	r.begin(c)
	if len(g.active) < maxActive {
		g.active = append(g.active, r)
	} else {
		g.queued = append(g.queued, r)
	}
	if !g.watched {
		g.watched = true
		g.port.Watch()
	}
	return r, nil
}

// advance steps each active run, and reports whether any has moved.
func (g *Group) advance() (worked bool) {
	if g.stepping {
		return false
	}
	g.stepping = true
	for i := 0; i < len(g.active); {
		r := g.active[i]
		worked = r.advance(g.active[:i]) || worked
		if r.over {
			g.port.End(r.request, r.err)
			g.remove(i)
		} else {
			i++
		}
	}
	g.stepping = false
	return worked
}

// remove takes away an active run that is over.
func (g *Group) remove(i int) {
	if len(g.spare) < maxActive && !g.left {
		g.spare = append(g.spare, g.active[i])
	}
	last := len(g.active) - 1
	if i < last {
		copy(g.active[i:], g.active[i+1:])
	}
	g.active[last], g.active = nil, g.active[:last]
	g.finished++
	if len(g.queued) > 0 {
		g.active = append(g.active, g.queued[0])
		g.queued[0], g.queued = nil, g.queued[1:]
	}
	if g.removing && len(g.active) == 0 {
		g.removeComm()
	}
}

// trim lets go of what is kept for calls to come.
func (g *Group) trim() {
	g.spare, g.builder = nil, schedule.Builder{}
	g.forgetPlans()
}

// Open returns the name of a collective that has started and not finished, or "" if there is none.
func (g *Group) Open() string {
	g.port.Lock()
	defer g.port.Unlock()
	switch {
	case len(g.active) > 0:
		return g.active[0].call.Kind.String()
	case g.agreements.running.Load() > 0:
		return "Agree"
	}
	return ""
}

// Remove removes the communicator once its open collectives have finished, and
// returns without waiting for that.
func (g *Group) Remove() {
	g.port.Lock()
	defer g.port.Unlock()
	g.removing = true
	if len(g.active) == 0 {
		g.removeComm()
	}
}

// removeComm leaves the removal to the watchdog while an agreement runs.
func (g *Group) removeComm() {
	if g.agreements.running.Load() > 0 {
		g.watched = true
		g.port.Watch()
		return
	}
	g.removing = false
	g.leaveBoard()
	g.port.Remove()
}

// NextChild returns the id of the next communicator made from this one. Call
// it once after each collective that makes some.
func (g *Group) NextChild() pml.CommID {
	return g.comm.ID().Child(g.children.Inc())
}

// NextOfSeries returns the id of the next communicator in a series that only some members make.
// Those count alike, so it takes no message.
func (g *Group) NextOfSeries(series uint64) pml.CommID {
	g.port.Lock()
	defer g.port.Unlock()
	if g.series == nil {
		g.series = make(map[uint64]uint64)
	}
	g.series[series]++
	// Child 0 is nobody's, and Shrink numbers its children from 1.
	return g.comm.ID().Child(0).Child(math.MaxUint64).Child(series).Child(g.series[series])
}

// describe reports err as a failure of op. Of a message's error it keeps the
// peer and the cause; its operation and tag would mean nothing to the user.
func (g *Group) describe(op string, err error) error {
	peer := pml.Undefined
	if e, ok := errors.AsType[*pml.Error](err); ok {
		peer, err = e.Peer, e.Err
	}
	return &pml.Error{Op: op, Rank: g.comm.Rank(), Peer: peer, Tag: pml.Undefined, Err: err}
}

// A driver is a group as a [drive.Driver].
type driver Group

func (d *driver) Advance() (worked bool) {
	g := (*Group)(d)
	if frozen, _ := g.port.State(); frozen {
		worked = g.spill()
	}
	worked = g.advance() || worked
	if len(g.active) == 0 {
		g.port.SetBusy(false)
	}
	if worked && g.board != nil {
		g.board.Wake()
	}
	return worked
}
