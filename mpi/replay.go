package mpi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml"
)

// ErrNoReplay says that a dead rank cannot be replaced under [RecoverReplay], so that
// all ranks must start again from the checkpoint. The job has been aborted.
var ErrNoReplay = replay.ErrImpossible

// A replaying is a runtime's part in RecoverReplay. Nil stands for off.
type replaying struct {
	replay.Replayer[*pml.Comm]
	// finish is where the ranks wait for each other in Close.
	finish *Comm

	mu    sync.Mutex
	comms map[pml.CommID]*Comm // all that are live, since each has a place in its collectives
}

// giveUp ends a job that cannot go on by replay.
func (rt *Runtime) giveUp(why error) {
	if rt.finished.Load() {
		return
	}
	if !rt.ownsProcess && !rt.life.Departed() {
		rt.life.Logger().Error("the job must start again from its checkpoint", "error", why)
	}
	rt.onAbort(control.CodeNoReplay, why)
}

func (rt *Runtime) joinReplay() error {
	r := private.Replayer(rt.engine)
	if r == nil {
		return nil
	}
	world := rt.engine.World()
	// A communicator's children, and those of its child 0, are numbered from 1.
	p, err := rt.engine.AddComm(world.ID().Child(0).Child(0), allRanks(world.Size()))
	if err != nil {
		return err
	}
	p.SetName("close")
	rt.replay = &replaying{Replayer: r, finish: newComm(rt, p), comms: make(map[pml.CommID]*Comm)}
	return nil
}

// awaitOthers returns when no rank can need this one's log.
func (r *replaying) awaitOthers(ctx context.Context) error {
	if r == nil {
		return nil
	}
	// A rank that dies as it waits may have sent all that the others need to pass one
	// barrier. Only once all have come can it have done that for a second.
	for range 2 {
		if err := r.finish.Barrier(ctx); err != nil {
			return renamed(err, "Close")
		}
	}
	_, err := r.Enter(replay.Leaving)
	return err
}

// forbid notes that the program has done what no replacement could do again.
func (r *replaying) forbid(why string) {
	if r != nil {
		r.Forbid(why)
	}
}

func (r *replaying) add(c *Comm) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.comms[c.both.ID()] = c
	}
}

func (r *replaying) remove(c *Comm) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.comms, c.both.ID())
	}
}

// live returns the communicators in the order of their ids.
func (r *replaying) live() []*Comm {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.comms), func(a, b *Comm) int { return cmp.Compare(a.both.ID(), b.both.ID()) })
}
