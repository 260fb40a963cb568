package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/railyard-mpi/railyard/mpi"
)

type halfFloat interface {
	~uint16
	Float32() float32
}

// reduceHalvesOf tries every reduction on five ranks. Adding 1 to big changes nothing in the format,
// so the sums are right only if they are rounded once.
func reduceHalvesOf[H halfFloat](ctx context.Context, c *mpi.Comm, of func(float32) H, big float32) error {
	var errs []error
	me := c.Rank()
	for _, n := range []int{5, 20_000} {
		send := slices.Repeat([]H{of(1)}, n)
		if me == 0 {
			send = slices.Repeat([]H{of(big)}, n)
		}
		check := func(name string, length int, want float32, call func(recv []H) error) {
			recv := make([]H, length)
			if err := errors.Join(call(recv), sameElements(recv, slices.Repeat([]H{of(want)}, length))); err != nil {
				errs = append(errs, fmt.Errorf("%s of %d %T: %w", name, n, send[0], err))
			}
		}
		only := func(here bool) int { return map[bool]int{true: n}[here] }
		counts := []int{0, n - 3, 1, 0, 2}
		check("Allreduce", n, big+4, func(recv []H) error { return mpi.Allreduce(ctx, c, send, recv, mpi.Sum) })
		check("Iallreduce in place", n, big+4, func(recv []H) error {
			copy(recv, send)
			return mpi.WaitAll(ctx, mpi.Iallreduce(c, recv, recv, mpi.Sum))
		})
		check("AllreduceInit", n, big+4, func(recv []H) error {
			p := mpi.AllreduceInit(c, send, recv, mpi.Sum)
			return errors.Join(p.Start(), mpi.WaitAllPersistent(ctx, p), p.Start(), mpi.WaitAllPersistent(ctx, p))
		})
		check("AllreduceOne", 1, big+4, func(recv []H) (err error) {
			recv[0], err = mpi.AllreduceOne(ctx, c, send[0], mpi.Sum)
			return err
		})
		check("Reduce", only(me == 3), big+4, func(recv []H) error { return mpi.Reduce(ctx, c, send, recv, mpi.Sum, 3) })
		check("ReduceScatter", n/5, big+4, func(recv []H) error { return mpi.ReduceScatter(ctx, c, send, recv, mpi.Sum) })
		check("ReduceScatterv", counts[me], big+4, func(recv []H) error { return mpi.ReduceScatterv(ctx, c, send, recv, counts, mpi.Sum) })
		check("ReduceScatterv to one", only(me == 1), big+4, func(recv []H) error {
			return mpi.ReduceScatterv(ctx, c, send, recv, []int{0, n, 0, 0, 0}, mpi.Sum)
		})
		check("Scan", n, big+float32(me), func(recv []H) error { return mpi.Scan(ctx, c, send, recv, mpi.Sum) })
		check("Exscan", only(me > 0), big+float32(me-1), func(recv []H) error { return mpi.Exscan(ctx, c, send, recv, mpi.Sum) })

		// As integers the negative ones would be the greatest.
		signed := slices.Repeat([]H{of([]float32{-3, 2, -1, 0.5, 4}[me])}, n)
		check("Prod", n, 12, func(recv []H) error { return mpi.Allreduce(ctx, c, signed, recv, mpi.Prod) })
		check("Min", n, -3, func(recv []H) error { return mpi.Allreduce(ctx, c, signed, recv, mpi.Min) })
		check("Max", n, 4, func(recv []H) error { return mpi.Allreduce(ctx, c, signed, recv, mpi.Max) })
		check("a program's Op", n, 2.5, func(recv []H) error {
			return mpi.Allreduce(ctx, c, signed, recv, func(acc, in []H) { mpi.Sum(acc, in) })
		})
		least, err := mpi.AllreduceOne(ctx, c, mpi.Located[H]{Value: signed[0], Index: me}, mpi.MinLoc)
		errs = append(errs, err, sameElements([]int{least.Index}, []int{0}))
	}
	return errors.Join(errs...)
}

func TestHalvesAreReducedAsFloatsAndRoundedOnce(t *testing.T) {
	onRanks(t, 5, func(ctx context.Context, world *mpi.Comm) error {
		err := errors.Join(reduceHalvesOf(ctx, world, mpi.NewFloat16, 2048), reduceHalvesOf(ctx, world, mpi.NewBFloat16, 256),
			reduceHalvesOf(ctx, world, float16.Fromfloat32, 2048))
		inter, _, other, interErr := connectGroups(ctx, world, []int{0, 3}, []int{1, 2, 4})
		sum, sumErr := mpi.AllreduceOne(ctx, inter, mpi.NewFloat16(1), mpi.Sum)
		expectEqual(t, sum.Float32(), float32(len(other)))
		return errors.Join(err, interErr, sumErr)
	})
}

