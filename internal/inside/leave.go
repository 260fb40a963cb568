package inside

import "context"

// A Leaver is the part of mpi's door that package mpitest needs.
type Leaver[C any] interface {
	// Leave does what mpi.Main does when a rank's function has returned nil, and
	// returns the whole of Close's error. It returns nil if Close has been called.
	Leave(ctx context.Context, world C) error
}

// OpenLeaver returns that part of the door that mpi has registered.
func OpenLeaver[C any]() Leaver[C] { return door.(Leaver[C]) }
