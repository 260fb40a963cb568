//go:build mpiabi

package abi

// Standard reports whether this is the standard ABI.
const Standard = true

type word = uintptr

// Status is MPI_Status.
type Status struct {
	Source, Tag, Error  int32
	countLow, countHigh uint32
	_                   [3]int32
}
