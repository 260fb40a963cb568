package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/mpi"
)

// Started by itself this is a job of one rank, and under `railyard run -n 4` one of four.
func ExampleMain() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		fmt.Println("rank", world.Rank(), "of", world.Size())
		return nil
	})
	// Output: rank 0 of 1
}

func ExampleInit() {
	ctx := context.Background()
	rt, err := mpi.Init(ctx, mpi.WithTransports("tcp"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rt.World().Size())
	if err := rt.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: 1
}

func ExampleRunLocal() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(ctx, world, []float64{1.5, 2.5}, 1, 7)
		}
		buf := make([]float64, 10)
		status, err := mpi.Recv(ctx, world, buf, mpi.AnySource, mpi.AnyTag)
		fmt.Println(buf[:status.Count], "from rank", status.Source, "with tag", status.Tag)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1.5 2.5] from rank 0 with tag 7
}

// Each rank learns its neighbours' numbers, on a line whose ends have none.
func ExampleWaitAll() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		left, right := world.Rank()-1, world.Rank()+1
		if left < 0 {
			left = mpi.ProcNull
		}
		if right == world.Size() {
			right = mpi.ProcNull
		}
		cells := []int{-1, world.Rank(), -1}
		err := mpi.WaitAll(ctx,
			mpi.Irecv(world, cells[:1], left, 0), mpi.Irecv(world, cells[2:], right, 0),
			mpi.Isend(world, cells[1:2], left, 0), mpi.Isend(world, cells[1:2], right, 0))
		fmt.Println(cells)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [-1 0 1]
	// [0 1 2]
	// [1 2 -1]
}

func ExampleCompletions() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() > 0 {
			return mpi.Send(ctx, world, []int{10 * world.Rank()}, 0, 0)
		}
		results := make([]int, 2)
		first, second := mpi.Irecv(world, results[:1], 1, 0), mpi.Irecv(world, results[1:], 2, 0)
		for done := range mpi.Completions(ctx, first, second) {
			fmt.Println("rank", done.Status.Source, "sent", results[done.Index], done.Err)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 1 sent 10 <nil>
	// rank 2 sent 20 <nil>
}

func ExampleSendValue() {
	type task struct {
		Name   string
		Limits map[string]int
	}
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.SendValue(ctx, world, task{"fold", map[string]int{"steps": 100}}, 1, 0)
		}
		t, _, err := mpi.RecvValue[task](ctx, world, 0, 0)
		fmt.Printf("%+v\n", t)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {Name:fold Limits:map[steps:100]}
}

// The middle column of a matrix arrives as a plain slice.
func ExampleStrided() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			const rows, cols = 2, 3
			matrix := []int{
				1, 2, 3,
				4, 5, 6,
			}
			return mpi.SendView(ctx, world, mpi.Strided(matrix[1:], rows, 1, cols), 1, 0)
		}
		column, _, err := mpi.RecvSlice[int](ctx, world, 0, 0)
		fmt.Println(column)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [2 5]
}

func ExamplePersistent() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		out, in, peer := []int{1}, []int{0}, 1-world.Rank()
		send, recv := mpi.SendInit(world, out, peer, 0), mpi.RecvInit(world, in, peer, 0)
		for range 3 {
			if err := mpi.StartAll(recv, send); err != nil {
				return err
			}
			if err := mpi.WaitAll(ctx, recv.Request(), send.Request()); err != nil {
				return err
			}
			out[0] += in[0]
		}
		fmt.Println(out)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// [8]
	// [8]
}
