package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

// The job is stopped with a message in flight. Its next run does not send that
// again, and receives it all the same.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	program := func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: dir})
		if err != nil {
			return err
		}
		var own int
		if err := m.Protect("own", &own); err != nil {
			return err
		}
		restored, err := m.Restore(ctx)
		if err != nil {
			return err
		}
		if !restored {
			own = 10 + world.Rank()
			if err := mpi.Send(ctx, world, []int{own}, 1-world.Rank(), 0); err != nil {
				return err
			}
			return m.Stop(ctx)
		}
		other := make([]int, 1)
		if _, err := mpi.Recv(ctx, world, other, mpi.AnySource, 0); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(own, other[0])
		}
		return m.Close(ctx)
	}
	fmt.Println("stopped:", errors.Is(mpi.RunLocal(context.Background(), 2, program), ckpt.ErrStopped))
	fmt.Println("error:", mpi.RunLocal(context.Background(), 2, program))
	// Output:
	// stopped: true
	// 10 11
	// error: <nil>
}
