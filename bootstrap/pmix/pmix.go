// Package pmix lets a program be started by a launcher that speaks only PMIx, such
// as Open MPI's mpirun or srun --mpi=pmix. Importing it is all that it takes:
//
//	import _ "github.com/railyard-mpi/railyard/bootstrap/pmix"
//
// The program still builds with CGO_ENABLED=0, but is no longer a static binary:
// it needs the system's dynamic loader and C library. It loads libpmix.so.2 only
// when such a launcher has started it, and runs under the others as before.
//
// The library is the first of these that loads: the one that the launcher itself
// has loaded; the one that the dynamic loader finds, by LD_LIBRARY_PATH or
// otherwise; the one beside the mpirun in PATH.
//
// On systems other than Linux the package does nothing.
package pmix
