package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// A windowRail is a way for accesses to travel.
type windowRail struct {
	name         string
	linux        bool
	heap, shared bool // whether remote memory serves the Go heap, and Alloc
	options      []mpitest.Option
}

func windowRails() []windowRail {
	processes := func(env ...string) []mpitest.Option {
		return []mpitest.Option{mpitest.Processes(), mpitest.Env(env...)}
	}
	return []windowRail{
		{"local", false, true, true, []mpitest.Option{mpitest.Options(mpi.WithEnv(nil))}},
		{"local-tcp", false, false, false, []mpitest.Option{mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports("tcp"))}},
		{"shm", true, false, true, processes("RAILYARD_TRANSPORTS=shm")}, // the machine may refuse CMA
		{"shm-without-cma", true, false, true, processes("RAILYARD_TRANSPORTS=shm", "RAILYARD_SHM_CMA=off")},
		{"tcp", false, false, false, processes("RAILYARD_TRANSPORTS=tcp", "GOMAXPROCS=1")},
	}
}

func onWindowRails(t *testing.T, f func(*testing.T, windowRail)) {
	for _, rail := range windowRails() {
		t.Run(rail.name, func(t *testing.T) {
			if rail.linux && runtime.GOOS != "linux" {
				t.Skip("shm needs Linux")
			}
			f(t, rail)
		})
	}
}

func TestPutAndGetMoveEveryLengthAndNothingElse(t *testing.T) {
	t.Parallel()
	onWindowRails(t, func(t *testing.T, rail windowRail) {
		mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
			const length = 300_002
			shared, err := mpi.Alloc[int32](c, length)
			if err != nil {
				return err
			}
			return errors.Join(exchangeLengths(ctx, c, make([]int32, length), rail.heap), exchangeLengths(ctx, c, shared, rail.shared), mpi.Free(c, shared))
		}, rail.options...)
	})
}

func exchangeLengths(ctx context.Context, c *mpi.Comm, memory []int32, direct bool) error {
	w, err := mpi.NewWindow(ctx, c, memory)
	if err != nil {
		return err
	}
	before, theirs := c.Runtime().Dump().Stats, w.Region(1-c.Rank())
	for _, n := range []int{0, 1, 31, 33, 2049, 16_384, 16_385, len(memory) - 2} {
		values, got := make([]int32, n), make([]int32, n+2)
		for i := range values {
			values[i] = int32(n + i)
		}
		want := slices.Concat([]int32{0}, values, []int32{0})
		if err := mpi.PutNotify(ctx, w, values, theirs, 1, n); err != nil {
			return err
		}
		if status, err := w.WaitNotify(ctx, mpi.AnySource, mpi.AnyTag); err != nil || status != (mpi.Status{Source: theirs.Rank(), Tag: n}) {
			return errors.Join(fmt.Errorf("the notification of %d elements is %+v", n, status), err)
		}
		if !slices.Equal(memory[:n+2], want) {
			return fmt.Errorf("a put of %d elements was not there when it was notified", n)
		}
		mpi.Iget(w, got, theirs, 0)
		if err := w.Fence(ctx); err != nil || !slices.Equal(got, want) {
			return errors.Join(fmt.Errorf("a get of %d elements is wrong", n), err)
		}
	}
	if after := c.Runtime().Dump().Stats; direct && after.AccessesFramed != before.AccessesFramed {
		return fmt.Errorf("%d accesses did without remote memory", after.AccessesFramed-before.AccessesFramed)
	}
	return w.Free(ctx)
}

