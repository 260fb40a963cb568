package mpi

import (
	"fmt"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/pml"
)

// These lie far from -1, so that rank-1 on rank 0 is an error and not a wildcard.
const (
	// AnySource, as the source of a receive or a probe, matches every rank.
	AnySource = pml.AnySource
	// AnyTag, as the tag of a receive or a probe, matches every tag.
	AnyTag = pml.AnyTag
	// ProcNull is a peer with which every operation completes at once and
	// moves nothing.
	ProcNull = pml.ProcNull
	// Undefined stands where there is no rank, color, index or count.
	Undefined = pml.Undefined
)

// MaxTag is the greatest tag. The least is 0.
const MaxTag = pml.MaxTag

// A Comm is a communicator: an ordered group of ranks whose messages never mix
// with those of any other. It is safe for use by many goroutines. Operations
// on a nil or freed Comm fail with ErrInvalid.
type Comm struct {
	rt *Runtime
	// p carries its messages, and both its collectives. They differ only for an intercommunicator.
	p, both *pml.Comm
	freed   atomic.Bool
	lasting bool // it cannot be freed
	// collectives is made on first use, so that a communicator that only carries messages does not
	// pay for it.
	collectives atomic.Pointer[collective.Group]
	topology    inside.Topology
	// first and size place its own group in both.
	first, size int
}

func newComm(rt *Runtime, p *pml.Comm) *Comm {
	_ = private.Adopt(rt.engine, p) // p is new, or the caller has just adopted it
	c := &Comm{rt: rt, p: p, both: p, size: p.Size()}
	rt.replay.add(c)
	return c
}

// addComm makes a communicator of the given ranks of the world, with no message.
func (rt *Runtime) addComm(id pml.CommID, peers []int, t inside.Topology) (*Comm, error) {
	both, err := rt.engine.AddComm(id, peers)
	if err != nil {
		return nil, err
	}
	return rt.wrap(both, t)
}

func (rt *Runtime) wrap(both *pml.Comm, t inside.Topology) (*Comm, error) {
	c := newComm(rt, both)
	c.topology = t
	if t.Divide > 0 {
		if err := c.divide(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// exists reports whether c came from this package, freed or not.
func (c *Comm) exists() bool { return c != nil && c.p != nil }

// live is usable for the hot paths: it is inlined.
func (c *Comm) live() bool { return c.exists() && !c.freed.Load() }

// usable returns the error of op on a nil or freed communicator.
func (c *Comm) usable(op string) error {
	if c.live() {
		return nil
	}
	return c.errorf(op, Undefined, Undefined, c.whyUnusable())
}

func (c *Comm) whyUnusable() error {
	if !c.exists() {
		return invalidf("the communicator is nil")
	}
	return invalidf("communicator %q has been freed", c.Name())
}

// Rank returns the caller's rank, from 0 to Size-1, or Undefined if c is nil.
func (c *Comm) Rank() int {
	if !c.exists() {
		return Undefined
	}
	return c.p.Rank()
}

// Size returns the number of ranks, or 0 if c is nil. For an intercommunicator it is that of the
// caller's own group.
func (c *Comm) Size() int {
	if !c.exists() {
		return 0
	}
	return c.size
}

// WorldRank returns the rank in the world of one of c's ranks, or Undefined if
// c has no such rank.
func (c *Comm) WorldRank(rank int) int {
	if rank < 0 || rank >= c.Size() {
		return Undefined
	}
	return c.both.Peer(c.first + rank)
}

// Runtime returns the runtime that c belongs to, or nil if c is nil.
func (c *Comm) Runtime() *Runtime {
	if c == nil {
		return nil
	}
	return c.rt
}

// Name returns the name by which errors and dumps on this rank know c.
func (c *Comm) Name() string {
	if !c.exists() {
		return ""
	}
	return c.p.Name()
}

// SetName names c on this rank.
func (c *Comm) SetName(name string) {
	if c.exists() {
		c.p.SetName(name)
		c.both.SetName(name)
	}
}

// Free releases c on this rank. It waits for no other rank, and operations
// already started still finish. The world and [Runtime.Self] cannot be freed.
func (c *Comm) Free() error {
	switch {
	case c.exists() && c.lasting:
		return c.invalid("Free", "the world lasts until its runtime is closed, and so does Self")
	case !c.exists() || c.freed.Swap(true):
		return c.usable("Free")
	}
	c.rt.replay.remove(c)
	c.remove()
	return nil
}

// Abort ends the whole job, not only c's ranks, with an exit code from 1 to
// 255; any other code counts as 1. Under [Main] and [InitOrExit] it does not return. Under
// [Init] and [RunLocal], which never exit the process, it returns, and this
// rank's operations fail with ErrClosed. On a nil Comm it does nothing.
func (c *Comm) Abort(code int) {
	if !c.exists() {
		return
	}
	code = lifecycle.AbortCode(code)
	c.rt.onAbort(code, fmt.Errorf("aborted the job with code %d", code))
}
