// Command pmlonly is a small MPI of its own on package pml, with no package mpi, and a program
// that uses it. The ranks pass a message round a ring, and then add up their numbers.
//
// Usage:
//
//	railyard run -n 4 [--transports tcp] [--tls on] pmlonly
package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/startup"
)

func main() {
	if err := join(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "pmlonly:", err)
		os.Exit(1)
	}
}

func join(ctx context.Context) error {
	rank, err := startup.Join(ctx, nil, startup.Options{})
	if err != nil {
		return err
	}
	if err := run(ctx, rank.Engine()); err != nil {
		rank.Abort(1, err)
		return err
	}
	return rank.Close(ctx)
}

func run(ctx context.Context, engine *pml.Engine) error {
	world := &comm{engine: engine, p: engine.World()}
	rail := railTo(engine, 1%world.p.Size())
	ring, err := world.dup()
	if err != nil {
		return err
	}
	visited, err := passRound(ctx, ring)
	if err != nil {
		return err
	}
	sum, err := world.sum(ctx, int64(world.p.Rank()))
	if err != nil || world.p.Rank() != 0 {
		return err
	}
	_, err = fmt.Printf("the message visited %v, and the ranks add up to %d\nit left by %s\n", visited, sum, rail)
	return err
}

// passRound has each rank add its number to a message and pass it on. Rank 0 gets it back.
func passRound(ctx context.Context, c *comm) (visited []int64, err error) {
	const tag = 0
	me, size := c.p.Rank(), c.p.Size()
	next, previous := (me+1)%size, (me+size-1)%size
	if me == 0 {
		if err := send(ctx, c.p, []int64{0}, next, tag); err != nil {
			return nil, err
		}
		return receive(ctx, c.p, previous, tag)
	}
	if visited, err = receive(ctx, c.p, previous, tag); err != nil {
		return nil, err
	}
	return nil, send(ctx, c.p, append(visited, int64(me)), next, tag)
}

// railTo describes the first rail that carries messages to a rank.
func railTo(engine *pml.Engine, rank int) string {
	paths := engine.Paths(rank)
	active := slices.IndexFunc(paths, func(p bml.PathState) bool { return p.Role == bml.Active })
	for _, transport := range engine.Transports() {
		for _, rail := range transport.Rails {
			if active >= 0 && rail.Name == paths[active].Rail {
				return fmt.Sprintf("%s (confidential: %t)", transport.Name, rail.Info.Confidential)
			}
		}
	}
	return "no rail"
}
