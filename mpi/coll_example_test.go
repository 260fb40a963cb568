package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/mpi"
)

func ExampleMinLoc() {
	loads := []float64{0.9, 0.2, 0.7, 0.2}
	err := mpi.RunLocal(context.Background(), len(loads), func(ctx context.Context, world *mpi.Comm) error {
		idlest := []mpi.Located[float64]{{Value: loads[world.Rank()], Index: world.Rank()}}
		err := mpi.Allreduce(ctx, world, idlest, idlest, mpi.MinLoc)
		if world.Rank() == idlest[0].Index {
			fmt.Println("rank", world.Rank(), "has the least load")
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 1 has the least load
}

func ExamplePartition() {
	counts := []int{1, 0, 3}
	err := mpi.RunLocal(context.Background(), len(counts), func(ctx context.Context, world *mpi.Comm) error {
		all := make([]int, 4)
		blocks, err := mpi.Partition(all, counts)
		if err != nil {
			return err
		}
		own := blocks[world.Rank()]
		for i := range own {
			own[i] = 10*world.Rank() + i
		}
		if err := mpi.Allgatherv(ctx, world, own, blocks); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 20 21 22]
}

// A step is repeated, on the ranks that are left, until it has succeeded on all
// of them.
func ExampleComm_Shrink() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			return nil // leaves early, which the others handle as they would a death
		}
		for {
			count, ok := []int{1}, uint64(1)
			if err := mpi.Allreduce(ctx, c, count, count, mpi.Sum); err != nil {
				ok = 0
				c.Revoke()
			}
			ok, err := c.Agree(ctx, ok)
			if err != nil && !errors.Is(err, mpi.ErrPeerFailed) && !errors.Is(err, mpi.ErrPeerClosed) {
				return err
			}
			if ok == 1 {
				if c.Rank() == 0 {
					fmt.Println(count[0], "ranks are left")
				}
				return nil
			}
			if c, err = c.Shrink(ctx); err != nil {
				return err
			}
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 2 ranks are left
}
