// Package errs has the causes of failure that the parts of the pml share. Package pml
// exports them, and says what each means.
package errs

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/encoding/cause"
)

// The causes.
var (
	ErrInvalid     = cause.New("invalid argument")
	ErrType        = errors.New("element type mismatch")
	ErrUnreachable = errors.New("peer unreachable")
	ErrPeerFailed  = errors.New("peer failed")
	ErrPeerClosed  = errors.New("peer closed")
	ErrClosed      = errors.New("runtime closed")
	ErrGivenUp     = errors.New("the job has given this rank up")
	ErrCancelled   = errors.New("request cancelled")
	ErrDetached    = errors.New("region not attached")
)

// Invalid returns an ErrInvalid that says what is wrong.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Left returns the error of an operation with a rank that has closed.
func Left(rank int) error {
	return fmt.Errorf("%w: rank %d has left the job", ErrPeerClosed, rank)
}
