// Package inside is what package ckpt needs of package mpi and programs do not.
// mpi registers its side when it is initialized. The type parameters stand for
// mpi's own types, which this package cannot name.
package inside

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// ErrStopped is what a program returns when it has saved and stopped on request.
var ErrStopped = errors.New("the job has stopped at a checkpoint")

// ErrHalted is the ErrStopped of a job that its user has halted.
var ErrHalted = fmt.Errorf("%w, since it was halted", ErrStopped)

// A Door opens mpi's communicators, C, and its persistent requests, P.
type Door[C, P any] interface {
	Runtime(of C) Runtime
	// Comm reports false for one that is nil or freed.
	Comm(C) (Comm, bool)
	// Comms lists the runtime's live communicators under replay, and otherwise none.
	Comms(of C) []C
	// NewComm wraps a communicator of the same runtime as like.
	NewComm(like C, p *pml.Comm, grid *Grid) C
	// Persistent reports false for one that is nil, freed or refused.
	Persistent(P) (Persistent, bool)
	NewPersistent(c C, p Persistent) P
	// Window opens a variable of type *mpi.Window[T], or reports false if it
	// has another type.
	Window(variable reflect.Value) (WindowVariable[C], bool)
}

var door any

// Register is called once, by mpi.
func Register[C, P any](d Door[C, P]) { door = d }

// Open returns the door that mpi has registered.
func Open[C, P any]() Door[C, P] { return door.(Door[C, P]) }

// A Runtime is the inside of an mpi.Runtime.
type Runtime struct {
	Engine   *pml.Engine
	Logger   *slog.Logger
	Settings *settings.Settings
	// Lent reports whether any of buf is a persistent request's.
	Lent func(buf []byte) bool
	// GiveUp ends a job that cannot go on by replay. Under mpi.Main it does not return.
	GiveUp func(why error)
	// Started is when the rank began to join its job.
	Started time.Time
	// Identity is the program's arguments under mpi.Main, and otherwise "".
	Identity string
	// Attach makes a checkpoint manager known, until detach is called.
	Attach func(*Manager) (detach func())
	// Stopping says that the job has stopped at a checkpoint, so no SIGTERM is to end the rank.
	Stopping func()
	// Futile tells the launcher whether starting the job again would be of no use.
	Futile func(bool)
}

// A Manager is what a runtime needs of an open checkpoint manager.
type Manager struct {
	// Under mpi.Main, SIGUSR1 calls Save and SIGTERM calls Stop.
	Save, Stop func()
	// LeftOpen is called before the runtime closes. With flush it may be collective.
	LeftOpen func(ctx context.Context, flush bool) error
}

// A Comm is the inside of an mpi.Comm.
type Comm struct {
	P     *pml.Comm
	Group *collective.Group
	Grid  *Grid // nil if it has none
}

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
)

// A Persistent describes a persistent request.
type Persistent struct {
	Operation Operation
	Comm      *pml.Comm
	Buf       []byte
	Layout    pml.Layout
	Peer, Tag int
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
}
