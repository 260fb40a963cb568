package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// largeAffines is a length at which the collectives work in blocks, on up to 32
// ranks.
const largeAffines = 5471

func TestCollectivesMatchASerialReference(t *testing.T) {
	for ranks := 1; ranks <= 17; ranks++ {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
				return tryCollectives(ctx, world, 1, 0, 1, 77, 801, largeAffines)
			})
		})
	}
}

func TestReductionsWorkInPiecesOnHugeVectors(t *testing.T) {
	const ranks = 3
	mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
		x := trial{c: world, seed: 2, n: ranks<<20/12 + 1001, root: 1, inPlace: world.Rank() == 1}
		for _, each := range collectiveTrials {
			if slices.Contains([]string{"Allreduce", "Reduce", "ReduceScatter", "Exscan"}, each.name) {
				if err := each.run(ctx, x); err != nil {
					return fmt.Errorf("%s: %w", each.name, err)
				}
			}
		}
		return nil
	})
}

func TestALargeBroadcastReachesEveryRankFromEveryRoot(t *testing.T) {
	for _, ranks := range []int{3, 4, 7} {
		mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
			for root := range ranks {
				x := trial{c: world, n: ranks<<15/12 + 5, root: root}
				if err := x.bcast(func(buf []affine) error { return mpi.Bcast(ctx, world, buf, root) }); err != nil {
					return fmt.Errorf("root %d: %w", root, err)
				}
			}
			return nil
		})
	}
}

func TestCollectivesWorkOnMoreRanksThanTheyTalkToAtOnce(t *testing.T) {
	mpitest.Run(t, 37, func(ctx context.Context, world *mpi.Comm) error {
		return tryCollectives(ctx, world, 3, 40, 1700)
	})
}

func TestCollectivesSurviveInjectedFaults(t *testing.T) {
	faults := mpitest.Options(mpi.WithFaults("drop=0.01,dup=0.01,reorder=0.01,corrupt=0.01,seed=7"))
	for _, ranks := range []int{2, 5} {
		mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
			return tryCollectives(ctx, world, 4, 0, 7, largeAffines)
		}, faults)
	}
}

func TestCollectivesMatchTheReferenceOnAHostileNetwork(t *testing.T) {
	sim.Seeds(t, 18, func(seed uint64) error {
		lengths := []int{0, 1 + int(seed)*7%90, largeAffines}
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 1 + int(seed%17)}, func(ctx context.Context, r *sim.Rank) error {
			return tryCollectives(ctx, r.World, seed, lengths[seed%3])
		})
		return err
	})
}

// A collective during which a rank dies gives the right result or says so, and the survivors go on.
func TestCollectivesMatchTheReferenceWhileRanksDie(t *testing.T) {
	var interrupted atomic.Int64
	sim.Seeds(t, 32, func(seed uint64) error {
		ranks := 2 + int(seed%16)
		random := rand.New(rand.NewPCG(seed, 0))
		victims, n := random.Perm(ranks)[:min(1+random.IntN(2), ranks-1)], []int{3, 70, 900}[random.IntN(3)]
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			if slices.Contains(victims, r.Number()) {
				r.Kill(r.Rand.IntN(1000), ranks < 5 || r.Rand.IntN(4) > 0)
			}
			for c := r.World; ; interrupted.Inc() {
				var right uint64
				if err := tryCollectives(ctx, c, seed, n); err == nil {
					right = 1
				} else if err := failsWith(err, mpi.ErrPeerFailed, mpi.ErrRevoked); err != nil {
					return err
				} else {
					c.Revoke()
				}
				right, err := c.Agree(ctx, right)
				if right == 1 && (err == nil || errors.Is(err, mpi.ErrPeerFailed)) {
					return nil
				}
				if c, err = c.Shrink(ctx); err != nil {
					return err
				}
			}
		})
		return err
	})
	if interrupted.Load() == 0 {
		t.Error("no death interrupted a collective")
	}
}

func TestCollectivesWorkAcrossProcesses(t *testing.T) {
	for _, transports := range []string{"", "tcp"} {
		t.Run("transports="+transports, func(t *testing.T) {
			mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
				return tryCollectives(ctx, world, 5, 0, 5, 4*largeAffines)
			}, mpitest.Processes(), mpitest.Env("RAILYARD_TRANSPORTS="+transports))
		})
	}
}

func TestElementsWithoutBytesCanBeCollected(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		one, three, nothing := make([]struct{}, 1), make([]struct{}, 3), func(_, _ []struct{}) {}
		return errors.Join(
			mpi.Allreduce(ctx, world, three, three, nothing),
			mpi.ReduceScatter(ctx, world, three, one, nothing),
			mpi.Allgather(ctx, world, one, three),
			mpi.Alltoall(ctx, world, three, three),
		)
	})
}

func TestNobodyLeavesABarrierBeforeAllHaveEntered(t *testing.T) {
	for seed := range uint64(6) {
		for _, ranks := range []int{2, 3, 8, 11} {
			var entered atomic.Int64
			mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
				if err := world.Pretend(ctx, rand.New(rand.NewPCG(seed, 0))); err != nil {
					return err
				}
				for round := 1; round <= 30; round++ {
					entered.Inc()
					if err := world.Barrier(ctx); err != nil {
						return err
					}
					if n := int(entered.Load()); n < round*ranks {
						return fmt.Errorf("left barrier %d after only %d entries", round, n)
					}
				}
				return nil
			})
		}
	}
}

