package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
	"github.com/railyard-mpi/railyard/transports/self"
)

// onShm has the ranks be processes that share memory.
func onShm(t *testing.T, more ...mpitest.Option) []mpitest.Option {
	if runtime.GOOS != "linux" {
		t.Skip("shm needs Linux")
	}
	return append(more, mpitest.Processes(), mpitest.Env("RAILYARD_TRANSPORTS=shm"))
}

// An unmappingModule stands for a rank on another node.
type unmappingModule struct{ btl.Module }

func (unmappingModule) Map(int, btl.Key) (btl.Mapping, error) { return nil, errors.ErrUnsupported }

// withoutMappingsAt has the ranks be goroutines, of which one can map nothing.
func withoutMappingsAt(rank int) mpitest.Option {
	t := self.Group()
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		if err == nil && cfg.Rank == rank {
			modules[0] = unmappingModule{modules[0]}
		}
		return modules, err
	}
	return mpitest.Options(mpi.WithEnv(nil), mpi.WithPlugin(t))
}

func allocWindow[T any](ctx context.Context, c *mpi.Comm, n int) (*mpi.Window[T], []T, error) {
	memory, err := mpi.Alloc[T](c, n)
	if err != nil {
		return nil, nil, err
	}
	w, err := mpi.NewWindow(ctx, c, memory)
	return w, memory, err
}

func TestWordsVectorsAndFramesAreAtomicAgainstEachOther(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, options ...mpitest.Option) {
		mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
			return errors.Join(addTogether[int64](ctx, c), addTogether[float32](ctx, c), addTogether[int16](ctx, c), addTogether[complex128](ctx, c))
		}, options...)
	}
	t.Run("local", func(t *testing.T) { run(t, withoutMappingsAt(2)) })
	t.Run("shm", func(t *testing.T) { run(t, onShm(t)...) })
}

// addTogether has every rank add to the same elements of rank 0, through two windows that overlap.
func addTogether[T mpi.Number](ctx context.Context, c *mpi.Comm) error {
	const length, rounds = 70, 300
	w, memory, err := allocWindow[T](ctx, c, length)
	if err != nil {
		return err
	}
	twin, err := mpi.NewWindow(ctx, c, memory)
	if err != nil {
		return err
	}
	ones, old := slices.Repeat([]T{1}, length), make([]T, length)
	var want T
	for i := 0; i < rounds && err == nil; i++ {
		err = errors.Join(
			mpi.Accumulate(ctx, w, ones, w.Region(0), 0, mpi.AtomicSum),
			lastOf2(mpi.FetchAndAdd(ctx, twin, 1, twin.Region(0), 0)),
			mpi.Accumulate(ctx, w, ones[:1], w.Region(0), 1, mpi.AtomicSum),
			mpi.GetAccumulate(ctx, twin, ones[2:], old[2:], twin.Region(0), 2, mpi.AtomicSum))
		want += 2 * 3
	}
	if err := errors.Join(err, w.Free(ctx), twin.Free(ctx)); err != nil {
		return err
	}
	if c.Rank() == 0 && !slices.Equal(memory, slices.Repeat([]T{want}, length)) {
		return fmt.Errorf("the sums of %T start with %v, want %v throughout", want, memory[:4], want)
	}
	return nil
}

// dieSoon kills the process at whatever instruction it has reached by then.
func dieSoon() {
	process, _ := os.FindProcess(os.Getpid()) // it never fails on Unix
	time.AfterFunc(rand.N(time.Millisecond), func() { _ = process.Kill() })
}

func TestAnOriginThatIsKilledInTheMiddleTearsNoElementAndHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	const length = 4096
	mpitest.Run(t, 4, func(ctx context.Context, c *mpi.Comm) error {
		w, _, err := allocWindow[complex128](ctx, c, length)
		if err != nil {
			return err
		}
		ones, got := slices.Repeat([]complex128{1 + 1i}, length), make([]complex128, length)
		add := func() error { return mpi.Accumulate(ctx, w, ones, w.Region(0), 0, mpi.AtomicSum) }
		if err := errors.Join(add(), c.Barrier(ctx)); err != nil && !errors.Is(err, mpi.ErrPeerFailed) {
			return err
		}
		if c.Rank() > 0 {
			for dieSoon(); err == nil; {
				err = add()
				runtime.Gosched()
			}
			return err
		}
		for err == nil && len(c.Failed()) < 3 {
			err = add()
		}
		if err := errors.Join(err, mpi.AtomicGet(ctx, w, got, w.Region(0), 0)); err != nil {
			return err
		}
		for i, v := range got {
			if behind := real(got[0]) - real(v); real(v) != imag(v) || behind < 0 || behind > 3 {
				return fmt.Errorf("element %d is %v, and the first is %v", i, v, got[0])
			}
		}
		return nil
	}, onShm(t, mpitest.ExpectDeath(1, 2, 3), mpitest.Env("GOMAXPROCS=2"))...)
}

