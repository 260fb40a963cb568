// Package core carries out MPI's calls. Each is a method of [Library] with the call's name, such as
// CommSplitType for MPI_Comm_split_type. The generator finds those, and writes the code that turns C's
// arguments into their parameters: see libmpi/README.md.
package core

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/callback"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Library is MPI's state in one process.
type Library struct {
	program callback.Caller
	// ctx is what every call waits under. It never ends, since MPI's calls have no time limits.
	ctx   context.Context
	phase atomic.Int32
	// fileReport tells once that there is no file I/O.
	fileReport sync.Once

	// These are set by MPI_Init.
	rt          *mpi.Runtime
	threadLevel int
	mainThread  int

	// Each kind of object has its state in its own file.

	comms       comms
	groups      groups
	infos       infos
	errhandlers errhandlers
	keyvals     attribute.Keyvals

	codes codes

	datatypes datatypes

	requests requests
	messages messages

	ops ops

	windows windows
}

// New returns a library that is yet to be initialized.
func New(program callback.Caller) *Library {
	l := &Library{program: program, ctx: context.Background()}

	l.comms.init()
	l.groups.init()
	l.infos.init()
	l.errhandlers.init()

	l.datatypes.init()

	l.requests.init()
	l.messages.init()

	l.ops.init()

	l.windows.init()

	return l
}
