package faulty_test

import (
	"context"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/faulty"
	"github.com/railyard-mpi/railyard/transports/self"
)

// A program gets the right answer over a rail that loses and damages frames.
func ExampleWrap() {
	lossy := faulty.Wrap(self.Group(), faulty.Plan{Drop: 0.1, Corrupt: 0.1, Seed: 7})
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		sum := []int{world.Rank()}
		err := mpi.Allreduce(ctx, world, sum, sum, mpi.Sum)
		if world.Rank() == 0 {
			fmt.Println(sum[0])
		}
		return err
	}, mpi.WithPlugin(lossy), mpi.WithTransports(lossy.Name))
	if err != nil {
		log.Fatal(err)
	}
	// Output: 3
}
