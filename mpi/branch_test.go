package mpi_test

import (
	"context"
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func TestCollectivesOnBranchesStartInAnyOrder(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		ring, err := world.Cart(ctx, []int{3}, []bool{true})
		if err != nil {
			return err
		}
		first, firstErr := ring.Branch()
		second, secondErr := ring.Branch()
		rank := world.Rank()
		sum, neighbors := []int{rank}, make([]int, 2)
		ps := []*mpi.Persistent{mpi.AllreduceInit(first, sum, sum, mpi.Sum), mpi.NeighborAllgatherInit(second, []int{rank}, neighbors)}
		return errors.Join(firstErr, secondErr, mpi.StartAll(ps[rank%2], ps[1-rank%2]), mpi.WaitAllPersistent(ctx, ps...),
			sameElements(sum, []int{3}), sameElements(neighbors, []int{(rank + 2) % 3, (rank + 1) % 3}))
	})
}

func TestABranchIsRevokedWithItsCommunicator(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		c, err := world.Runtime().Self().Intercomm(ctx, 0, world, 1-world.Rank(), 0)
		if err != nil {
			return err
		}
		branch, err := c.Branch()
		if err != nil {
			return err
		}
		other, err := mpi.AllreduceOne(ctx, branch, world.Rank(), mpi.Sum)
		err = errors.Join(err, sameElements([]int{other}, []int{1 - world.Rank()}), world.Barrier(ctx))
		if world.Rank() == 0 {
			c.Revoke()
		} else {
			err = errors.Join(err, failsWith(branch.Barrier(ctx), mpi.ErrRevoked))
		}
		_, nilErr := (*mpi.Comm)(nil).Branch()
		return errors.Join(err, failsWith(nilErr, mpi.ErrInvalid), world.Barrier(ctx))
	})
}
