package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// withBoard returns a copy of c whose ranks post to each other in shared memory.
func withBoard(ctx context.Context, c *mpi.Comm) (*mpi.Comm, error) {
	dup, err := c.Dup(ctx)
	if err != nil {
		return nil, err
	}
	board, err := dup.Survey(ctx)
	if err == nil && !board {
		err = errors.New("the communicator has no board")
	}
	// No rank may revoke it while another is still in the survey.
	return dup, errors.Join(err, c.Barrier(ctx))
}

func TestACollectiveThatIsAbandonedOnABoardRevokes(t *testing.T) {
	program := func(ctx context.Context, world *mpi.Comm) error {
		for i, each := range collectiveCalls[int64]() {
			c, err := withBoard(ctx, world)
			if err != nil {
				return err
			}
			n := []int{1, 100, 100_000}[i%3]
			switch buf := make([]int64, n); {
			case world.Rank() != 0:
				err = failsWith(errors.Join(each.call(ctx, c, n, 0), c.Barrier(ctx)), mpi.ErrRevoked)
			case i%2 == 0:
				err = failsWith(each.call(endedContext(t), c, n, 0), context.Canceled)
			default:
				c.Revoke()
				err = failsWith(mpi.Allreduce(ctx, c, buf, buf, mpi.Sum), mpi.ErrRevoked)
			}
			if err = errors.Join(err, c.Free()); err != nil {
				return fmt.Errorf("%s: %w", each.name, err)
			}
		}
		// Rank 2 never joins, so the others are in the middle of the call.
		for _, n := range []int{1, 100, 100_000} {
			c, err := withBoard(ctx, world)
			if err != nil {
				return err
			}
			switch buf := make([]int64, n); world.Rank() {
			case 0:
				request := mpi.Iallreduce(c, buf, buf, mpi.Sum)
				err = world.Barrier(ctx)
				request.Cancel()
				err = errors.Join(err, failsWith(mpi.WaitAll(ctx, request), mpi.ErrCancelled))
			case 1:
				err = errors.Join(world.Barrier(ctx), failsWith(mpi.Allreduce(ctx, c, buf, buf, mpi.Sum), mpi.ErrRevoked))
			default:
				err = errors.Join(world.Barrier(ctx), failsWith(lastOf2(mpi.Recv(ctx, c, buf, 0, 0)), mpi.ErrRevoked))
			}
			if err != nil {
				return fmt.Errorf("%d elements: %w", n, err)
			}
		}
		return world.Barrier(ctx)
	}
	mpitest.Run(t, 3, program, onShm(t)...)
	onRanks(t, 3, program)
}

// A rank posts a broadcast that the other never calls, before or after that has left.
func TestAStrayPostIsReportedByClose(t *testing.T) {
	for _, n := range []int{1, 1000} {
		for _, order := range []string{"posted first", "freed first", "closed first"} {
			closed := make(chan struct{})
			err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
				c, err := withBoard(ctx, world)
				if err != nil {
					return err
				}
				post := func() error { return mpi.Bcast(ctx, c, make([]int, n), 0) }
				switch root := world.Rank() == 0; {
				case order == "posted first" && root:
					return errors.Join(post(), world.Barrier(ctx))
				case order == "posted first":
					return world.Barrier(ctx)
				case order == "freed first" && root:
					return errors.Join(world.Barrier(ctx), post(), world.Barrier(ctx))
				case order == "freed first":
					return errors.Join(c.Free(), world.Barrier(ctx), world.Barrier(ctx))
				case root:
					<-closed
					return post()
				}
				defer close(closed)
				return world.Runtime().Close(ctx)
			}, mpi.WithEnv(nil))
			if err := failsWith(err, mpi.ErrMismatch, mpi.ErrPeerClosed); err != nil {
				t.Errorf("%d elements, %s: %v", n, order, err)
			}
		}
	}
}

// A call that is like an earlier one takes a shorter way, which must check as much.
func TestARepeatedCallOnABoardIsStillCompared(t *testing.T) {
	sum := func(ctx context.Context, c *mpi.Comm) error {
		return lastOf2(mpi.AllreduceOne(ctx, c, int64(1), mpi.Sum))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for words, odd := range map[string]func(context.Context, *mpi.Comm) error{
		"different operations": func(ctx context.Context, c *mpi.Comm) error {
			return lastOf2(mpi.AllreduceOne(ctx, c, int64(1), mpi.Max))
		},
		"another element type": func(ctx context.Context, c *mpi.Comm) error { return lastOf2(mpi.AllreduceOne(ctx, c, 1.0, mpi.Sum)) },
		"where this rank":      func(ctx context.Context, c *mpi.Comm) error { return c.Barrier(ctx) },
	} {
		oddRank := random.IntN(3)
		err := mpi.RunLocal(t.Context(), 3, func(ctx context.Context, world *mpi.Comm) error {
			c, err := withBoard(ctx, world)
			if err = errors.Join(err, sum(ctx, c), odd(ctx, c), sum(ctx, c), world.Barrier(ctx)); err != nil {
				t.Error(err)
			}
			if world.Rank() == oddRank {
				return odd(ctx, c)
			}
			return sum(ctx, c)
		}, mpi.WithEnv(nil))
		if failsWith(err, mpi.ErrInvalid, mpi.ErrType) != nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
