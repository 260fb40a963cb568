package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/mpi"
)

// The even ranks and the odd ones each add up their numbers.
func ExampleComm_Split() {
	err := mpi.RunLocal(context.Background(), 6, func(ctx context.Context, world *mpi.Comm) error {
		half, err := world.Split(ctx, world.Rank()%2, world.Rank())
		if err != nil {
			return err
		}
		sum := []int{world.Rank()}
		err = mpi.Allreduce(ctx, half, sum, sum, mpi.Sum)
		if world.Rank() == 3 {
			fmt.Println("rank", half.Rank(), "of", half.Size(), "has", sum[0])
		}
		return errors.Join(err, half.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 1 of 3 has 9
}

// A library takes a communicator of its own, so that its messages never match the program's.
func ExampleComm_Dup() {
	err := mpi.RunLocal(context.Background(), 1, func(ctx context.Context, world *mpi.Comm) error {
		private, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		theirs, ours := mpi.Isend(private, []byte("library"), 0, 0), mpi.Isend(world, []byte("program"), 0, 0)
		for _, c := range []*mpi.Comm{world, private} {
			text, _, err := mpi.RecvSlice[byte](ctx, c, mpi.AnySource, mpi.AnyTag)
			if err != nil {
				return err
			}
			fmt.Println(string(text))
		}
		return errors.Join(mpi.WaitAll(ctx, theirs, ours), private.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// program
	// library
}

func ExampleComm_Cart() {
	err := mpi.RunLocal(context.Background(), 6, func(ctx context.Context, world *mpi.Comm) error {
		dims, err := mpi.Dims(world.Size(), []int{0, 0})
		if err != nil {
			return err
		}
		grid, err := world.Cart(ctx, dims, []bool{true, false})
		if err != nil {
			return err
		}
		above, below, err := grid.CartShift(0, 1)
		if grid.Rank() == 0 {
			fmt.Println("in a grid of", dims, "rank 0 lies between", above, "and", below)
		}
		return errors.Join(err, grid.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: in a grid of [3 2] rank 0 lies between 4 and 2
}

// Each rank draws a ticket from a counter in rank 0's memory.
func ExampleFetchAndAdd() {
	err := mpi.RunLocal(context.Background(), 4, func(ctx context.Context, world *mpi.Comm) error {
		counter := make([]int64, 1)
		w, err := mpi.NewWindow(ctx, world, counter)
		if err != nil {
			return err
		}
		_, err = mpi.FetchAndAdd(ctx, w, 1, w.Region(0), 0)
		err = errors.Join(err, w.Free(ctx))
		if world.Rank() == 0 {
			fmt.Println(counter[0], "tickets drawn")
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 4 tickets drawn
}

func ExampleRuntime_Dump() {
	err := mpi.RunLocal(context.Background(), 1, func(ctx context.Context, world *mpi.Comm) error {
		req := mpi.Irecv(world, make([]int32, 2), 0, 7)
		for _, p := range world.Runtime().Dump().Pending {
			fmt.Println(p.Op, "with tag", p.Tag, "for", p.Size, "bytes")
		}
		return mpi.WaitAll(ctx, req, mpi.Isend(world, []int32{1, 2}, 0, 7))
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: receive with tag 7 for 8 bytes
}
