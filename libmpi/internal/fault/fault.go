// Package fault gives errors their MPI classes.
package fault

import (
	"errors"
	"syscall"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/mpi"
)

// New returns an error of a class. Its text need not name the call.
func New(class int, format string, args ...any) error { return abi.Errorf(class, format, args...) }

// causes has the classes of package mpi's errors. The first that fits counts.
var causes = []struct {
	err   error
	class int
}{
	{mpi.ErrRevoked, abi.MPIX_ERR_REVOKED},
	{mpi.ErrPeerFailed, abi.MPIX_ERR_PROC_FAILED},
	{syscall.ENOMEM, abi.ERR_NO_MEM},
	{mpi.ErrTruncated, abi.ERR_TRUNCATE},
	{mpi.ErrType, abi.ERR_TYPE},
	{mpi.ErrBufferFull, abi.ERR_BUFFER},
	{mpi.ErrDetached, abi.ERR_RMA_RANGE},
	{mpi.ErrInvalid, abi.ERR_ARG},
	{errors.ErrUnsupported, abi.ERR_UNSUPPORTED_OPERATION},
}

// Class returns the class of an error, which is MPI_SUCCESS for nil.
func Class(err error) int {
	if err == nil {
		return abi.SUCCESS
	}
	if e, ok := errors.AsType[*abi.Error](err); ok {
		return e.Class
	}
	for _, cause := range causes {
		if errors.Is(err, cause.err) {
			return cause.class
		}
	}
	return abi.ERR_OTHER
}
