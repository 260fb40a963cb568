package store

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"

	"go.uber.org/atomic"
)

// The saves cover uploads in parts, the conditional commit, the record of runs and eviction. Each
// crash also leaves a lease, which the next job must outwait.
func TestACrashInASaveToObjectsLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", "").inBucket()
		j.cfg.Keep = 1
		var promised atomic.Uint64
		all := wrecks(j.fs, promised.Load, func() {
			j.run(func(p proc) (err error) {
				for id := uint64(1); id <= 3 && err == nil; id++ {
					err = p.save()
					promised.CompareAndSwap(id-1, id)
				}
				return err
			})
		})
		midUpload := false
		j.each(all, func(_ int, after job, promised uint64) {
			after = after.inBucket()
			midUpload = midUpload || len(after.bucket().keys("uploads")) > 0
			after.expect(promised, promised+1)
			after.tidyBucket()
		})
		if !midUpload {
			t.Error("no crash was in the middle of an upload")
		}
	})
}

// After each crash the job goes on once with its caches, and once on other ranks with none left.
func TestACrashInAFlushToObjectsLeavesThemSound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", Single).inBucket()
		j.cfg.Keep = 1
		all := j.wrecksOfTwoFlushes()
		j.each(all, func(_ int, after job, flushed uint64) {
			after.fork().inBucket().expect(flushed, flushed+1)
			if flushed > 0 {
				after = after.lose("ab").on("xyz").inBucket()
				after.expect(flushed, flushed+1)
				after.tidyBucket()
			}
		})
	})
}

func TestACrashInAnyKindOfSaveToObjectsLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	for _, scheme := range []Scheme{"", Single} {
		inBubble(t, string(scheme), func(t *testing.T) {
			j := incrementalJob(t, "ab", scheme).inBucket()
			j.cfg.Keep, j.cfg.FlushEvery = 1, 1
			j.run(drifting(1))
			promised := atomic.NewUint64(1)
			all := wrecks(j.fs, promised.Load, func() {
				j.run(func(p proc) (err error) {
					for id := uint64(2); id <= 3 && err == nil; id++ {
						err = errors.Join(p.drift(5*testBlock), p.Flush(p.ctx))
						promised.CompareAndSwap(id-1, id)
					}
					return err
				})
			})
			if len(j.bases()[3]) == 0 {
				t.Fatal("the save was no increment")
			}
			j.each(all, func(_ int, after job, promised uint64) { after.lose("ab").inBucket().expect(promised, promised+1) })
		})
	}
}

func TestACrashInAToolOnObjectsLosesNothing(t *testing.T) {
	for name, tool := range map[string]func(context.Context, Archive) error{
		"scavenge": func(ctx context.Context, a Archive) error { _, err := a.Scavenge(ctx); return err },
		"prune":    func(ctx context.Context, a Archive) error { _, err := a.Prune(ctx, 1); return err },
	} {
		inBubble(t, name, func(t *testing.T) {
			j := newJob(t, "ab", Partner).inBucket()
			j.run(then(saving(1), flushing, saving(1), flushing, saving(1)))
			all := wrecks(j.fs, func() uint64 { return 3 }, func() {
				if err := tool(t.Context(), j.archive()); err != nil {
					t.Fatal(err)
				}
			})
			j.each(all, func(_ int, after job, id uint64) {
				after.fork().lose("ab").inBucket().expect(id-1, id)
				after = after.inBucket()
				if err := tool(t.Context(), after.archive()); err != nil {
					t.Errorf("a second try: %v", err)
				}
				after.expect(id)
			})
		})
	}
}

// failFrom has the bucket fail each request from the nth on, and returns whether it has come to that.
// The nth itself may have its effect, as if only its answer were lost.
func (j job) failFrom(n int64, failure error, effective bool) (reached func() bool) {
	var count atomic.Int64
	j.meddle(func(_ context.Context, _, _ string, request func() error) error {
		switch i := count.Inc(); {
		case i < n:
			return request()
		case i == n && effective:
			_ = request()
		}
		return failure
	})
	return func() bool { return count.Load() >= n }
}

