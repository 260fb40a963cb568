// Command onpml is a job of two on package pml alone, whose ranks wait for each other. With an
// argument, rank 1 aborts the job instead.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/startup"
)

func main() {
	ctx := context.Background()
	rank, err := startup.Join(ctx, nil, startup.Options{})
	if err != nil {
		log.Fatal(err)
	}
	world := rank.Engine().World()
	fmt.Println("ready")
	if len(os.Args) > 1 && world.Rank() == 1 {
		rank.Abort(9, errors.New(os.Args[1]))
		return
	}
	_, err = world.Recv(ctx, nil, pml.Layout{}, 1-world.Rank(), 7)
	log.Fatal(err)
}
