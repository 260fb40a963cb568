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

// The replies are of every length and mode, and come before or after they are given up.
func TestDiscardDropsOneMessageNowOrWhenItComes(t *testing.T) {
	const replies = 40
	sim.Seeds(t, 100, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 2}, func(ctx context.Context, r *sim.Rank) (err error) {
			for i := 0; i < replies && err == nil; i++ {
				r.Sleep(time.Duration(r.Rand.IntN(1 << r.Rand.IntN(22))))
				buf := make([]int, 1<<9)
				switch {
				case r.Number() == 0:
					buf[0] = i
					send := []func(context.Context, *mpi.Comm, []int, int, int) error{mpi.Send[int], mpi.Ssend[int]}[r.Rand.IntN(2)]
					err = send(ctx, r.World, buf[:1<<r.Rand.IntN(10)], 1, 0)
				case r.Rand.IntN(3) > 0:
					err = mpi.Discard(r.World, 0, []int{0, mpi.AnyTag}[r.Rand.IntN(2)])
				default:
					if _, err = mpi.Recv(ctx, r.World, buf, 0, 0); err == nil && buf[0] != i {
						err = fmt.Errorf("receive %d took message %d", i, buf[0])
					}
				}
			}
			err = errors.Join(err, r.World.Barrier(ctx))
			for _, m := range r.Runtime.Dump().Unexpected {
				if err == nil && !m.Internal { // a slow barrier sends one of those
					err = fmt.Errorf("a message is left: %+v", m)
				}
			}
			return err
		})
		return err
	})
}

func TestADiscardOfWhatNeverComesIsNotLeftOver(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	expectCause(t, mpi.Discard(world, 5, 0), mpi.ErrInvalid)
	expectCause(t, mpi.Discard(nil, 0, 0), mpi.ErrInvalid)
	other, err := world.Dup(ctx)
	expectCause(t, err, nil)
	expectCause(t, errors.Join(mpi.Discard(other, 0, 0), other.Free()), nil)
	expectCause(t, mpi.Discard(world, mpi.AnySource, 3), nil) // soleRank requires a clean Close
}
