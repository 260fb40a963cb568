package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// raisePair adds one to both elements of rank 0, by accesses that are not atomic, and then checks
// that they are equal.
func raisePair(ctx context.Context, w *mpi.Window[int]) error {
	pair, at := make([]int, 2), w.Region(0)
	if _, err := w.Lock(ctx, 0, mpi.LockExclusive); err != nil {
		return err
	}
	err := mpi.Get(ctx, w, pair, at, 0)
	pair[0]++
	mpi.Iput(w, pair[:1], at, 0)
	mpi.Iput(w, pair[:1], at, 1)
	if err := errors.Join(err, w.Unlock(ctx, 0)); err != nil {
		return err
	}
	abandoned, err := w.Lock(ctx, 0, mpi.LockShared)
	if err != nil {
		return err
	}
	if err = mpi.Get(ctx, w, pair, at, 0); err == nil && pair[0] != pair[1] && !abandoned {
		err = fmt.Errorf("a reader found %v", pair)
	}
	return errors.Join(err, w.Unlock(ctx, 0))
}

func TestALockKeepsRanksAndGoroutinesApart(t *testing.T) {
	t.Parallel()
	const ranks, goroutines, each = 3, 2, 40
	run := func(t *testing.T, options ...mpitest.Option) {
		mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) error {
			w, memory, err := allocWindow[int](ctx, c, 2)
			if err != nil {
				return err
			}
			var workers sync.WaitGroup
			for range goroutines {
				workers.Go(func() {
					for range each {
						expectCause(t, raisePair(ctx, w), nil)
					}
				})
			}
			workers.Wait()
			if err = w.Free(ctx); c.Rank() == 0 {
				expectEqual(t, memory, []int{ranks * goroutines * each, ranks * goroutines * each})
			}
			return err
		}, options...)
	}
	t.Run("local", func(t *testing.T) { run(t, withoutMappingsAt(2)) })
	t.Run("tcp", func(t *testing.T) { run(t, mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports("tcp"))) })
	t.Run("shm", func(t *testing.T) { run(t, onShm(t)...) })
}

func TestTheNextHolderLearnsThatTheLastDied(t *testing.T) {
	t.Parallel()
	onWindowRails(t, func(t *testing.T, rail windowRail) {
		mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
			w, _, err := allocWindow[int](ctx, c, 1)
			if err != nil {
				return err
			}
			switch c.Rank() {
			case 0:
				return lastOf2(w.WaitNotify(ctx, 2, 0))
			case 1:
				if err := errors.Join(lastOf2(w.Lock(ctx, 0, mpi.LockExclusive)), mpi.Send[byte](ctx, c, nil, 2, 0), lastOf2(mpi.Recv[byte](ctx, c, nil, 2, 0))); err != nil {
					return err
				}
				mpitest.Die(ctx)
			}
			err = errors.Join(lastOf2(mpi.Recv[byte](ctx, c, nil, 1, 0)), mpi.Get(ctx, w, []int{0}, w.Region(0), 0), mpi.Send[byte](ctx, c, nil, 1, 0))
			expectCause(t, w.Decline(0), mpi.ErrInvalid, "does not hold")
			err = errors.Join(err, lastOf2(w.Lock(ctx, 0, mpi.LockExclusive)), w.Decline(0))
			for i, mode := range []mpi.LockMode{mpi.LockShared, mpi.LockExclusive, mpi.LockExclusive} {
				abandoned, locked := w.Lock(ctx, 0, mode)
				expectEqual(t, abandoned, i < 2)
				err = errors.Join(err, locked, w.Unlock(ctx, 0))
			}
			expectCause(t, lastOf2(w.Lock(ctx, 1, mpi.LockShared)), mpi.ErrPeerFailed)
			return errors.Join(err, mpi.PutNotify(ctx, w, nil, w.Region(0), 0, 0))
		}, append(rail.options, mpitest.ExpectDeath(1))...)
	})
}

func TestRanksThatAreKilledAnywhereNeverKeepALock(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 4, func(ctx context.Context, c *mpi.Comm) error {
		w, _, err := allocWindow[int](ctx, c, 2)
		if err != nil {
			return err
		}
		if err := errors.Join(raisePair(ctx, w), c.Barrier(ctx)); err != nil && !errors.Is(err, mpi.ErrPeerFailed) {
			return err
		}
		if c.Rank() > 0 {
			dieSoon()
		}
		for err == nil && (c.Rank() > 0 || len(c.Failed()) < 3) {
			err = raisePair(ctx, w)
			runtime.Gosched()
		}
		return errors.Join(err, raisePair(ctx, w))
	}, onShm(t, mpitest.ExpectDeath(1, 2, 3), mpitest.Env("GOMAXPROCS=2"))...)
}

func TestAWaitForALockEndsWithItsContextOrItsWindow(t *testing.T) {
	t.Parallel()
	for cause, end := range map[error]func(*mpi.Window[int], context.CancelFunc){
		context.Canceled: func(_ *mpi.Window[int], cancel context.CancelFunc) { cancel() },
		mpi.ErrRevoked:   func(w *mpi.Window[int], _ context.CancelFunc) { w.Comm().Revoke() },
		mpi.ErrInvalid:   func(w *mpi.Window[int], _ context.CancelFunc) { expectCause(t, w.Free(t.Context()), nil) },
		mpi.ErrClosed: func(w *mpi.Window[int], _ context.CancelFunc) {
			expectCause(t, w.Comm().Runtime().Close(t.Context()), nil)
		},
	} {
		w, _ := soleWindow[int](t, nil)
		ctx, cancel := context.WithCancel(t.Context())
		expectCause(t, lastOf2(w.Lock(ctx, 0, mpi.LockShared)), nil)
		ended := make(chan error)
		go func() { ended <- lastOf2(w.Lock(ctx, 0, mpi.LockExclusive)) }()
		for len(w.Comm().Runtime().Dump().Pending) == 0 {
			runtime.Gosched()
		}
		end(w, cancel)
		expectCause(t, <-ended, cause, "Lock")
		if !errors.Is(cause, mpi.ErrInvalid) {
			expectCause(t, w.Unlock(ctx, 0), nil)
		}
		expectCause(t, w.Unlock(ctx, 0), mpi.ErrInvalid)
		cancel()
	}
}

