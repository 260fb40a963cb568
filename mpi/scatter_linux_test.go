package mpi_test

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func TestTheRootOfAScatterInPlaceWritesNothing(t *testing.T) {
	readOnly, err := syscall.Mmap(-1, 0, 8, syscall.PROT_READ, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		recv := readOnly[4:]
		if c.Rank() == 0 {
			recv = []byte{1, 1, 1, 1}
		}
		return errors.Join(
			mpi.Scatter(ctx, c, readOnly, recv, 1),
			mpi.Scatterv(ctx, c, [][]byte{readOnly[:4], readOnly[4:]}, recv, 1),
			sameElements(recv, []byte{0, 0, 0, 0}))
	})
	if err := syscall.Munmap(readOnly); err != nil {
		t.Error(err)
	}
}
