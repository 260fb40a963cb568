// Command heat is the heat example in a program that also has the udp
// transport. It prints the same digest over any transport.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/railyard-mpi/railyard/examples/heat/solver"
	_ "github.com/railyard-mpi/railyard/examples/udp"
	"github.com/railyard-mpi/railyard/mpi"
)

func main() {
	cfg := solver.Config{Tolerance: 1e-9, MaxIterations: 100000}
	flag.IntVar(&cfg.Size, "size", 160, "cells along each side of the plate")
	flag.Parse()
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		result, err := solver.Solve(ctx, world, cfg)
		if err == nil && world.Rank() == 0 {
			fmt.Printf("%d iterations, residual %.3e, digest %s\n", result.Iterations, result.Residual, result.Digest())
		}
		return err
	})
}
