// Package inside names what ckpt, mpitest and the test rigs need of package mpi, and
// programs do not. Three of mpi's exported names lead here: WithInternal,
// Runtime.Internal and Comm.Internal.
//
// mpi imports this package, so type parameters stand for mpi's own types: C for
// *mpi.Comm and P for *mpi.Persistent.
package inside

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml"
)

// ErrStopped is what a program returns when it has saved and stopped on request.
var ErrStopped = errors.New("the job has stopped at a checkpoint")

// ErrHalted is the ErrStopped of a job that its user has halted.
var ErrHalted = fmt.Errorf("%w, since it was halted", ErrStopped)

// Options is what a test rig can choose for a rank. Its zero value suits a program.
type Options struct {
	// Scheduler runs the rank's goroutines and keeps its time. Nil means the host's.
	Scheduler sched.Scheduler
	// FirstSequence is bml.Config.FirstSequence. The numbers of collectives start there
	// too, and agreements then start just below the wrap of their tags.
	FirstSequence uint32
}

// A Runtime is the inside of an mpi.Runtime.
type Runtime[C, P any] interface {
	Logger() *slog.Logger
	Settings() *settings.Settings
	Scheduler() sched.Scheduler
	// Started returns when the rank began to join its job.
	Started() time.Time
	// Identity returns the program's arguments under mpi.Main, and otherwise "".
	Identity() string

	// Attach makes a checkpoint manager known, until detach is called.
	Attach(*Manager) (detach func())
	// Stopping says that the job has stopped at a checkpoint, so no SIGTERM is to end the rank.
	Stopping()
	// Futile tells the launcher whether starting the job again would be of no use.
	Futile(bool)
	// GiveUp ends a job that cannot go on by replay. Under mpi.Main it does not return.
	GiveUp(why error)
	// Leave does what mpi.Main does when a rank's function has returned nil, and
	// returns each of the errors that Main would report or warn of. It returns none if
	// Close has been called.
	Leave(ctx context.Context) []error

	// Comms lists the live communicators under replay, and otherwise none.
	Comms() []C
	// NewComm makes a communicator of the given ranks of the world, with no message.
	NewComm(id pml.CommID, peers []int, t Topology) (C, error)
	// Persistent describes a request. It reports false for one that is nil, freed or refused.
	Persistent(P) (Persistent, bool)
	// NewPersistent makes a request on c from its description.
	NewPersistent(c C, p Persistent) P
	// Lent reports whether any of buf belongs to a persistent request.
	Lent(buf []byte) bool
	// Partitioned reports whether a partitioned request has been started and not waited for.
	Partitioned() bool
	// Window opens a variable of type *mpi.Window[T], or reports false if it
	// has another type.
	Window(variable reflect.Value) (WindowVariable[C], bool)
}

// A Manager is what a runtime needs of an open checkpoint manager.
type Manager struct {
	// Under mpi.Main, SIGUSR1 calls Save and SIGTERM calls Stop.
	Save, Stop func()
	// LeftOpen is called before the runtime closes. With flush it may be collective.
	LeftOpen func(ctx context.Context, flush bool) error
}

// A Comm is the inside of an mpi.Comm. It is zero for one that is nil or freed.
type Comm struct {
	// P carries its messages, and Both its collectives. They differ only for an intercommunicator,
	// whose Both has the ranks of its two groups.
	P, Both *pml.Comm
	Group   *collective.Group
	Topology
}

// A Topology is what a communicator has beyond its ranks. It never changes. The names of its
// fields are stored.
type Topology struct {
	Grid  *Grid  // nil if it has none
	Graph *Graph // likewise
	// Divide is the first rank of the second group of an intercommunicator, and otherwise 0.
	Divide int
}

// A Graph lists one rank's neighbours.
type Graph struct{ Sources, Dests []int }

// Live reports whether the communicator can be used.
func (c Comm) Live() bool { return c.P != nil }

// A Grid is a communicator's Cartesian shape.
type Grid struct {
	Dims     []int
	Periodic []bool
}

// An Operation is what a persistent request starts. The values are stored.
type Operation uint8

// The operations.
const (
	Send Operation = iota + 1
	Ssend
	Bsend
	Recv
	// Other is a collective, or a partitioned send or receive. It cannot be stored.
	Other
)

// A Persistent describes a persistent request.
type Persistent struct {
	Operation Operation
	Comm      *pml.Comm
	Buf       strided.View
	Layout    pml.Layout
	Peer, Tag int
	// Buffers has the memory of an Other.
	Buffers [][]byte
}

// A WindowVariable is a program's variable that may hold a window.
type WindowVariable[C any] interface {
	// Layout is that of the window's elements.
	Layout() pml.Layout
	// Element is their type.
	Element() reflect.Type
	// Get reports false if the window is nil or freed.
	Get() (Window[C], bool)
	// Rebuild sets the variable to a window on c with no regions yet, whose
	// ranks' first regions have the given lengths. It waits for no other rank.
	Rebuild(c C, lengths []int) error
	// Rename has the window take the regions that were made under another name.
	Rename(name pml.CommID)
}

// A Window is the inside of an mpi.Window.
type Window[C any] struct {
	Comm    C
	P       *pml.Window
	Name    pml.CommID
	Lengths []int
	Shared  bool // its ranks address its memory directly
}