func TestObjectsThatFailAtAnyRequestCostThatSaveOrFlushAndNothingEarlier(t *testing.T) {
	for _, c := range []struct {
		scheme    Scheme
		failure   error
		effective bool
	}{{"", syscall.ENOSPC, false}, {"", syscall.ECONNRESET, true}, {Single, syscall.ENOSPC, true}} {
		inBubble(t, fmt.Sprint(c), func(t *testing.T) {
			start := newJob(t, "ab", c.scheme).inBucket()
			start.cfg.Keep = 1
			start.run(then(saving(1), flushing))
			reached, failures := func() bool { return true }, 0
			for n := int64(1); reached() && !t.Failed(); n++ {
				j, errs := start.fork().inBucket(), make([]error, 2)
				j.try(then(restoring(1), saving(1), flushing, func(p proc) error {
					if p.rank() == 0 {
						reached = j.failFrom(n, c.failure, c.effective)
					}
					err := p.save()
					if err != nil && c.scheme != "" {
						t.Errorf("from request %d on, a save to the caches failed: %v", n, err)
					}
					errs[p.rank()] = errors.Join(err, p.Flush(p.ctx))
					return nil
				}))
				j.meddle(nil)
				for rank, err := range errs {
					if (err == nil) != (errs[0] == nil) || err != nil && (!errors.Is(err, c.failure) || !errors.Is(err, ErrUnavailable)) {
						t.Errorf("from request %d on: rank %d got %v, and rank 0 %v", n, rank, err, errs[0])
					}
				}
				if c.scheme != "" {
					j.fork().inBucket().expect(3)
				}
				if errs[0] == nil {
					j.lose("ab").expect(3)
				} else {
					failures++
					j.lose("ab").expect(2, 3)
				}
				j.tidyBucket()
			}
			if failures < 5 {
				t.Errorf("only %d saves or flushes failed", failures)
			}
		})
	}
}

func TestAnOutageOfObjectsInARestoreIsNeitherDamageNorAFreshStart(t *testing.T) {
	for _, scheme := range []Scheme{"", Single} {
		for _, lasting := range []bool{true, false} {
			inBubble(t, fmt.Sprint(scheme, lasting), func(t *testing.T) {
				start := newJob(t, "ab", scheme).inBucket()
				start.run(then(saving(1), flushing, saving(1), flushing))
				var count atomic.Int64
				for n := int64(1); count.Load() >= n-1 && !t.Failed(); n++ {
					j := start.fork().lose("ab").inBucket()
					count.Store(0)
					j.meddle(func(_ context.Context, _, _ string, request func() error) error {
						if i := count.Inc(); i == n || i > n && lasting {
							return errors.New("503")
						}
						return request()
					})
					for _, err := range j.try(restoring(2)) {
						if err != nil && (!errors.Is(err, ErrUnavailable) || errors.Is(err, ErrDamaged)) {
							t.Errorf("with request %d failing: %v", n, err)
						}
					}
				}
			})
		}
	}
}

func TestAnOutageOfObjectsIsNoVerdictAndRemovesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := newJob(t, "a", "").inBucket().save(2)
		for name, tool := range map[string]func(Archive) ([]Verdict, error){
			"verify": func(a Archive) ([]Verdict, error) { return a.Verify(t.Context(), All) },
			"repair": func(a Archive) ([]Verdict, error) { return a.Repair(t.Context(), All) },
			"prune":  func(a Archive) ([]Verdict, error) { _, err := a.Prune(t.Context(), 1); return nil, err },
		} {
			var count atomic.Int64
			for n := int64(1); count.Load() >= n-1 && !t.Failed(); n++ {
				j := start.fork().inBucket()
				count.Store(0)
				j.meddle(func(_ context.Context, _, _ string, request func() error) error {
					if count.Inc() == n {
						return errors.New("503")
					}
					return request()
				})
				verdicts, err := tool(j.archive())
				j.meddle(nil)
				if err != nil && !errors.Is(err, ErrUnavailable) {
					t.Errorf("%s, with request %d failing: %v", name, n, err)
				}
				for _, v := range verdicts {
					if !v.Sound() || len(v.Repaired) > 0 {
						t.Errorf("%s, with request %d failing: %+v", name, n, v)
					}
				}
				if kept := j.kept(true); len(kept) == 0 || kept[0] != 2 {
					t.Errorf("%s, with request %d failing, has left %v", name, n, kept)
				}
			}
		}
	})
}
