package mpi

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml"
)

// A Runtime is one rank's membership of a job. [Init] and [FromEngine] make one,
// and [Comm.Runtime] gives that of [Main] or [RunLocal].
type Runtime struct {
	life   *lifecycle.Rank
	engine *pml.Engine // that of life, once it has started
	sched  sched.Scheduler
	world  *Comm
	self   func() (*Comm, error)
	// collectives is made from forCollectives once the settings are known.
	collectives    *collective.Config
	forCollectives collective.Settings
	algorithms     []Algorithm
	// onAbort is what Comm.Abort does, which depends on how the rank began.
	onAbort func(code int, cause error)

	closing  atomic.Bool // Close has been called
	finished atomic.Bool // and has got so far that no other rank needs this one
	buffered sendBuffer
	loops    loops

	// These are for checkpoints.
	started     time.Time
	ownsProcess bool // it runs under Main
	managers    managers
	persistents persistents
	partitioned atomic.Int64 // the requests that are active
	replay      *replaying
}

// newRuntime returns a runtime that is yet to be given its life.
func newRuntime(o *options) *Runtime {
	rt := &Runtime{sched: o.scheduler(), started: time.Now()}
	rt.forCollectives = collective.Settings{Simulated: !rt.sched.Spins(), FirstSequence: o.internal.FirstSequence}
	rt.algorithms = o.algorithms
	rt.self = sync.OnceValues(rt.makeSelf)
	rt.onAbort = func(code int, cause error) { rt.life.Abort(code, cause) }
	rt.buffered.limit.Store(defaultSendBuffer)
	return rt
}

// World returns the communicator of all the job's ranks.
func (rt *Runtime) World() *Comm { return rt.world }

// Self returns the communicator of this rank alone. It waits for no other rank, and lasts until the
// runtime is closed. After that it may be nil.
func (rt *Runtime) Self() *Comm {
	self, _ := rt.self() // it fails only if the engine has closed
	return self
}

func (rt *Runtime) makeSelf() (*Comm, error) {
	// Shrink and the series of communicators number these children from the two ends.
	self, err := rt.addComm(rt.world.p.ID().Child(0).Child(math.MaxUint64-1), []int{rt.world.Rank()}, inside.Topology{})
	if err == nil {
		self.SetName("self")
		self.lasting = true
	}
	return self, err
}

// Close leaves the job. It is not collective, but lingers, while ctx lasts,
// until what this rank sent has arrived. Whatever it returns, everything is
// released and operations fail with ErrClosed. A second Close does nothing, and
// returns nil.
//
// Requests never waited on, messages never received and buffered sends that
// failed give ErrUnfinished, and a collective that did not match ErrMismatch too.
// Under [RecoverReplay] it first waits for every rank to call it, since a
// replacement would need this rank's log.
func (rt *Runtime) Close(ctx context.Context) error {
	again := rt.closing.Swap(true)
	if again {
		return nil
	}
	_ = rt.leaveManagers(ctx, false) // it only warns
	if rt.life.Aborted() {
		return rt.world.errorf("Close", Undefined, Undefined, ErrClosed)
	}
	early := rt.replay.awaitOthers(ctx)
	if errors.Is(early, ErrNoReplay) {
		rt.giveUp(early)
		return early
	}
	rt.finished.Store(true)
	err := rt.life.Close(ctx)
	if early != nil {
		err = errors.Join(early, err)
	}
	return err
}

// closeAfterRun is Close for Main and RunLocal, which only warn of unfinished
// business: a message that is never received is legal in MPI. Half a collective is not.
func (rt *Runtime) closeAfterRun(ctx context.Context) error {
	return errors.Join(slices.DeleteFunc(splitErrors(rt.Close(ctx)), func(err error) bool {
		unfinished := errors.Is(err, ErrUnfinished) && !errors.Is(err, ErrMismatch)
		if unfinished {
			rt.life.Logger().Warn("the rank left unfinished business", "error", err)
		}
		return unfinished
	})...)
}

// splitErrors undoes errors.Join.
func splitErrors(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var parts []error
	for _, part := range joined.Unwrap() {
		parts = append(parts, splitErrors(part)...)
	}
	return parts
}

// What a runtime tells about itself.
type (
	// An Event is a change in the health of a path, a rail or a peer.
	Event = bml.Event
	// A TransportState says whether a transport works here, and lists its rails.
	TransportState = bml.TransportState
	// A PathState says what part one rail plays in reaching one peer.
	PathState = bml.PathState
	// A Snapshot lists a rank's pending operations and unexpected messages.
	Snapshot = pml.Snapshot
)

// Subscribe returns a channel of the events from now on, and a function that
// ends the subscription. The end of the runtime ends it too, and closes the
// channel. A slow reader misses events, and delays nothing.
func (rt *Runtime) Subscribe() (events <-chan Event, stop func()) { return rt.engine.Subscribe() }

// Dump tells what this rank is waiting for, and what is waiting for it.
func (rt *Runtime) Dump() Snapshot { return rt.engine.Dump() }

// Transports describes the transports that were chosen for this rank.
func (rt *Runtime) Transports() []TransportState { return rt.engine.Transports() }

// Paths describes the ways to a rank of the world, and opens none. It returns
// nil if there is no such rank.
func (rt *Runtime) Paths(rank int) []PathState {
	if rt.world.WorldRank(rank) == Undefined {
		return nil
	}
	return rt.engine.Paths(rank)
}

// Node returns the name of the node of a rank of the world, or "" if there is
// no such rank.
func (rt *Runtime) Node(rank int) string {
	if rt.world.WorldRank(rank) == Undefined {
		return ""
	}
	return rt.engine.Node(rank)
}
