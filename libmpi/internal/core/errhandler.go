package core

import (
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// An Errhandler is what follows an error.
type Errhandler struct {
	handle   abi.Errhandler
	function abi.Func // of the program's, unless the handle is predefined
	state    abi.Addr
	byValue  bool // the function takes its arguments by value, and then the state
}

// A handling is the part of a communicator or a window that deals with its errors.
type handling struct {
	object  abi.Addr                   // the handle that the program's function gets
	handler atomic.Pointer[Errhandler] // nil stands for MPI_ERRORS_ARE_FATAL
}

// defaultHandler returns the handling of errors that concern no object, or nil if MPI is not running.
// MPI 4 gives them to MPI_COMM_SELF, and programs written before it expect MPI_COMM_WORLD.
func (l *Library) defaultHandler() *handling {
	switch {
	case l.phase.Load() != running:
		return nil
	case l.comms.self.errors.handler.Load() != nil:
		return &l.comms.self.errors
	}
	return &l.comms.world.errors
}
