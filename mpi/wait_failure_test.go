package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestWaitAllOrErrorSpendsOnlyWhatItReports(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	reqs, got := postReceives(world, 4)
	arrive(t, world, 1)
	i, err := mpi.WaitAllOrError(endedContext(t), reqs...)
	expectEqual(t, i, mpi.Undefined)
	expectCause(t, err, context.Canceled)

	expectCause(t, mpi.Send(ctx, world, []int{1, 2}, 0, 2), nil)
	i, err = mpi.WaitAllOrError(ctx, reqs...)
	expectEqual(t, i, 2)
	expectCause(t, err, mpi.ErrTruncated)
	status, err := reqs[1].Wait(ctx)
	expectEqual(t, []any{status.Tag, err}, []any{1, nil})

	i, err = mpi.WaitAllOrError(ctx, reqs[0], mpi.Isend(world, []int{}, 9, 0))
	expectEqual(t, i, 1)
	expectCause(t, err, mpi.ErrInvalid)
	stranger := mpi.Irecv(soleRank(t), []int{0}, 0, 0)
	expectCause(t, lastOf2(mpi.WaitAllOrError(ctx, reqs[0], stranger)), mpi.ErrInvalid, "different ranks")
	_, _ = stranger.Wait(endedContext(t))

	i, err = mpi.WaitAllOrError(ctx, append(reqs, mpi.Request{}, reqs[0], mpi.Isend(world, []int{10}, 0, 0), mpi.Isend(world, []int{13}, 0, 3))...)
	expectEqual(t, []any{i, err, got}, []any{mpi.Undefined, nil, []int{10, 11, 1, 13}})
	expectEqual(t, len(mpi.TestSome(reqs...)), 0)
}

func TestWaitAllOrErrorAllocatesNothingOnSuccess(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	reqs, in, out := make([]mpi.Request, 2), []int{0}, []int{1}
	expectEqual(t, testing.AllocsPerRun(100, func() {
		reqs[0], reqs[1] = mpi.Irecv(world, in, 0, 0), mpi.Issend(world, out, 0, 0)
		if _, err := mpi.WaitAllOrError(ctx, reqs...); err != nil {
			t.Error(err)
		}
	}), 0)
}

func TestWaitAllOrErrorHearsOfARequestThatAnotherGoroutineWaitsFor(t *testing.T) {
	sim.Seeds(t, 20, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
			reqs := []mpi.Request{mpi.Irecv(r.World, []int{0}, r.Number(), 0), mpi.Irecv(r.World, []int{0}, r.Number(), 1)}
			// The first to wait puts its mark on the second request.
			first := r.Go(func() error {
				_, _ = mpi.WaitAllOrError(ctx, reqs[1])
				reqs[0].Cancel()
				return nil
			})
			r.Sleep(time.Second)
			second := r.Go(func() error {
				r.Sleep(time.Second)
				reqs[1].Cancel()
				return nil
			})
			_, err := mpi.WaitAllOrError(ctx, reqs...)
			first()
			second()
			_ = mpi.WaitAll(ctx, reqs...)
			if !errors.Is(err, mpi.ErrCancelled) {
				return fmt.Errorf("got %w", err)
			}
			return nil
		})
		return err
	})
}

// revokeLoop runs the loop of docs/failures.md on three ranks, of which rank 2 dies. Rank 1
// answers only once it has heard from rank 0, which speaks only once it has heard from rank 2.
func revokeLoop(seed uint64, finish func(context.Context, *mpi.Comm, ...mpi.Request) error) error {
	step := func(ctx context.Context, c *mpi.Comm) error {
		if c.Size() == 2 {
			return finish(ctx, c, mpi.Irecv(c, []int{0}, 1-c.Rank(), 0), mpi.Isend(c, []int{1}, 1-c.Rank(), 0))
		}
		if c.Rank() == 1 {
			return finish(ctx, c, mpi.Irecv(c, []int{0}, 0, 0))
		}
		return finish(ctx, c, mpi.Irecv(c, []int{0}, 1, 0), mpi.Issend(c, make([]int, 5000), 1, 1), mpi.Irecv(c, []int{0}, 2, 0))
	}
	_, err := sim.Run(sim.Config{Seed: seed, Ranks: 3}, func(ctx context.Context, r *sim.Rank) error {
		if r.Number() == 2 {
			r.Sleep(time.Duration(r.Rand.IntN(2000)) * time.Microsecond)
			r.Kill(0, sim.WithProof)
		}
		for c := r.World; ; {
			ok := uint64(1)
			if err := step(ctx, c); err != nil {
				ok = 0
				c.Revoke()
			}
			ok, err := c.Agree(ctx, ok)
			if err != nil && !errors.Is(err, mpi.ErrPeerFailed) {
				return err
			}
			if ok == 1 {
				return nil
			}
			if c, err = c.Shrink(ctx); err != nil {
				return err
			}
		}
	})
	return err
}

func TestTheRevokeLoopDeadlocksWithWaitAllAndNotWithWaitAllOrError(t *testing.T) {
	err := revokeLoop(1, func(ctx context.Context, _ *mpi.Comm, reqs ...mpi.Request) error { return mpi.WaitAll(ctx, reqs...) })
	if err == nil || strings.Count(err.Error(), "waiting: in WaitAll on world") != 2 {
		t.Errorf("with WaitAll: %v", err)
	}
	sim.Seeds(t, 200, func(seed uint64) error { return revokeLoop(seed, finishStep) })
}

// In its first incarnation rank 1 sees the second receive fail first, or its context end. Its
// replacement finds all the messages there at once, and must see the same.
func TestWaitAllOrErrorHasTheSameOutcomesInAReplacement(t *testing.T) {
	sim.Seeds(t, 30, func(seed uint64) error {
		var incarnations [][]int
		result, err := sim.Run(sim.Config{Seed: seed, Ranks: 2, Calm: true, Replay: true}, func(ctx context.Context, r *sim.Rank) (err error) {
			if r.Number() == 0 {
				for _, m := range []struct{ tag, length int }{{1, 2}, {0, 2}, {2, 1}, {3, 1}} {
					r.Sleep(time.Second)
					err = errors.Join(err, mpi.Send(ctx, r.World, make([]int, m.length), 1, m.tag))
				}
				return errors.Join(err, lastOf2(mpi.Recv(ctx, r.World, make([]int, 4), 1, 0)))
			}
			reqs, _ := postReceives(r.World, 4)
			early, late := 100*time.Millisecond, time.Hour
			if r.Incarnation() > 0 {
				r.Sleep(time.Second)
				early, late = late, 0
			}
			var seen []int
			for _, limit := range []time.Duration{early, late, late, late} {
				limited, cancel := r.WithTimeout(ctx, limit)
				i, err := mpi.WaitAllOrError(limited, reqs...)
				cancel()
				if errors.Is(err, context.DeadlineExceeded) {
					i = -1
				}
				seen = append(seen, i)
			}
			incarnations = append(incarnations, seen)
			err = mpi.Send(ctx, r.World, seen, 0, 0)
			if r.Incarnation() == 0 {
				r.Sleep(time.Second)
				r.Kill(0, sim.WithProof)
			}
			return err
		})
		want := []int{-1, 1, 0, mpi.Undefined}
		if err == nil && (result.FellBack != "" || len(incarnations) != 2 || !slices.Equal(incarnations[0], want) || !slices.Equal(incarnations[1], want)) {
			err = fmt.Errorf("its incarnations saw %v; it fell back with %q", incarnations, result.FellBack)
		}
		return err
	})
}
