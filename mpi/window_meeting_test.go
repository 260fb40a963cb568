package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// Which fences meet in shared memory, and which fall back on a barrier, is left to chance.
func TestEveryFenceOrdersThePutsBeforeIt(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, ranks int, options ...mpitest.Option) {
		mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) error {
			w, memory, err := allocWindow[int](ctx, c, 2)
			if err != nil {
				return err
			}
			for round := 1; round <= 300; round++ {
				mpi.Iput(w, []int{round}, w.Region((c.Rank()+1)%ranks), round%2)
				if round%50 == c.Rank() {
					runtime.Gosched()
				}
				if err := w.Fence(ctx); err != nil {
					return err
				}
				if got := memory[round%2]; got != round {
					return fmt.Errorf("after fence %d the memory has %d", round, got)
				}
			}
			return w.Free(ctx)
		}, options...)
	}
	t.Run("local", func(t *testing.T) { run(t, 2, mpitest.Options(mpi.WithEnv(nil))) })
	t.Run("one that cannot map", func(t *testing.T) { run(t, 3, withoutMappingsAt(1)) })
	t.Run("shm", func(t *testing.T) { run(t, 2, onShm(t)...) })
}

func TestAFenceThatMeetsAnotherCollectiveIsAnError(t *testing.T) {
	t.Parallel()
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, nil)
		if err != nil {
			return err
		}
		meet := []func(context.Context) error{w.Fence, w.Comm().Barrier}[c.Rank()]
		if err := errors.Join(w.Fence(ctx), w.Fence(ctx), meet(ctx)); !errors.Is(err, mpi.ErrInvalid) && !errors.Is(err, mpi.ErrRevoked) {
			return errors.Join(errors.New("want ErrInvalid or ErrRevoked"), err)
		}
		return nil
	})
}
