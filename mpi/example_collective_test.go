package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/mpi"
)

func ExampleBcast() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		params := make([]float64, 2)
		if world.Rank() == 0 {
			params[0], params[1] = 0.1, 9.81
		}
		err := mpi.Bcast(ctx, world, params, 0)
		if world.Rank() == 2 {
			fmt.Println(params)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0.1 9.81]
}

// A value may have strings, slices and maps, and only the root need know its size.
func ExampleBcastValue() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		var files []string
		if world.Rank() == 0 {
			files = []string{"a.dat", "b.dat"}
		}
		files, err := mpi.BcastValue(ctx, world, files, 0)
		if world.Rank() == 1 {
			fmt.Println(files)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [a.dat b.dat]
}

func ExampleAllreduce() {
	err := mpi.RunLocal(context.Background(), 4, func(ctx context.Context, world *mpi.Comm) error {
		sums := []int{1, world.Rank()}
		err := mpi.Allreduce(ctx, world, sums, sums, mpi.Sum)
		if world.Rank() == 3 {
			fmt.Println(sums)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [4 6]
}

// An operation of your own is any associative function of this shape.
func ExampleOp() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		type span struct{ Least, Most int }
		widen := func(acc, in []span) {
			for i, s := range in {
				acc[i] = span{min(acc[i].Least, s.Least), max(acc[i].Most, s.Most)}
			}
		}
		own, all := []span{{-world.Rank(), 10 * world.Rank()}}, make([]span, 1)
		err := mpi.Reduce(ctx, world, own, all, widen, 0)
		if world.Rank() == 0 {
			fmt.Println(all[0])
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {-2 20}
}

// The root deals the work out, and collects the results.
func ExampleScatter() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		var all []int // only the root's is used
		if world.Rank() == 0 {
			all = []int{1, 2, 3, 4, 5, 6}
		}
		part := make([]int, 2)
		if err := mpi.Scatter(ctx, world, all, part, 0); err != nil {
			return err
		}
		for i := range part {
			part[i] *= part[i]
		}
		err := mpi.Gather(ctx, world, part, all, 0)
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 4 9 16 25 36]
}

func ExampleAllgather() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		all := make([]int, world.Size())
		err := mpi.Allgather(ctx, world, []int{10 * world.Rank()}, all)
		if world.Rank() == 1 {
			fmt.Println(all)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 10 20]
}

// Each rank gives a row of a matrix, and gets a column.
func ExampleAlltoall() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		line := []int{10 * world.Rank(), 10*world.Rank() + 1, 10*world.Rank() + 2}
		err := mpi.Alltoall(ctx, world, line, line)
		if world.Rank() == 1 {
			fmt.Println(line)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 11 21]
}

// Each rank learns where its items start among those of all.
func ExampleExscan() {
	err := mpi.RunLocal(context.Background(), 4, func(ctx context.Context, world *mpi.Comm) error {
		count, offset := []int{5 + world.Rank()}, []int{0}
		err := mpi.Exscan(ctx, world, count, offset, mpi.Sum)
		if world.Rank() == 3 {
			fmt.Println(offset[0])
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 18
}

func ExampleIallreduce() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		residual := []float64{0.25 * float64(world.Rank())}
		req := mpi.Iallreduce(world, residual, residual, mpi.Max)

		// Here is the place for work that does not touch residual.

		_, err := req.Wait(ctx)
		if world.Rank() == 0 {
			fmt.Println(residual[0])
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 0.5
}