func TestAtomicsFromManyGoroutinesLoseNothingWhileTheTargetComputes(t *testing.T) {
	t.Parallel()
	const ranks, goroutines, each, sums = 3, 3, 8, 9000
	onWindowRails(t, func(t *testing.T, rail windowRail) {
		mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) error {
			memory := make([]int64, 2+sums)
			w, err := mpi.NewWindow(ctx, c, memory)
			if err != nil {
				return err
			}
			const total = (ranks - 1) * goroutines * each
			target, errs := w.Region(0), make([]error, goroutines)
			var done mpi.Request
			if c.Rank() == 0 {
				// Only the background goroutine is left to serve the others.
				done = mpi.Irecv[byte](c, nil, 1, 0)
				<-done.Done()
			} else {
				var workers sync.WaitGroup
				for g := range goroutines {
					workers.Go(func() {
						for i := 0; i < each && errs[g] == nil; i++ {
							errs[g] = countThreeWays(ctx, w, target, sums)
						}
					})
				}
				workers.Wait()
				if c.Rank() == 1 {
					errs = append(errs, mpi.Send[byte](ctx, c, nil, 0, 0))
				}
			}
			if err := errors.Join(append(errs, mpi.WaitAll(ctx, done), w.Fence(ctx))...); err != nil {
				return err
			}
			got := make([]int64, len(memory))
			if err := mpi.AtomicGet(ctx, w, got, target, 0); err != nil || !slices.Equal(got, slices.Repeat([]int64{total}, len(got))) {
				return errors.Join(fmt.Errorf("the counts start with %v, want %d throughout", got[:4], total), err)
			}
			return w.Free(ctx)
		}, rail.options...)
	})
}

// countThreeWays adds one to each element of the target.
func countThreeWays(ctx context.Context, w *mpi.Window[int64], target mpi.Region, sums int) error {
	mpi.Iaccumulate(w, slices.Repeat([]int64{1}, sums), target, 2, mpi.AtomicSum)
	guess, err := mpi.FetchAndAdd(ctx, w, 1, target, 0)
	for swapped := false; err == nil && !swapped; {
		expected := guess
		guess, err = mpi.CompareAndSwap(ctx, w, expected, expected+1, target, 1)
		swapped = guess == expected
	}
	return err
}

func TestARegionCanBeUsedUntilItIsDetached(t *testing.T) {
	t.Parallel()
	onWindowRails(t, func(t *testing.T, rail windowRail) {
		mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
			w, err := mpi.NewWindow[byte](ctx, c, nil)
			for round := 0; round < 20 && err == nil; round++ {
				err = detachUnderFire(ctx, w, 1<<round)
			}
			return errors.Join(err, w.Free(ctx))
		}, rail.options...)
	})
}

// detachUnderFire has rank 1 put to a region of rank 0 until that is detached.
func detachUnderFire(ctx context.Context, w *mpi.Window[byte], size int) (err error) {
	c, region, memory, last := w.Comm(), make([]mpi.Region, 1), make([]byte, size), []byte{0}
	if c.Rank() == 0 {
		region[0], err = w.Attach(memory)
	}
	if err = errors.Join(err, mpi.Bcast(ctx, c, region, 0)); err != nil {
		return err
	}
	if c.Rank() == 1 {
		for err = mpi.PutNotify(ctx, w, memory, region[0], 0, 0); err == nil; {
			if err = mpi.Put(ctx, w, slices.Repeat([]byte{last[0] + 1}, size), region[0], 0); err == nil {
				last[0]++
			}
			runtime.Gosched()
		}
		if !errors.Is(err, mpi.ErrDetached) {
			return err
		}
		return mpi.Bcast(ctx, c, last, 1)
	}
	if err := errors.Join(lastOf2(w.WaitNotify(ctx, 1, 0)), w.Detach(ctx, region[0])); err != nil {
		return err
	}
	detached := slices.Clone(memory)
	if err := mpi.Bcast(ctx, c, last, 1); err != nil {
		return err
	}
	if want := slices.Repeat(last, size); !slices.Equal(detached, want) || !slices.Equal(memory, want) {
		return fmt.Errorf("a region of %d bytes does not hold just the last put that succeeded", size)
	}
	return nil
}

func TestADeadTargetFailsAccessesAndHoldsUpNoFree(t *testing.T) {
	t.Parallel()
	onWindowRails(t, func(t *testing.T, rail windowRail) {
		mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
			w, err := mpi.NewWindow(ctx, c, make([]int64, 1<<16))
			if err != nil {
				return err
			}
			buf, theirs := make([]int64, 1<<15), w.Region(1-c.Rank())
			if c.Rank() == 1 {
				if err := errors.Join(mpi.Put(ctx, w, buf, theirs, 0), lastOf2(w.WaitNotify(ctx, 0, 0))); err != nil {
					return err
				}
				mpitest.Die(ctx)
			}
			for err = mpi.PutNotify(ctx, w, buf, theirs, 0, 0); err == nil; {
				mpi.Iput(w, buf, theirs, 0)
				mpi.Iaccumulate(w, buf, theirs, len(buf), mpi.AtomicMax)
				err = w.FlushAll(ctx)
			}
			for _, err := range []error{err, mpi.Get(ctx, w, buf, theirs, 0), w.Free(ctx)} {
				if !errors.Is(err, mpi.ErrPeerFailed) {
					return errors.Join(errors.New("want ErrPeerFailed"), err)
				}
			}
			return nil
		}, append(rail.options, mpitest.ExpectDeath(1))...)
	})
}

