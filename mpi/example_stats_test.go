package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/mpi"
)

func ExampleRuntime_Stats() {
	ctx := context.Background()
	rt, err := mpi.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := mpi.Send(ctx, rt.World(), []int{1}, 0, 0); err != nil {
		log.Fatal(err)
	}
	if _, err := mpi.Probe[int](ctx, rt.World(), 0, 0); err != nil {
		log.Fatal(err)
	}
	fmt.Println("waiting:", rt.Stats().UnexpectedMessages)

	if _, err := mpi.Recv(ctx, rt.World(), make([]int, 1), 0, 0); err != nil {
		log.Fatal(err)
	}
	fmt.Println("waiting:", rt.Stats().UnexpectedMessages)

	if err := rt.Close(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("sent in all:", rt.Stats().MessagesSent)
	// Output:
	// waiting: 1
	// waiting: 0
	// sent in all: 1
}
