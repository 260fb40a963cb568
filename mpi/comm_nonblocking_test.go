package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestIdupWaitsForNobodyAndKeepsTheGrid(t *testing.T) {
	onRanks(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		grid, err := world.Cart(ctx, []int{2}, []bool{true})
		if err != nil {
			return err
		}
		if world.Rank() == 1 { // it calls only once rank 0 has gone past its own calls
			err = lastOf2(mpi.Recv[byte](ctx, world, nil, 0, 0))
		}
		first, a := grid.Idup()
		second, b := grid.Idup()
		if world.Rank() == 0 {
			err = errors.Join(mpi.Bsend(ctx, first, []int{1}, 1, 0), mpi.Bsend(ctx, second, []int{2}, 1, 0), mpi.Send[byte](ctx, world, nil, 1, 0))
		} else {
			got := make([]int, 2)
			err = errors.Join(err, lastOf2(mpi.Recv(ctx, second, got[:1], 0, 0)), lastOf2(mpi.Recv(ctx, first, got[1:], 0, 0)), sameElements(got, []int{2, 1}))
		}
		third, dupErr := grid.Dup(ctx)
		_, periodic, shapeErr := second.CartShape()
		expectEqual(t, periodic, []bool{true})
		return errors.Join(err, dupErr, shapeErr, grid.Free(), mpi.WaitAll(ctx, b, a), hasMembers(ctx, first, 0, 1), hasMembers(ctx, third, 0, 1))
	})
}

func TestAgreementsOverlapAndOutliveADeath(t *testing.T) {
	sim.Seeds(t, 20, func(seed uint64) error {
		ranks := 3 + int(seed%3)
		victim := int(seed/3) % ranks
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			me := r.World.Rank()
			if me == victim {
				r.Kill(0, sim.WithProof)
			}
			var survivors *mpi.Comm
			first, second := ^(uint64(1) << me), uint64(5)
			a, shrink, b := r.World.Iagree(&first), r.World.Ishrink(&survivors), r.World.Iagree(&second)
			third, err := r.World.Agree(ctx, 9)
			err = errors.Join(failsWith(err, mpi.ErrPeerFailed), failsWith(lastOf2(b.Wait(ctx)), mpi.ErrPeerFailed),
				lastOf2(shrink.Wait(ctx)), failsWith(lastOf2(a.Wait(ctx)), mpi.ErrPeerFailed))
			if err != nil || first != ^uint64(0)<<ranks|1<<victim || second != 5 || third != 9 {
				return errors.Join(err, fmt.Errorf("the flags are %x, %x and %x", first, second, third))
			}
			return hasMembers(ctx, survivors, slices.Delete(worldRanks(r.World), victim, victim+1)...)
		})
		return err
	})
}

func TestAWithdrawnIagreeRevokesAndStillCounts(t *testing.T) {
	onRanks(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		expectCause(t, lastOf2(world.Iagree(nil).Wait(ctx)), mpi.ErrInvalid, "Iagree")
		expectCause(t, lastOf2(world.Ishrink(nil).Wait(ctx)), mpi.ErrInvalid, "Ishrink")
		c, err := world.FromGroup([]int{0, 1}, 0)
		if err != nil {
			return err
		}
		flags := uint64(6)
		if world.Rank() == 0 {
			request := c.Iagree(&flags)
			request.Cancel()
			expectCause(t, lastOf2(request.Wait(ctx)), mpi.ErrCancelled, "Iagree")
		} else {
			expectCause(t, lastOf2(mpi.Recv[byte](ctx, c, nil, 0, 0)), mpi.ErrRevoked)
			flags, err = c.Agree(ctx, 3)
			expectEqual(t, flags, 2)
		}
		return errors.Join(err, world.Barrier(ctx))
	})
}
