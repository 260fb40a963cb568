// Heat finds the steady temperature of a plate, with its rows shared among the
// ranks. The digest that it prints is the same for any number of them.
//
//	railyard run -n 4 ./examples/heat -png heat.png
//
// Given a directory for checkpoints, it goes on from the last one there, on any
// number of ranks.
//
//	railyard run -n 4 --ckpt-dir ckpt --ckpt-interval 1s --recover restart ./examples/heat
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/mpi"
)

func main() {
	var cfg solver.Config
	flag.IntVar(&cfg.Size, "size", 768, "cells along each side of the plate")
	flag.Float64Var(&cfg.Tolerance, "tolerance", 1e-9, "the residual at which to stop")
	flag.IntVar(&cfg.MaxIterations, "iterations", 100000, "the most iterations to run")
	picture := flag.String("png", "", "write the temperatures to this `file`")
	flag.Parse()

	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if os.Getenv("RAILYARD_CKPT_DIR") == "" {
			return run(ctx, world, cfg, *picture, os.Stdout)
		}
		// The other flags say only when to stop and what to write, so they may change.
		identity := fmt.Sprint("heat -size ", cfg.Size)
		var err error
		if cfg.Checkpoints, err = ckpt.Open(ctx, world, ckpt.Config{Identity: identity}); err != nil {
			return err
		}
		if err := run(ctx, world, cfg, *picture, os.Stdout); err != nil {
			return err
		}
		return cfg.Checkpoints.Close(ctx)
	})
}

func run(ctx context.Context, world *mpi.Comm, cfg solver.Config, picture string, out io.Writer) error {
	cfg.Progress = func(iteration int, residual float64) {
		if iteration%200 == 0 {
			fmt.Fprintf(out, "iteration %6d  residual %.3e\n", iteration, residual)
		}
	}
	cfg.Resumed = func(iteration int) { fmt.Fprintln(out, "resumed at iteration", iteration) }
	result, err := solver.Solve(ctx, world, cfg)
	if err != nil || world.Rank() != 0 {
		return err
	}
	outcome := "converged"
	if !result.Converged {
		outcome = "stopped without converging"
	}
	fmt.Fprintf(out, "%d x %d cells on %d ranks: %s after %d iterations, residual %.3e\n",
		cfg.Size, cfg.Size, world.Size(), outcome, result.Iterations, result.Residual)
	fmt.Fprintln(out, "digest", result.Digest())
	if picture == "" {
		return nil
	}
	return writePicture(picture, result)
}
