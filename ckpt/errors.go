package ckpt

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/agreement"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/mpi"
)

// For errors.Is. A collective call's error has the same causes on every rank: these,
// mpi's, the store's, and those of an error that the program's own function returned.
var (
	// ErrMismatch is a checkpoint that is whole, but is not of this program or
	// cannot be fitted to this job. A changed type is also mpi.ErrType.
	ErrMismatch = errors.New("the checkpoint does not fit")
	// ErrStopped is the result of [Manager.Stop], for the program to return.
	ErrStopped = inside.ErrStopped
	// ErrHalted is that result after railyard ckpt halt. It is also ErrStopped.
	ErrHalted = inside.ErrHalted
)

// ExitStopped is the exit code of a job whose ranks return ErrStopped to mpi.Main.
// It tells a job script to queue the job again.
const ExitStopped = control.CodeStopped

// ExitHalted is the code for ErrHalted. Such a job is not to be queued again.
const ExitHalted = control.CodeHalted

func causef(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %w", kind, fmt.Errorf(format, args...))
}

func invalidf(format string, args ...any) error  { return causef(mpi.ErrInvalid, format, args...) }
func mismatchf(format string, args ...any) error { return causef(ErrMismatch, format, args...) }

// damagedf blames the checkpoint for an error in reading it, unless memory ran out.
func damagedf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if errors.Is(err, memory.ErrExhausted) {
		return err
	}
	return causef(store.ErrDamaged, "%w", err)
}

// failed gives err, which may be nil, the context of a call.
func failed(c *mpi.Comm, op string, err error) error { return agreement.Failed(c, op, err) }

// agree is collective. It returns nil if err is nil on every rank, and otherwise
// the error of the first rank that has one.
func agree(ctx context.Context, c *mpi.Comm, err error) error { return agreement.Agree(ctx, c, err) }
