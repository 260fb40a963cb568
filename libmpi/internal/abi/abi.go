// Package abi has MPI's types and constants as C sees them, and is the way to the program's memory.
// It is MPICH's ABI, or with the build tag mpiabi the standard one of MPI 5.
//
// The constants keep C's spelling, without "MPI_". MPI_2INT is TWO_INT.
package abi

// The handles. A handle that the library makes has the same 32 bits in either ABI.
type (
	// Comm is MPI_Comm.
	Comm word
	// Datatype is MPI_Datatype.
	Datatype word
	// Errhandler is MPI_Errhandler.
	Errhandler word
	// Group is MPI_Group.
	Group word
	// Info is MPI_Info.
	Info word
	// Message is MPI_Message.
	Message word
	// Op is MPI_Op.
	Op word
	// Request is MPI_Request.
	Request word
	// Session is MPI_Session.
	Session word
	// Win is MPI_Win.
	Win word
)

// A Handle is of any of those types.
type Handle interface{ ~word }

// A Func is a function of the program's, or NULL.
type Func struct {
	Addr Addr
	// Large is set if it was given to a large-count call, so that it takes an MPI_Count.
	Large bool
}

// IsDup reports whether f is MPI_COMM_DUP_FN or one of its kin. In MPICH's ABI those are a real
// function, to be called like any other.
func (f Func) IsDup() bool { return f.Addr == 1 }

// Large says whether the large-count form of a call was made. A method may take it as its last parameter.
type Large bool

// Args are the arguments of a call, each extended to a word.
type Args [13]Addr

// A Frame is a call on its way from the front to the Go code and back. It is struct frame of
// front/front.h.
type Frame struct {
	Call uint32 // its number in the table
	Code int32  // its result
	// Handler, unless it is 0, is the program's error handler. The front calls it once Go has
	// returned, so that it may throw or jump.
	Handler Addr
	Object  Addr // the handle that it gets
	State   Addr // and its extra state, if ByValue is set
	ByValue bool // it is of an MPIX_..._errhandler_function_x type
	Succeed bool // the call returns MPI_SUCCESS, and Code is only for the handler
	Args    Args
}

// Count returns the number of bytes that s tells of.
func (s *Status) Count() int { return int(s.countLow) | int(s.countHigh>>1)<<32 }

// SetCount sets the number of bytes.
func (s *Status) SetCount(bytes int) {
	s.countLow, s.countHigh = uint32(bytes), uint32(bytes>>32)<<1|s.countHigh&1
}

// Cancelled reports whether the operation was cancelled.
func (s *Status) Cancelled() bool { return s.countHigh&1 != 0 }

// SetCancelled sets that.
func (s *Status) SetCancelled(cancelled bool) {
	s.countHigh &^= 1
	if cancelled {
		s.countHigh |= 1
	}
}