func TestAMappedTargetThatEndsIsNoticedAndNeverReadAsZeros(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]error{"dies": mpi.ErrPeerFailed, "fails": mpi.ErrPeerFailed, "closes": mpi.ErrPeerClosed} {
		t.Run(name, func(t *testing.T) {
			options := onShm(t)
			if name != "closes" {
				options = append(options, mpitest.ExpectDeath(1))
			}
			mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
				w, memory, err := allocWindow[int](ctx, c, 1)
				if err != nil {
					return err
				}
				if c.Rank() == 1 {
					if _, err := w.WaitNotify(ctx, 0, 0); err != nil || name == "closes" {
						return err
					}
					if name == "dies" {
						mpitest.Die(ctx)
					}
					return errors.New("it gives up")
				}
				memory[0] = 7
				for err = mpi.PutNotify(ctx, w, memory, w.Region(1), 0, 0); err == nil; {
					if memory[0] != 7 {
						return fmt.Errorf("a get succeeded, and gave %d", memory[0])
					}
					err = mpi.Get(ctx, w, memory, w.Region(1), 0)
				}
				expectCause(t, err, cause)
				return nil
			}, options...)
		})
	}
}

func TestMappedAccessesAllocateNothingAndSendNoFrame(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, _, err := allocWindow[int64](ctx, c, 512)
		if err != nil {
			return err
		}
		buf, old, theirs := make([]int64, 512), make([]int64, 512), w.Region(1)
		for name, access := range map[string]func() error{
			"Get":            func() error { return mpi.Get(ctx, w, buf, theirs, 0) },
			"Put":            func() error { return mpi.Put(ctx, w, buf, theirs, 0) },
			"Iput":           func() error { mpi.Iput(w, buf, theirs, 0); return w.FlushAll(ctx) },
			"Accumulate":     func() error { return mpi.Accumulate(ctx, w, buf, theirs, 0, mpi.AtomicSum) },
			"GetAccumulate":  func() error { return mpi.GetAccumulate(ctx, w, buf, old, theirs, 0, mpi.AtomicReplace) },
			"AtomicGet":      func() error { return mpi.AtomicGet(ctx, w, buf[:1], theirs, 0) },
			"FetchAndAdd":    func() error { return lastOf2(mpi.FetchAndAdd(ctx, w, 1, theirs, 0)) },
			"CompareAndSwap": func() error { return lastOf2(mpi.CompareAndSwap(ctx, w, 0, 1, theirs, 1)) },
			"Lock":           func() error { return errors.Join(lastOf2(w.Lock(ctx, 1, mpi.LockExclusive)), w.Unlock(ctx, 1)) },
		} {
			if c.Rank() == 1 {
				break
			}
			if n := testing.AllocsPerRun(300, func() { expectCause(t, access(), nil) }); n > 0 {
				t.Errorf("%s allocates %v times", name, n)
			}
		}
		expectEqual(t, c.Runtime().Dump().Stats.AccessesFramed, 0)
		return w.Free(ctx)
	}, onShm(t)...)
}

func TestAMappedAccessObeysItsContextAndRevocationAndHasARequest(t *testing.T) {
	t.Parallel()
	ctx, memory, one := t.Context(), make([]int32, 2), []int32{1}
	w, own := soleWindow(t, memory)
	expectCause(t, mpi.Put(ctx, w, one, own, 1), nil)
	index, _, err := mpi.WaitAny(ctx, mpi.Request{}, mpi.Iaccumulate(w, one, own, 1, mpi.AtomicSum))
	expectCause(t, err, nil)
	expectEqual(t, index, 1)
	refused := func(ctx context.Context, cause error) {
		expectCause(t, mpi.Put(ctx, w, one, own, 0), cause)
		expectCause(t, mpi.Get(ctx, w, one, own, 0), cause)
		expectCause(t, mpi.Accumulate(ctx, w, one, own, 0, mpi.AtomicSum), cause)
		expectCause(t, lastOf2(mpi.FetchAndAdd(ctx, w, 1, own, 0)), cause)
	}
	refused(endedContext(t), context.Canceled)
	w.Comm().Revoke()
	refused(ctx, mpi.ErrRevoked)
	expectEqual(t, memory, []int32{0, 2})
}

func TestAnElementThatIsOneWordIsExchangedAsAnyOther(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	signed := []int32{-1, -2, -3}
	w, own := soleWindow(t, signed)
	for range 2 { // the first round gets the lease
		before := signed[1]
		old, err := mpi.FetchAndAdd(ctx, w, -5, own, 1)
		expectEqual(t, old, before)
		missed, err2 := mpi.CompareAndSwap(ctx, w, before, 9, own, 1)
		hit, err3 := mpi.CompareAndSwap(ctx, w, before-5, before-6, own, 1)
		expectCause(t, errors.Join(err, err2, err3), nil)
		expectEqual(t, []int32{missed, hit}, []int32{before - 5, before - 5})
	}
	expectEqual(t, signed, []int32{-1, -14, -3})

	// One of the two is not aligned to its size.
	var skewed struct {
		first  [1]complex64
		_      float32
		second [1]complex64
	}
	for _, memory := range [][]complex64{skewed.first[:], skewed.second[:]} {
		w, own := soleWindow(t, memory)
		for i := range 3 {
			old, err := mpi.FetchAndAdd(ctx, w, 1+2i, own, 0)
			expectCause(t, err, nil)
			expectEqual(t, old, complex(float32(i), float32(2*i)))
		}
	}
}
