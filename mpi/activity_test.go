package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// Ranks that wait long in a collective send each other notices, which are no sign of progress.
func TestOnlyTheProgramsOwnWorkCountsAsMoving(t *testing.T) {
	for name, c := range map[string]struct {
		moves bool
		step  func(ctx context.Context, world, alone *mpi.Comm) error
	}{
		"nothing": {false, func(context.Context, *mpi.Comm, *mpi.Comm) error { return nil }},
		"a message": {true, func(ctx context.Context, world, _ *mpi.Comm) error {
			return mpi.WaitAll(ctx, mpi.Irecv(world, []int{0}, 0, 0), mpi.Isend(world, []int{1}, 0, 0))
		}},
		"an agreement": {true, func(ctx context.Context, _, alone *mpi.Comm) error { return lastOf2(alone.Agree(ctx, 1)) }},
		"a withdrawal": {true, func(ctx context.Context, world, _ *mpi.Comm) error {
			r := mpi.Irecv(world, []int{0}, 1, 0)
			r.Cancel()
			_, _ = r.Wait(ctx)
			return nil
		}},
	} {
		_, err := sim.Run(sim.Config{Seed: 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
			alone, err := r.World.Split(ctx, r.Number(), 0)
			if err != nil {
				return err
			}
			if r.Number() == 1 {
				r.Sleep(40 * time.Second)
				return r.World.Barrier(ctx)
			}
			defer r.Go(func() error {
				r.Sleep(3 * time.Second)
				before, sent := mpi.ActivityOf(r.Runtime), r.Runtime.Dump().Stats.MessagesSent
				now := before
				for range 6 {
					err = errors.Join(err, c.step(ctx, r.World, alone))
					r.Sleep(5 * time.Second)
					now = mpi.ActivityOf(r.Runtime)
				}
				if !now.Waiting || now.Moves != before.Moves != c.moves || now.FailedTests > 0 || r.Runtime.Dump().Stats.MessagesSent == sent {
					return fmt.Errorf("it went from %+v to %+v", before, now)
				}
				return err
			})()
			return r.World.Barrier(ctx)
		})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALongMessageMovesAllTheWay(t *testing.T) {
	var most uint64 // a rail with remote memory takes one step
	for seed := range uint64(5) {
		_, err := sim.Run(sim.Config{Seed: seed + 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
			message := make([]byte, 1<<20)
			if r.Number() == 1 {
				return mpi.Send(ctx, r.World, message, 0, 0)
			}
			done := false
			defer r.Go(func() error {
				for ; !done; r.Sleep(20 * time.Microsecond) {
					most = max(most, mpi.ActivityOf(r.Runtime).Moves)
				}
				return nil
			})()
			_, err := mpi.Recv(ctx, r.World, message, 1, 0)
			done = true
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if most < 20 {
		t.Errorf("it was seen to move %d times", most)
	}
}
