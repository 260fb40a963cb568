package mpi_test

import (
	"context"
	"errors"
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

// Each rank fills its part of a table, and then all of them read the whole.
func ExampleNewSharedWindow() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		node, err := world.SplitByNode(ctx)
		if err != nil {
			return err
		}
		w, err := mpi.NewSharedWindow[int](ctx, node, 2)
		if err != nil {
			return err
		}
		own := w.Shared(node.Rank())
		for i := range own {
			own[i] = 10*node.Rank() + i
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if node.Rank() == 0 {
			fmt.Println(w.SharedAll())
		}
		return w.Free(ctx)
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: [0 1 10 11 20 21]
}

// transfer moves an amount between the two accounts at rank 0.
func transfer(ctx context.Context, w *mpi.Window[int], amount int) error {
	abandoned, err := w.Lock(ctx, 0, mpi.LockExclusive)
	if err != nil {
		return err
	}
	accounts := make([]int, 2)
	if err = mpi.Get(ctx, w, accounts, w.Region(0), 0); err == nil {
		if abandoned { // the last holder died, and may have written only one
			accounts[1] = -accounts[0]
		}
		mpi.Iput(w, []int{accounts[0] - amount, accounts[1] + amount}, w.Region(0), 0)
	}
	return errors.Join(err, w.Unlock(ctx, 0)) // Unlock completes the put
}

func ExampleWindow_Lock() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		accounts := make([]int, 2)
		w, err := mpi.NewWindow(ctx, world, accounts)
		if err != nil {
			return err
		}
		if err = errors.Join(transfer(ctx, w, 5), w.Free(ctx)); world.Rank() == 0 {
			fmt.Println(accounts)
		}
		return err
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: [-15 15]
}
