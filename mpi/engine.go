package mpi

import (
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/pml"
)

// This file leads from this package down to package pml, and back up.

// Engine returns the engine that carries this rank's messages, for a library that works
// below this package, such as a checkpointer. End the engine through [Runtime.Close] or
// [Comm.Abort], which also tell the launcher.
func (rt *Runtime) Engine() *pml.Engine { return rt.engine }

// PML returns the communicator that carries c's messages, or nil if c is nil or freed. A
// message that is sent on either can be received on the other. Its Collective and its Recovery,
// and the ids of its children, are this package's to use. A library that needs those for
// itself makes a communicator from a child id of a [Comm.Dup] that serves nothing else.
func (c *Comm) PML() *pml.Comm {
	if !c.live() {
		return nil
	}
	return c.p
}

// FromEngine returns a runtime over an engine that the program has made, so that collectives,
// windows and checkpoints work on it. It sends nothing and waits for no other rank. An engine
// can have only one runtime.
//
// The runtime's world is the engine's, as [Comm.PML] describes. A program that runs collectives
// of its own there leaves the runtime's world alone, and uses [Runtime.FromPML].
//
// [Runtime.Close] and [Comm.Abort] end the engine, and if it is from startup.Join they tell
// the launcher too. A runtime holds nothing else, so the program may end the engine instead.
// Checkpoints follow the settings of startup.Join, or else the process's environment.
func FromEngine(e *pml.Engine) (*Runtime, error) {
	const op = "FromEngine"
	if e == nil {
		return nil, &Error{Op: op, Rank: Undefined, Peer: Undefined, Tag: Undefined, Err: invalidf("the engine is nil")}
	}
	life, err := lifecycle.RankOf(e)
	if err == nil {
		err = private.Adopt(e, e.World())
	}
	if err != nil {
		return nil, &Error{Op: op, Rank: e.World().Rank(), Peer: Undefined, Tag: Undefined, Err: err}
	}
	cfg := private.Config(e)
	rt := newRuntime(&options{internal: inside.Options{Scheduler: cfg.Internal.Scheduler, FirstSequence: cfg.Rails.FirstSequence}})
	rt.life, rt.engine = life, e
	rt.world = newComm(rt, e.World())
	rt.world.lasting = true
	return rt, rt.configureCollectives()
}

// FromPML returns a communicator over one that the program has added to the runtime's engine,
// as [Comm.PML] describes. It sends nothing and waits for no other rank, and can be called only
// once for p. [Comm.Free] removes p.
func (rt *Runtime) FromPML(p *pml.Comm) (*Comm, error) {
	if err := private.Adopt(rt.engine, p); err != nil {
		return nil, rt.world.errorf("FromPML", Undefined, Undefined, err)
	}
	return newComm(rt, p), nil
}
