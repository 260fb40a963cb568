// Command deadlock is a job of three in which ranks 0 and 1 wait for each other, on
// a communicator that numbers them otherwise, and rank 2 waits for them at a barrier.
// They wait in a receive, or with an argument in a long send.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/railyard-mpi/railyard/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		reversed, err := world.Split(ctx, 0, -world.Rank())
		if err != nil {
			return err
		}
		fmt.Println("ready")
		if world.Rank() == 2 {
			return world.Barrier(ctx)
		}
		other, message := 3-reversed.Rank(), []byte{1}
		if len(os.Args) > 1 {
			message = make([]byte, 8<<20)
		}
		if err := mpi.Send(ctx, reversed, message, other, 8); err != nil {
			return err
		}
		_, err = mpi.Recv(ctx, reversed, []byte{0}, other, 7)
		return err
	})
}
