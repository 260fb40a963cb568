package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// hasMembers checks, by talking on c, that it consists of the given ranks of the
// world. With none, c must be nil.
func hasMembers(ctx context.Context, c *mpi.Comm, want ...int) error {
	if (c == nil) != (len(want) == 0) {
		return fmt.Errorf("got a communicator of %d ranks, want %v", c.Size(), want)
	}
	if c == nil {
		return nil
	}
	got := make([]int, c.Size())
	err := mpi.Allgather(ctx, c, []int{c.Runtime().World().Rank()}, got)
	return errors.Join(err, sameElements(got, want))
}

func TestSplitGroupsByColorAndOrdersByKeyThenRank(t *testing.T) {
	colors := []int{math.MaxInt, 0, math.MaxInt, mpi.Undefined, math.MaxInt, 0}
	keys := []int{math.MaxInt, 5, math.MinInt, 0, math.MinInt, 5}
	want := map[int][]int{0: {1, 5}, math.MaxInt: {2, 4, 0}}
	mpitest.Run(t, len(colors), func(ctx context.Context, world *mpi.Comm) error {
		part, err := world.Split(ctx, colors[world.Rank()], keys[world.Rank()])
		if err != nil {
			return err
		}
		// A rank that got nothing keeps in step for the next communicator.
		next, err := world.Dup(ctx)
		return errors.Join(err, hasMembers(ctx, part, want[colors[world.Rank()]]...), hasMembers(ctx, next, 0, 1, 2, 3, 4, 5))
	})
}

func TestRelatedCommunicatorsNeverMix(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		comms := []*mpi.Comm{world}
		for i := range 4 {
			dup, dupErr := comms[i].Dup(ctx)
			split, splitErr := comms[i].Split(ctx, 1, 0)
			shrunk, shrinkErr := comms[i].Shrink(ctx)
			if err := errors.Join(dupErr, splitErr, shrinkErr); err != nil {
				return err
			}
			comms = append(comms, dup, split, shrunk)
		}
		var requests []mpi.Request
		got, want := make([]int, len(comms)), make([]int, len(comms))
		for i := range comms {
			want[i] = i
			last := len(comms) - 1 - i
			requests = append(requests,
				mpi.Isend(comms[i], want[i:i+1], 1-world.Rank(), 0),
				mpi.Irecv(comms[last], got[last:last+1], mpi.AnySource, mpi.AnyTag))
		}
		err := mpi.WaitAll(ctx, requests...)
		return errors.Join(err, sameElements(got, want))
	})
}

func TestSubsetFollowsItsList(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		for _, bad := range [][]int{{4}, {-1}, {1, 1}, {world.Rank(), (world.Rank() + 1) % 4}} {
			if _, err := world.Subset(ctx, bad); !errors.Is(err, mpi.ErrInvalid) {
				return fmt.Errorf("list %v: %w", bad, failsWith(err, mpi.ErrInvalid))
			}
		}
		_, colorErr := world.Split(ctx, -1, 0)
		list := []int{3, 0, 2}
		part, err := world.Subset(ctx, list)
		if world.Rank() == 1 {
			list = nil
		}
		return errors.Join(failsWith(colorErr, mpi.ErrInvalid), err, hasMembers(ctx, part, list...))
	})
}

func TestSplitByNodeJoinsTheRanksOfEachNode(t *testing.T) {
	sim.Seeds(t, 20, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 6}, func(ctx context.Context, r *sim.Rank) error {
			var neighbours []int
			for rank := range r.World.Size() {
				if r.Runtime.Node(rank) == r.Runtime.Node(r.World.Rank()) {
					neighbours = append(neighbours, rank)
				}
			}
			node, err := r.World.SplitByNode(ctx)
			return errors.Join(err, hasMembers(ctx, node, neighbours...))
		})
		return err
	})
}