func soleWindow[T any](t *testing.T, memory []T) (*mpi.Window[T], mpi.Region) {
	t.Helper()
	w, err := mpi.NewWindow(t.Context(), soleRank(t), memory)
	if err != nil {
		t.Fatal(err)
	}
	return w, w.Region(0)
}

func TestABadAccessIsNamedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	ctx, memory, buf := t.Context(), make([]float64, 6), []float64{1, 2}
	w, own := soleWindow(t, memory[1:5])
	other, err := mpi.NewWindow(ctx, w.Comm(), memory)
	expectCause(t, err, nil)
	gone, err := w.Attach(memory)
	expectCause(t, errors.Join(err, mpi.Get(ctx, w, make([]float64, 1), gone, 0), w.Detach(ctx, gone)), nil)

	for _, offset := range []int{-1, 3, 5, math.MaxInt, math.MinInt} {
		expectCause(t, mpi.Put(ctx, w, buf, own, offset), mpi.ErrInvalid, "Put", "out of bounds", "the region has 4")
		expectCause(t, mpi.Accumulate(ctx, w, buf, own, offset, mpi.AtomicSum), mpi.ErrInvalid, "out of bounds")
	}
	expectCause(t, lastOf2(mpi.FetchAndAdd(ctx, w, 1, own, 4)), mpi.ErrInvalid, "FetchAndAdd", "out of bounds")
	expectCause(t, mpi.Put(ctx, w, buf, gone, 0), mpi.ErrDetached, "region 1 of rank 0")
	expectCause(t, mpi.Accumulate(ctx, w, buf, gone, 0, mpi.AtomicSum), mpi.ErrDetached)
	expectCause(t, w.Detach(ctx, gone), mpi.ErrDetached)
	expectCause(t, w.Detach(ctx, other.Region(0)), mpi.ErrInvalid)
	expectCause(t, mpi.Put(ctx, w, buf, other.Region(0), 0), mpi.ErrInvalid, "not of this window")
	expectCause(t, mpi.Put(ctx, w, buf, mpi.Region{}, 0), mpi.ErrInvalid, "not of this window")
	expectCause(t, mpi.Put(ctx, w, buf, w.Region(-1), 0), mpi.ErrInvalid, "a rank from 0 to 0")
	expectCause(t, mpi.Put(ctx, w, buf, w.Region(mpi.ProcNull), 99), nil)
	expectCause(t, mpi.PutNotify(ctx, w, buf, own, 0, -1), mpi.ErrInvalid, "tag")
	expectCause(t, mpi.Accumulate(ctx, w, buf, own, 0, mpi.AtomicXor), mpi.ErrInvalid, "AtomicXor does not apply to float64")
	expectCause(t, mpi.GetAccumulate(ctx, w, buf, buf, own, 0, mpi.AtomicSum), mpi.ErrInvalid, "overlap")
	expectCause(t, mpi.GetAccumulate(ctx, w, buf, nil, own, 0, mpi.AtomicSum), mpi.ErrInvalid, "old has 0 elements")
	expectCause(t, mpi.Put(endedContext(t), w, buf, own, 0), context.Canceled)
	expectCause(t, w.Flush(ctx, 1), mpi.ErrInvalid)
	other.Comm().Revoke()
	expectCause(t, mpi.Put(ctx, other, buf, other.Region(0), 0), mpi.ErrRevoked)

	expectCause(t, w.Free(ctx), nil)
	for _, w := range []*mpi.Window[float64]{w, nil, {}} {
		for _, err := range []error{
			mpi.Put(ctx, w, buf, own, 0), lastOf2(mpi.Iget(w, buf, own, 0).Wait(ctx)), lastOf2(mpi.FetchAndAdd(ctx, w, 1, w.Region(0), 0)),
			lastOf2(mpi.Iaccumulate(w, buf, own, 0, mpi.AtomicSum).Wait(ctx)), lastOf2(w.Attach(buf)), w.Detach(ctx, own),
			lastOf2(w.WaitNotify(ctx, 0, 0)), w.FlushAll(ctx), w.Fence(ctx), w.Free(ctx),
		} {
			expectCause(t, err, mpi.ErrInvalid, "the window")
		}
	}
	expectEqual(t, memory, make([]float64, 6))
}

