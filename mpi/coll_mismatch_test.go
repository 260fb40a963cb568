package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// A collectiveCall makes one collective with blocks of n elements.
type collectiveCall struct {
	name            string
	rooted, hasData bool
	call            func(ctx context.Context, c *mpi.Comm, n, root int) error
}

func collectiveCalls[T int64 | float64]() []collectiveCall {
	one := func(n int) []T { return make([]T, n) }
	all := func(c *mpi.Comm, n int) []T { return one(c.Size() * n) }
	each := func(c *mpi.Comm, n int) [][]T { return slices.Collect(slices.Chunk(all(c, n), n)) }
	type ctx = context.Context
	return []collectiveCall{
		{"Barrier", false, false, func(x ctx, c *mpi.Comm, _, _ int) error { return c.Barrier(x) }},
		{"Split", false, false, func(x ctx, c *mpi.Comm, _, _ int) error { _, err := c.Split(x, 0, 0); return err }},
		{"Bcast", true, true, func(x ctx, c *mpi.Comm, n, root int) error { return mpi.Bcast(x, c, one(n), root) }},
		{"Reduce", true, true, func(x ctx, c *mpi.Comm, n, root int) error { return mpi.Reduce(x, c, one(n), one(n), mpi.Sum, root) }},
		{"Gather", true, true, func(x ctx, c *mpi.Comm, n, root int) error { return mpi.Gather(x, c, one(n), all(c, n), root) }},
		{"Gatherv", true, true, func(x ctx, c *mpi.Comm, n, root int) error { return mpi.Gatherv(x, c, one(n), each(c, n), root) }},
		{"Scatter", true, true, func(x ctx, c *mpi.Comm, n, root int) error { return mpi.Scatter(x, c, all(c, n), one(n), root) }},
		{"Scatterv", true, true, func(x ctx, c *mpi.Comm, n, root int) error { return mpi.Scatterv(x, c, each(c, n), one(n), root) }},
		{"Allreduce", false, true, func(x ctx, c *mpi.Comm, n, _ int) error { return mpi.Allreduce(x, c, one(n), one(n), mpi.Sum) }},
		{"ReduceScatter", false, true, func(x ctx, c *mpi.Comm, n, _ int) error { return mpi.ReduceScatter(x, c, all(c, n), one(n), mpi.Sum) }},
		{"Scan", false, true, func(x ctx, c *mpi.Comm, n, _ int) error { return mpi.Scan(x, c, one(n), one(n), mpi.Sum) }},
		{"Allgather", false, true, func(x ctx, c *mpi.Comm, n, _ int) error { return mpi.Allgather(x, c, one(n), all(c, n)) }},
		{"Alltoall", false, true, func(x ctx, c *mpi.Comm, n, _ int) error { return mpi.Alltoall(x, c, all(c, n), all(c, n)) }},
		{"Alltoallv", false, true, func(x ctx, c *mpi.Comm, n, _ int) error { return mpi.Alltoallv(x, c, each(c, n), each(c, n)) }},
	}
}

// One rank differs from the others in one respect. Nobody may hang, and some
// call, or Close, must say what is wrong. Half of the jobs first set up their boards, if their rails allow.
func TestRanksThatDisagreeAboutACollectiveAreTold(t *testing.T) {
	calls, otherType := collectiveCalls[int64](), collectiveCalls[float64]()
	lengths := []int{1, 2, 9000}
	var boards atomic.Int32
	seeds := sim.Seeds(t, 200, func(seed uint64) error {
		surveys := seed%2 == 0
		pick := func(n int) int {
			seed = seed*6364136223846793005 + 1442695040888963407
			return int(seed >> 33 % uint64(n))
		}
		config := sim.Config{Seed: seed, Ranks: 2 + pick(8), Calm: true}
		kind, length, root, odd := pick(len(calls)), pick(3), pick(config.Ranks), pick(config.Ranks)
		oddCall, oddLength, oddRoot := calls[kind], length, root
		switch respect := pick(4); {
		case respect == 0 && oddCall.rooted:
			oddRoot = (root + 1 + pick(config.Ranks-1)) % config.Ranks
		case respect == 1 && oddCall.hasData:
			oddLength = (length + 1 + pick(2)) % 3
		case respect == 2 && oddCall.hasData:
			oddCall = otherType[kind]
		default:
			oddCall = calls[(kind+1+pick(len(calls)-1))%len(calls)]
		}
		var told error
		_, err := sim.Run(config, func(ctx context.Context, r *sim.Rank) error {
			var err error
			if surveys {
				board, err := r.World.Survey(ctx)
				if err = errors.Join(err, lastOf2(r.World.Agree(ctx, 0))); err != nil {
					return err
				}
				if board {
					boards.Add(1)
				}
			}
			if r.World.Rank() == odd {
				err = oddCall.call(ctx, r.World, lengths[oddLength], oddRoot)
			} else {
				err = calls[kind].call(ctx, r.World, lengths[length], root)
			}
			if err == nil {
				err = r.World.Barrier(ctx)
			}
			told = errors.Join(told, err, r.Close(ctx))
			return nil
		})
		if err = errors.Join(err, failsWith(told, mpi.ErrInvalid, mpi.ErrType, mpi.ErrUnfinished)); err != nil {
			return fmt.Errorf("%s(%d, root %d), but on rank %d %s(%d, root %d): %w",
				calls[kind].name, lengths[length], root, odd, oddCall.name, lengths[oddLength], oddRoot, err)
		}
		return nil
	})
	if seeds >= 100 && boards.Load() == 0 {
		t.Error("no job had a board")
	}
}

