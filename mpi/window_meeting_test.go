package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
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

func TestAFenceThatIsRefusedForOverlappingIsNotCounted(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, memory, err := allocWindow[int](ctx, c, 2)
		if err != nil {
			return err
		}
		// Rank 1 waits at a barrier until one of two fences of rank 0 has been refused.
		fence, ended := func(to chan<- error) { to <- w.Fence(ctx) }, make(chan error, 2)
		err = errors.Join(w.Fence(ctx), w.Fence(ctx))
		if c.Rank() == 0 {
			go fence(ended)
			go fence(ended)
			expectCause(t, <-ended, mpi.ErrInvalid, "another goroutine")
		}
		if err = errors.Join(err, c.Barrier(ctx)); c.Rank() == 1 {
			fence(ended)
		}
		err = errors.Join(err, <-ended)
		for round := 1; round <= 20 && err == nil; round++ {
			mpi.Iput(w, []int{round}, w.Region(1-c.Rank()), round%2)
			err = w.Fence(ctx)
			expectEqual(t, memory[round%2], round)
		}
		return errors.Join(err, w.Free(ctx))
	}, mpitest.Options(mpi.WithEnv(nil)))
}

func TestAFenceThatOverlapsAnotherCollectiveRevokesTheWindow(t *testing.T) {
	t.Parallel()
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, nil)
		if err != nil {
			return err
		}
		if err := c.Barrier(ctx); err != nil {
			return err
		}
		if c.Rank() == 0 {
			ended := make(chan error)
			go func() { ended <- w.Comm().Barrier(ctx) }()
			for !strings.Contains(fmt.Sprint(c.Runtime().Dump().Pending), "receive") {
				runtime.Gosched()
			}
			expectCause(t, w.Fence(ctx), mpi.ErrInvalid, "another goroutine")
			expectCause(t, <-ended, mpi.ErrRevoked)
		}
		return c.Barrier(ctx)
	})
}