func TestAForgedRegionReachesNoFurtherThanTheRealOne(t *testing.T) {
	t.Parallel()
	ctx, memory := t.Context(), make([]byte, 8)
	w, own := soleWindow(t, memory[:4])
	forged := make([]mpi.Region, 1)
	c := w.Comm()
	expectCause(t, mpi.Send(ctx, c, []mpi.Region{own}, 0, 0), nil)
	raw, _, err := mpi.RecvSlice[byte](ctx, c, 0, 0)
	expectCause(t, err, nil)
	raw[len(raw)-8] = 8 // its length
	expectCause(t, lastOf2(mpi.Sendrecv(ctx, c, raw, 0, 0, forged, 0, 0)), nil)
	expectEqual(t, forged[0].Len(), 8)
	expectCause(t, mpi.Put(ctx, w, []byte("12345678"), forged[0], 0), mpi.ErrInvalid, "out of bounds", "has 4")
	expectEqual(t, memory, make([]byte, 8))
}

func TestRanksMustAgreeOnAWindowsElements(t *testing.T) {
	t.Parallel()
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		type celsius float64
		if c.Rank() == 0 {
			expectCause(t, lastOf2(mpi.NewWindow[int64](ctx, c, nil)), mpi.ErrType, "rank 1", "int64")
			expectCause(t, lastOf2(mpi.NewWindow[struct{ F float64 }](ctx, c, nil)), mpi.ErrType)
			expectCause(t, lastOf2(mpi.NewWindow[string](ctx, c, nil)), mpi.ErrInvalid, "pointer")
			return lastOf2(mpi.NewWindow[celsius](ctx, c, nil))
		}
		for range 3 {
			expectCause(t, lastOf2(mpi.NewWindow[float64](ctx, c, nil)), mpi.ErrType, "rank 0")
		}
		return lastOf2(mpi.NewWindow[float64](ctx, c, nil))
	})
}

func accumulated[T any](t *testing.T, start, operand T, ops ...mpi.AtomicOp) (results []T) {
	t.Helper()
	memory, old := make([]T, 1), make([]T, 1)
	w, own := soleWindow(t, memory)
	for _, op := range ops {
		memory[0] = start
		expectCause(t, mpi.GetAccumulate(t.Context(), w, []T{operand}, old, own, 0, op), nil)
		expectEqual(t, old[0], start)
		results = append(results, memory[0])
	}
	return results
}

func TestEachAtomicOpDoesWhatItSays(t *testing.T) {
	t.Parallel()
	type level int16
	all := []mpi.AtomicOp{mpi.AtomicReplace, mpi.AtomicSum, mpi.AtomicProd, mpi.AtomicMin, mpi.AtomicMax, mpi.AtomicAnd, mpi.AtomicOr, mpi.AtomicXor}
	expectEqual(t, accumulated[level](t, 12, -6, all...), []level{-6, 6, -72, -6, 12, 8, -2, -10})
	expectEqual(t, accumulated[uint8](t, 200, 100, all...), []uint8{100, 44, 32, 100, 200, 64, 236, 172})
	expectEqual(t, accumulated[float32](t, 1.5, 4, all[:5]...), []float32{4, 5.5, 6, 1.5, 4})
	expectEqual(t, accumulated(t, 2i, 3i, all[:3]...), []complex128{3i, 5i, -6})
	expectEqual(t, accumulated(t, true, false, all[5:]...), []bool{false, true, true})
	expectEqual(t, accumulated(t, [3]int8{1}, [3]int8{2, 3}, mpi.AtomicReplace), [][3]int8{{2, 3}})

	w, own := soleWindow(t, make([][65]byte, 1))
	expectCause(t, mpi.AtomicGet(t.Context(), w, make([][65]byte, 1), own, 0), mpi.ErrInvalid, "up to 64 bytes")
}