func TestFloat16IsThatOfTheUsualLibrary(t *testing.T) {
	for bits := range math.MaxUint16 + 1 {
		want := float16.Frombits(uint16(bits)).Float32()
		between := math.Float32frombits(math.Float32bits(want) + 1<<12) // a tie, for a normal number
		if got := mpi.Float16(bits).Float32(); got != want && !math.IsNaN(float64(want)) {
			t.Fatalf("%#x is %v, want %v", bits, got, want)
		}
		if got, want := mpi.NewFloat16(between), float16.Fromfloat32(between); uint16(got) != want.Bits() && !want.IsNaN() {
			t.Fatalf("%v is %#x, want %#x", between, got, want.Bits())
		}
	}
	one := float16.Fromfloat32(1)
	checkOp(t, "Sum", mpi.Sum, []float16.Float16{one}, []float16.Float16{one}, []float16.Float16{float16.Fromfloat32(2)})
}

// A bf16 has no method that shows its format.
type bf16 uint16

func TestHalvesOfAnUnknownFormatAreRefused(t *testing.T) {
	ctx, c, buf := t.Context(), soleRank(t), []bf16{0x3f80}
	for _, op := range []mpi.Op[bf16]{mpi.Sum[bf16], mpi.Prod[bf16], mpi.Min[bf16], mpi.Max[bf16]} {
		expectCause(t, mpi.Allreduce(ctx, c, buf, buf, op), mpi.ErrInvalid, "method Float32")
	}
	expectCause(t, errors.Join(mpi.Allreduce(ctx, c, buf, buf, mpi.BitOr), mpi.Bcast(ctx, c, buf, 0)), nil)
	w, region := soleWindow(t, buf)
	expectCause(t, mpi.Accumulate(ctx, w, []bf16{0x3f80}, region, 0, mpi.AtomicSum), mpi.ErrInvalid)
	expectCause(t, lastOf2(mpi.FetchAndAdd(ctx, w, 0x3f80, region, 0)), mpi.ErrInvalid)
	expectEqual(t, buf, []bf16{0x3f80})
}

func TestRanksThatDifferInTheFormatOfHalvesAreTold(t *testing.T) {
	for _, odd := range []func(context.Context, *mpi.Comm) error{
		func(ctx context.Context, c *mpi.Comm) error {
			return lastOf2(mpi.AllreduceOne(ctx, c, mpi.BFloat16(0), mpi.Sum))
		},
		func(ctx context.Context, c *mpi.Comm) error {
			return lastOf2(mpi.AllreduceOne(ctx, c, uint16(0), mpi.Sum))
		},
		func(ctx context.Context, c *mpi.Comm) error {
			return lastOf2(mpi.AllreduceOne(ctx, c, float32(0), mpi.Sum))
		},
	} {
		err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
			if world.Rank() == 1 {
				return odd(ctx, world)
			}
			return lastOf2(mpi.AllreduceOne(ctx, world, mpi.Float16(0), mpi.Sum))
		}, mpi.WithEnv(nil))
		expectCause(t, failsWith(err, mpi.ErrType, mpi.ErrInvalid), nil)
	}
}

func accumulateHalves[H halfFloat](ctx context.Context, c *mpi.Comm, of func(float32) H) error {
	w, memory, err := allocWindow[H](ctx, c, 3)
	if err != nil {
		return err
	}
	err = errors.Join(w.Fence(ctx), mpi.Accumulate(ctx, w, []H{of(1.5)}, w.Region(0), 0, mpi.AtomicSum),
		mpi.Accumulate(ctx, w, []H{of(-float32(c.Rank()))}, w.Region(0), 1, mpi.AtomicMin),
		lastOf2(mpi.FetchAndAdd(ctx, w, of(1), w.Region(0), 2)), w.Fence(ctx))
	if c.Rank() == 0 {
		err = errors.Join(err, sameElements(memory, []H{of(4.5), of(-2), of(3)}))
	}
	return errors.Join(err, w.Free(ctx))
}

func TestAWindowAccumulatesHalvesAsFloats(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		return errors.Join(accumulateHalves(ctx, world, mpi.NewFloat16), accumulateHalves(ctx, world, mpi.NewBFloat16),
			accumulateHalves(ctx, world, float16.Fromfloat32))
	})
}