func TestAReproducibleSumHasTheSameBitsOnEveryRankAndPlacement(t *testing.T) {
	for _, ranks := range []int{2, 3, 6, 13} {
		for _, n := range []int{100, 9001} {
			sums := make([][]float64, 2*ranks)
			for i := range 2 {
				mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
					if err := world.Pretend(ctx, rand.New(rand.NewPCG(uint64(n), uint64(i)))); err != nil {
						return err
					}
					random, sum := rand.New(rand.NewPCG(6, uint64(world.Rank()))), make([]float64, n)
					for i := range sum {
						sum[i] = math.Ldexp(random.NormFloat64(), random.IntN(40))
					}
					sums[i*ranks+world.Rank()] = sum
					return mpi.Allreduce(ctx, world, sum, sum, mpi.Sum)
				}, mpitest.Options(mpi.WithReproducible(true)))
			}
			if len(slices.CompactFunc(sums, slices.Equal)) != 1 {
				t.Errorf("%d ranks, %d elements: the sums differ", ranks, n)
			}
		}
	}
}

func TestNonblockingCollectivesQueueBeforeABlockingOne(t *testing.T) {
	sim.Seeds(t, 40, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			world, size := r.World, r.World.Size()
			var requests []mpi.Request
			var got, want []int
			for i := range 6 {
				want = append(want, i*size, i%size)
				got = append(got, i, world.Rank())
			}
			for i := range 6 {
				sum, told := got[2*i:][:1], got[2*i+1:][:1]
				requests = append(requests, mpi.Iallreduce(world, sum, sum, mpi.Sum), world.Ibarrier(), mpi.Ibcast(world, told, i%size))
			}
			last := []int{world.Rank()}
			err := mpi.Allreduce(ctx, world, last, last, mpi.Max)
			slices.Reverse(requests)
			err = errors.Join(err, mpi.WaitAll(ctx, requests...))
			return errors.Join(err, sameElements(got, want), sameElements(last, []int{size - 1}))
		})
		return err
	})
}

func TestANonblockingCollectiveProceedsWhileItsRankDoesSomethingElse(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		// Each rank waits for the one before it to be through the barrier.
		barrier := world.Ibarrier()
		if world.Rank() > 0 {
			if _, err := mpi.Recv[byte](ctx, world, nil, mpi.AnySource, mpi.AnyTag); err != nil {
				return err
			}
		}
		if err := waitCollective(ctx, barrier); err != nil || world.Rank() == 3 {
			return err
		}
		return mpi.Send[byte](ctx, world, nil, world.Rank()+1, 0)
	})
}

func TestANonblockingCollectiveOutlivesFree(t *testing.T) {
	sim.Seeds(t, 10, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			dup, err := r.World.Dup(ctx)
			if err != nil {
				return err
			}
			count := []int{1}
			request := mpi.Iallreduce(dup, count, count, mpi.Sum)
			err = errors.Join(dup.Free(), waitCollective(ctx, request))
			return errors.Join(err, sameElements(count, []int{r.World.Size()}))
		})
		return err
	})
}

func TestCollectivesFailOnceTheRuntimeIsClosed(t *testing.T) {
	for ranks := 1; ranks <= 2; ranks++ {
		_, err := sim.Run(sim.Config{Seed: 1, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			errs := r.Close(ctx)
			for range 2 {
				_, agreeErr := r.World.Agree(ctx, 0)
				for _, err := range []error{r.World.Barrier(ctx), waitCollective(ctx, r.World.Ibarrier()), r.World.Barrier(ctx), agreeErr} {
					errs = errors.Join(errs, failsWith(err, mpi.ErrClosed))
				}
			}
			return errs
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestTwoBlockingCollectivesAtOnceAreInvalid(t *testing.T) {
	refused := make(chan struct{})
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			<-refused
			return world.Barrier(ctx)
		}
		first := make(chan error)
		go func() { first <- world.Barrier(ctx) }()
		for world.OpenCollective() != "Barrier" {
			runtime.Gosched()
		}
		err := errors.Join(failsWith(world.Barrier(ctx), mpi.ErrInvalid), failsWith(waitCollective(ctx, world.Ibarrier()), mpi.ErrInvalid))
		close(refused)
		return errors.Join(err, <-first)
	})
}

func TestCollectivesDoNotAllocate(t *testing.T) {
	const runs = 200
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) (err error) {
		send, recv := make([]float64, 2), make([]float64, 2)
		large := make([]float64, 8<<10)
		step := func() {
			err = errors.Join(err,
				mpi.Allreduce(ctx, world, large, large, mpi.Sum),
				mpi.Allreduce(ctx, world, send, recv, mpi.Sum),
				world.Barrier(ctx),
				mpi.Bcast(ctx, world, recv, 0),
				mpi.Allgather(ctx, world, send[:1], recv),
				mpi.Alltoall(ctx, world, send, recv),
				mpi.ReduceScatter(ctx, world, send, recv[:1], mpi.Max),
			)
		}
		if world.Rank() == 1 {
			for range runs + 1 {
				step()
			}
		} else if n := testing.AllocsPerRun(runs, step); n > 0 {
			return fmt.Errorf("%v allocations for each round", n)
		}
		return err
	})
}

// failsWith returns nil if err is any of the causes.
func failsWith(err error, causes ...error) error {
	if slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		return nil
	}
	return fmt.Errorf("got error %v, want one of %q", err, causes) //nolint:errorlint // err is not the cause, and may be nil
}
