package mpitest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// A test of four real processes that talk over TCP.
func ExampleRun() {
	var t *testing.T // the test's own
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		sum := []int{world.Rank()}
		if err := mpi.Allreduce(ctx, world, sum, sum, mpi.Sum); err != nil {
			return err
		}
		if sum[0] != 6 {
			return fmt.Errorf("the sum is %d", sum[0])
		}
		return nil
	}, mpitest.Processes(), mpitest.Env("RAILYARD_TRANSPORTS=tcp"))
}
