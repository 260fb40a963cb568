// Package agreement gives a library on top of mpi the errors of a collective call: one that a
// rank meets becomes every rank's.
package agreement

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/encoding/cause"
	"github.com/railyard-mpi/railyard/mpi"
)

// Failed gives err, which may be nil, the context of a call.
func Failed(c *mpi.Comm, op string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := err.(*mpi.Error); ok && e.Peer == mpi.Undefined { //nolint:errorlint // only the outermost would say the same twice
		err = e.Err
	}
	return &mpi.Error{Op: op, Rank: c.Rank(), Peer: mpi.Undefined, Tag: mpi.Undefined, Err: err}
}

// Agree is collective. It returns nil if err is nil on every rank, and otherwise
// the error of the first rank that has one.
func Agree(ctx context.Context, c *mpi.Comm, err error) error {
	first := []int{c.Size()}
	if err != nil {
		first[0] = c.Rank()
	}
	if lost := mpi.Allreduce(ctx, c, first, first, mpi.Min); lost != nil || first[0] == c.Size() {
		return errors.Join(err, lost)
	}
	var packed cause.Packed
	if first[0] == c.Rank() {
		err = fmt.Errorf("on rank %d: %w", c.Rank(), err)
		packed = cause.Pack(err)
	}
	packed, lost := mpi.BcastValue(ctx, c, packed, first[0])
	if lost != nil || first[0] == c.Rank() {
		return errors.Join(err, lost)
	}
	return packed.Unpack()
}
