package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// reductionNames lists the collectives that reduceBy makes.
var reductionNames = []string{"Allreduce", "Iallreduce", "Reduce", "ReduceScatter", "ReduceScatterv", "Scan", "Exscan"}

func reduceBy(ctx context.Context, c *mpi.Comm, name string, n, root int, op mpi.Op[int]) error {
	all := make([]int, n*c.Size())
	switch name {
	case "Allreduce":
		return mpi.Allreduce(ctx, c, all, all, op)
	case "Iallreduce":
		return waitCollective(ctx, mpi.Iallreduce(c, all, all, op))
	case "Reduce":
		return mpi.Reduce(ctx, c, all, all, op, root)
	case "ReduceScatter":
		return mpi.ReduceScatter(ctx, c, all, all[:n], op)
	case "ReduceScatterv":
		return mpi.ReduceScatterv(ctx, c, all, all[:n], slices.Repeat([]int{n}, c.Size()), op)
	case "Scan":
		return mpi.Scan(ctx, c, all, all, op)
	}
	return mpi.Exscan(ctx, c, all, all, op)
}

// reduceWithOps runs a random reduction, in which two ranks give first and second,
// and each of the others gives first or a closure. It returns the ranks' errors.
func reduceWithOps(seed uint64, first, second mpi.Op[int]) (told, err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	ops := make([]mpi.Op[int], 2+random.IntN(8))
	for i := range ops {
		ops[i] = func(acc, in []int) { first(acc, in) }
		if random.IntN(4) == 0 {
			ops[i] = first
		}
	}
	order := random.Perm(len(ops))
	ops[order[0]], ops[order[1]] = first, second
	name, n, root := reductionNames[random.IntN(len(reductionNames))], []int{0, 1, 5000}[random.IntN(3)], random.IntN(len(ops))
	_, err = sim.Run(sim.Config{Seed: seed, Ranks: len(ops), Calm: true}, func(ctx context.Context, r *sim.Rank) error {
		if err := r.World.Pretend(ctx, rand.New(rand.NewPCG(seed, 1))); err != nil {
			told = errors.Join(told, failsWith(err, mpi.ErrRevoked)) // another rank has gone ahead
			return nil
		}
		r.Sleep(time.Duration(r.Rand.IntN(2)) * 2 * time.Second) // the watchdogs then compare the calls too
		err := reduceBy(ctx, r.World, name, n, root, ops[r.World.Rank()])
		if err == nil {
			err = r.World.Barrier(ctx)
		}
		closeErr := r.Close(ctx)
		told = errors.Join(told, err, closeErr)
		return nil
	})
	return told, err
}

func TestRanksThatGiveDifferentOperationsAreToldBoth(t *testing.T) {
	sim.Seeds(t, 200, func(seed uint64) error {
		told, err := reduceWithOps(seed, mpi.Sum, mpi.Max)
		if text := fmt.Sprint(told); !errors.Is(told, mpi.ErrInvalid) || !strings.Contains(text, "Sum") || !strings.Contains(text, "Max") {
			return fmt.Errorf("the ranks were told: %s", text)
		}
		return err
	})
}

func TestACustomOperationGoesWithAnyOther(t *testing.T) {
	sim.Seeds(t, 100, func(seed uint64) error {
		return errors.Join(reduceWithOps(seed, mpi.Sum, func(acc, in []int) { mpi.Max(acc, in) }))
	})
}

func TestASumOfBytesIsNotASumOfIntegers(t *testing.T) {
	run := func(ofBytes mpi.Op[byte]) error {
		return mpi.RunLocal(t.Context(), 2, func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == 0 {
				return mpi.Allreduce(ctx, c, make([]byte, 8), make([]byte, 8), ofBytes)
			}
			return mpi.Allreduce(ctx, c, []int64{1}, []int64{0}, mpi.Sum)
		}, mpi.WithEnv(nil))
	}
	expectCause(t, run(mpi.Sum), mpi.ErrType, "Sum")
	if err := run(func(_, _ []byte) {}); err != nil {
		t.Errorf("with a custom operation on the bytes: %v", err)
	}
}
