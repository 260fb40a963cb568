//go:build !mpiabi

package abi

// Standard reports whether this is the standard ABI.
const Standard = false

type word = uint32

// Status is MPI_Status.
type Status struct {
	countLow, countHigh uint32
	Source, Tag, Error  int32
}