func TestAtomicsTakeEffectInTheOrderOfTheirStart(t *testing.T) {
	t.Parallel()
	memory, want := []uint64{0}, uint64(0)
	w, own := soleWindow(t, memory)
	for i := range uint64(1500) {
		mpi.Iaccumulate(w, []uint64{3}, own, 0, mpi.AtomicProd)
		mpi.Iaccumulate(w, []uint64{i}, own, 0, mpi.AtomicSum)
		want = 3*want + i
	}
	expectCause(t, w.Free(t.Context()), nil)
	expectEqual(t, memory[0], want)
}

func TestAFailureIsReportedByTheFlushAndByItsOwnWait(t *testing.T) {
	t.Parallel()
	ctx, memory := t.Context(), make([]int, 1)
	w, own := soleWindow(t, memory)
	gone, err := w.Attach(make([]int, 1))
	expectCause(t, errors.Join(err, w.Detach(ctx, gone)), nil)

	stale, outside, sound := mpi.Iput(w, []int{1}, gone, 0), mpi.Iput(w, []int{2}, own, 1), mpi.Iput(w, []int{3}, own, 0)
	expectCause(t, w.Flush(ctx, 0), mpi.ErrDetached, "1 more")
	expectEqual(t, memory[0], 3)
	expectCause(t, w.FlushAll(ctx), nil)
	expectCause(t, lastOf2(stale.Wait(ctx)), mpi.ErrDetached)
	expectCause(t, lastOf2(outside.Wait(ctx)), mpi.ErrInvalid)
	expectCause(t, lastOf2(sound.Wait(ctx)), nil)

	mpi.Iput(w, []int{1}, gone, 0) // Close must not call it unfinished.
	expectCause(t, w.Fence(ctx), mpi.ErrDetached)
}

func TestSmallAccessesAllocateNothing(t *testing.T) {
	ctx, buf := t.Context(), make([]int64, 4)
	w, own := soleWindow(t, make([]int64, 4))
	for name, access := range map[string]func() error{
		"Get":        func() error { return mpi.Get(ctx, w, buf, own, 0) },
		"Put":        func() error { return mpi.Put(ctx, w, buf, own, 0) },
		"Iget":       func() error { return lastOf2(mpi.Iget(w, buf, own, 0).Wait(ctx)) },
		"Iput":       func() error { mpi.Iput(w, buf, own, 0); return w.FlushAll(ctx) },
		"Accumulate": func() error { return mpi.Accumulate(ctx, w, buf, own, 0, mpi.AtomicSum) },
		"PutNotify": func() error {
			return errors.Join(mpi.PutNotify(ctx, w, buf, own, 0, 1), lastOf2(w.WaitNotify(ctx, 0, 1)))
		},
	} {
		if n := testing.AllocsPerRun(500, func() { expectCause(t, access(), nil) }); n > 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

// Free gives pages back without the engine's lock, so it must be safe beside
// everything else, and beside Close.
func TestMemoryCanBeAttachedAndFreedBesideAccessesAndClose(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("shm needs Linux")
	}
	var churners sync.WaitGroup
	defer churners.Wait()
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		memory, err := mpi.Alloc[byte](c, 1<<18)
		if err != nil {
			return err
		}
		w, err := mpi.NewWindow(ctx, c, memory[:1<<17])
		if err != nil {
			return err
		}
		cycled := make(chan struct{})
		churners.Go(func() {
			var err error
			for n := 0; err == nil; n++ {
				if err = attachAndFree(ctx, w); n == 50 || err != nil && n < 50 {
					close(cycled)
				}
			}
			expectCause(t, err, mpi.ErrClosed)
		})
		for err == nil {
			select {
			case <-cycled:
				return w.Fence(ctx)
			default:
				err = mpi.Get(ctx, w, memory[1<<17:], w.Region(1-c.Rank()), 0)
			}
		}
		return err
	}, mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports("shm")))
}

func attachAndFree(ctx context.Context, w *mpi.Window[byte]) error {
	buf, err := mpi.Alloc[byte](w.Comm(), 1<<16)
	if err != nil {
		return err
	}
	buf[0] = 1
	region, err := w.Attach(buf)
	if err == nil {
		err = w.Detach(ctx, region)
	}
	return errors.Join(err, mpi.Free(w.Comm(), buf))
}
