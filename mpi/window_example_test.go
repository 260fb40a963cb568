package mpi_test

import (
	"context"
	"fmt"

	"github.com/railyard-mpi/railyard/mpi"
)

// The ranks share out tasks by a counter at rank 0, and put each result there.
func ExampleNewWindow() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		const tasks = 6
		var memory []int
		if world.Rank() == 0 {
			memory = make([]int, 1+tasks)
		}
		w, err := mpi.NewWindow(ctx, world, memory)
		if err != nil {
			return err
		}
		for {
			task, err := mpi.FetchAndAdd(ctx, w, 1, w.Region(0), 0)
			if err != nil {
				return err
			}
			if task >= tasks {
				break
			}
			if err := mpi.Put(ctx, w, []int{task * task}, w.Region(0), 1+task); err != nil {
				return err
			}
		}
		if err := w.Free(ctx); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(memory[1:])
		}
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: [0 1 4 9 16 25]
}

// Rank 0 lends a buffer to rank 1, which fills it and says so.
func ExampleWindow_Attach() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[byte](ctx, world, nil)
		if err != nil {
			return err
		}
		defer w.Free(ctx) //nolint:errcheck // the example has had its outcome
		if world.Rank() == 1 {
			region, _, err := mpi.RecvValue[mpi.Region](ctx, world, 0, 0)
			if err != nil {
				return err
			}
			return mpi.PutNotify(ctx, w, []byte("hello"), region, 0, 0)
		}
		buf := make([]byte, 5)
		region, err := w.Attach(buf)
		if err != nil {
			return err
		}
		if err := mpi.SendValue(ctx, world, region, 1, 0); err != nil {
			return err
		}
		if _, err := w.WaitNotify(ctx, 1, 0); err != nil {
			return err
		}
		fmt.Println(string(buf))
		return w.Detach(ctx, region)
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: hello
}