func TestRanksThatEachTakeAnotherForTheRootAreTold(t *testing.T) {
	errs := make([]error, 2)
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		errs[world.Rank()] = mpi.Bcast(ctx, world, []int{0}, 1-world.Rank())
		return failsWith(errs[world.Rank()], mpi.ErrRevoked)
	})
	if err := errors.Join(errs...); !errors.Is(err, mpi.ErrInvalid) || !strings.Contains(err.Error(), "called Bcast with another root") {
		t.Errorf("got %v", err)
	}
}

func TestALateRankIsNotAMismatch(t *testing.T) {
	sim.Seeds(t, 20, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			for _, each := range collectiveCalls[int64]() {
				r.Sleep(time.Duration(r.Rand.IntN(3)) * time.Second)
				if err := each.call(ctx, r.World, 2, 1); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	})
}

func TestAnAbandonedCollectiveRevokesItsCommunicator(t *testing.T) {
	ways := []func(ctx context.Context, c *mpi.Comm) error{
		func(ctx context.Context, c *mpi.Comm) error { return c.Barrier(ctx) },
		func(ctx context.Context, c *mpi.Comm) error { return waitCollective(ctx, c.Ibarrier()) },
		func(ctx context.Context, c *mpi.Comm) error {
			queued := c.Ibarrier()
			err := c.Barrier(ctx)
			_ = waitCollective(ctx, queued)
			return err
		},
	}
	sim.Seeds(t, 30, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 4}, func(ctx context.Context, r *sim.Rank) (err error) {
			switch r.World.Rank() {
			case 0:
				impatient, cancel := r.WithTimeout(ctx, time.Second)
				defer cancel()
				err = failsWith(ways[seed%3](impatient, r.World), context.DeadlineExceeded)
			case 1:
				_, err = mpi.Recv[byte](ctx, r.World, nil, mpi.AnySource, 0) // never joins
				err = failsWith(err, mpi.ErrRevoked)
			default:
				err = failsWith(r.World.Barrier(ctx), mpi.ErrRevoked)
			}
			_, agreeErr := r.World.Agree(ctx, 0) // keeps everybody from closing too soon
			return errors.Join(err, agreeErr)
		})
		return err
	})
}

func TestBadArgumentsToACollectiveAreRefusedAndHarmNothing(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		freed, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		if err := freed.Free(); err != nil {
			return err
		}
		buf := make([]int, 8)
		refusals := []error{
			mpi.Bcast(ctx, world, buf, -1),
			mpi.Bcast(ctx, world, buf, 2),
			mpi.Bcast(ctx, world, buf, mpi.AnySource),
			mpi.Bcast(ctx, world, []string{"text"}, 0),
			waitCollective(ctx, mpi.Ibcast(world, buf, 2)),
			waitCollective(ctx, mpi.Iallreduce(world, buf, buf, nil)),
			mpi.Allreduce(ctx, world, buf, buf, nil),
			mpi.Allreduce(ctx, world, buf[:2], buf[4:], mpi.Sum),
			mpi.Allreduce(ctx, world, buf[:4], buf[1:5], mpi.Sum),
			mpi.Reduce(ctx, world, buf, buf, mpi.Sum, 2),
			mpi.Scan(ctx, world, buf[1:5], buf[:4], mpi.Sum),
			mpi.ReduceScatter(ctx, world, buf, buf[:3], mpi.Sum),
			mpi.ReduceScatterv(ctx, world, buf, buf[:4], []int{8}, mpi.Sum),
			mpi.ReduceScatterv(ctx, world, buf, buf[:4], []int{-1, 9}, mpi.Sum),
			mpi.ReduceScatterv(ctx, world, buf, buf[:3], []int{3, 3}, mpi.Sum),
			mpi.ReduceScatterv(ctx, world, buf, buf[:3], []int{4, 4}, mpi.Sum),
			mpi.Allgather(ctx, world, buf[:3], buf),
			mpi.Allgatherv(ctx, world, buf, [][]int{buf}),
			mpi.Allgatherv(ctx, world, buf, [][]int{nil, nil}),
			mpi.Alltoall(ctx, world, buf[:3], buf[:3]),
			mpi.Alltoall(ctx, world, buf[:4], buf[2:6]),
			mpi.Alltoallv(ctx, world, nil, [][]int{nil, nil}),
			mpi.Alltoallv(ctx, world, [][]int{buf[:2], buf[4:6]}, [][]int{buf[1:3], buf[5:7]}),
		}
		for _, each := range collectiveCalls[int64]() {
			refusals = append(refusals, each.call(ctx, nil, 1, 0), each.call(ctx, freed, 1, 0))
		}
		for i, err := range refusals {
			if _, described := errors.AsType[*mpi.Error](err); !described || !errors.Is(err, mpi.ErrInvalid) {
				return fmt.Errorf("call %d: %w", i, failsWith(err))
			}
		}
		return tryCollectives(ctx, world, 7, 3)
	})
}

func TestABufferThatOnlyTheRootKnowsToBeWrongRevokes(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		want := mpi.ErrRevoked
		if world.Rank() == 0 {
			want = mpi.ErrInvalid
		}
		err := failsWith(mpi.Scatter(ctx, world, make([]int, 2), make([]int, 1), 0), want)
		_, agreeErr := world.Agree(ctx, 0)
		return errors.Join(err, agreeErr)
	})
}