func TestFreeGivesUpALockThatAnotherRankWaitsFor(t *testing.T) {
	t.Parallel()
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, nil)
		if err == nil && c.Rank() == 0 {
			_, err = w.Lock(ctx, 1, mpi.LockExclusive)
		}
		if err = errors.Join(err, c.Barrier(ctx)); err == nil && c.Rank() == 1 {
			var abandoned bool
			abandoned, err = w.Lock(ctx, 1, mpi.LockExclusive)
			expectEqual(t, abandoned, true)
		}
		return errors.Join(err, w.Free(ctx))
	})
}

func TestABadLockIsNamed(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	w, own := soleWindow(t, make([]int, 1))
	expectCause(t, lastOf2(w.Lock(ctx, 1, mpi.LockShared)), mpi.ErrInvalid, "a rank from 0 to 0")
	expectCause(t, lastOf2(w.Lock(ctx, mpi.AnySource, mpi.LockShared)), mpi.ErrInvalid)
	expectCause(t, lastOf2(w.Lock(ctx, 0, 2)), mpi.ErrInvalid, "LockMode(2)")
	expectCause(t, lastOf2(w.Lock(endedContext(t), 0, mpi.LockShared)), context.Canceled)
	expectCause(t, w.Unlock(ctx, 0), mpi.ErrInvalid, "does not hold")
	expectCause(t, w.Unlock(ctx, -1), mpi.ErrInvalid)
	expectCause(t, errors.Join(lastOf2(w.Lock(ctx, mpi.ProcNull, mpi.LockExclusive)), w.Unlock(ctx, mpi.ProcNull)), nil)

	expectCause(t, lastOf2(w.Lock(ctx, 0, mpi.LockExclusive)), nil)
	mpi.Iput(w, []int{1}, own, 1)
	expectCause(t, w.Unlock(ctx, 0), mpi.ErrInvalid, "out of bounds")
	expectCause(t, lastOf2(w.Lock(ctx, 0, mpi.LockExclusive)), nil)
	for _, w := range []*mpi.Window[int]{nil, {}} {
		expectCause(t, lastOf2(w.Lock(ctx, 0, mpi.LockShared)), mpi.ErrInvalid, "the window")
		expectCause(t, w.Unlock(ctx, 0), mpi.ErrInvalid, "the window")
	}
}

// lockHolders is who holds the lock of a simulated run.
type lockHolders struct {
	modes map[int]mpi.LockMode // by rank
	// unfinished says that a writer has died holding the lock, and none has held it since.
	unfinished bool
}

// hold takes rank 0's lock for a while, unless a short wait for it ends first.
func (h *lockHolders) hold(ctx context.Context, r *sim.Rank, w *mpi.Window[int]) error {
	mode, patience := mpi.LockMode(r.Rand.IntN(2)), time.Hour
	if r.Rand.IntN(4) == 0 {
		patience = time.Duration(r.Rand.IntN(300)) * time.Microsecond
	}
	waiting, cancel := r.WithTimeout(ctx, patience)
	defer cancel()
	abandoned, err := w.Lock(waiting, 0, mode)
	if err != nil {
		if patience < time.Hour && errors.Is(err, waiting.Err()) {
			return nil
		}
		return err
	}
	for rank, theirs := range h.modes {
		if r.Killed(rank) {
			h.unfinished = h.unfinished || theirs == mpi.LockExclusive
			delete(h.modes, rank)
		} else if mode == mpi.LockExclusive || theirs == mpi.LockExclusive {
			return fmt.Errorf("it has %v while rank %d has %v", mode, rank, theirs)
		}
	}
	if h.unfinished && !abandoned || abandoned && !r.Killed(1) {
		return fmt.Errorf("the lock is abandoned: %v", abandoned)
	}
	h.modes[r.Number()] = mode
	r.Sleep(time.Duration(r.Rand.IntN(100)) * time.Microsecond)
	delete(h.modes, r.Number())
	h.unfinished = h.unfinished && mode == mpi.LockShared
	return w.Unlock(ctx, 0)
}

func TestALockHasOneWriterUnderFaultsAndDeaths(t *testing.T) {
	t.Parallel()
	sim.Seeds(t, 120, func(seed uint64) error {
		h := lockHolders{modes: make(map[int]mpi.LockMode)}
		made, finished := 0, 0
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			w, err := mpi.NewWindow[int](ctx, r.World, nil)
			if err != nil {
				return err
			}
			for made++; made < r.World.Size(); {
				r.Sleep(time.Millisecond)
			}
			if r.Number() == 1 {
				r.Kill(r.Rand.IntN(60), seed%2 == 0)
			}
			for i := 0; err == nil && (i < 12 || r.Number() == 1); i++ {
				err = h.hold(ctx, r, w)
			}
			for finished++; err == nil && (finished < r.World.Size()-1 || !r.Killed(1)); {
				r.Sleep(10 * time.Millisecond)
			}
			_ = r.Close(ctx) // the dead rank may have left something unacknowledged
			return err
		})
		return err
	})
}
