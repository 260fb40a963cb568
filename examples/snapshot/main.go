// Command snapshot is an mpi program with a checkpointer of its own, which is built on the cuts of
// package pml and not on package ckpt. Each checkpoint is taken while a message is in flight to
// every rank. The job goes on from the checkpoint in DIR, if there is one, and stops after STEPS steps.
//
// Usage:
//
//	railyard run -n 4 snapshot DIR STEPS
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

func main() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if len(os.Args) != 3 {
			return errors.New("usage: snapshot DIR STEPS")
		}
		steps, err := strconv.Atoi(os.Args[2])
		if err != nil {
			return err
		}
		if err := os.MkdirAll(os.Args[1], 0o777); err != nil {
			return err
		}
		return run(ctx, world, os.Args[1], steps, os.Stdout)
	})
}

// A state is all that a rank needs to go on, apart from the message that is on its way to it.
type state struct{ Step, Value int }

// run has each rank pass a value to the next at every step, and mix in the one that it is given.
func run(ctx context.Context, world *mpi.Comm, dir string, steps int, output io.Writer) error {
	if world.Rank() != 0 {
		output = io.Discard
	}
	out, now := bufio.NewWriter(output), state{Value: world.Rank() + 1}
	s, err := newSaver[state](ctx, world, dir)
	if err != nil {
		return err
	}
	restarted := false
	s.cuts.AddHooks(pml.Hooks{
		// A restart will not print these lines again.
		Before:  func(context.Context) error { return out.Flush() },
		Restart: func() { restarted = true },
	})
	if err := s.restore(ctx, &now); err != nil {
		return err
	}

	next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
	if !restarted {
		if err := mpi.Send(ctx, world, []int{now.Value}, next, 0); err != nil {
			return err
		}
	}
	for now.Step < steps {
		given := []int{0}
		if _, err := mpi.Recv(ctx, world, given, previous, 0); err != nil {
			return err
		}
		now = state{Step: now.Step + 1, Value: (2*now.Value + given[0]) % 1000}
		fmt.Fprintf(out, "step %d: %d\n", now.Step, now.Value)
		if err := mpi.Send(ctx, world, []int{now.Value}, next, 0); err != nil {
			return err
		}
		if err := s.save(ctx, &now); err != nil {
			return err
		}
	}
	// The last message is in the checkpoint too, for a run with more steps.
	_, err = mpi.Recv(ctx, world, []int{0}, previous, 0)
	return err
}
