package store

import (
	"errors"
	"slices"
	"testing"

	"go.uber.org/atomic"
)

func TestACrashLosesNoCheckpointThatIsKeptForGood(t *testing.T) {
	for _, scheme := range []Scheme{"", Single} {
		t.Run(string(scheme), func(t *testing.T) {
			t.Parallel()
			j := newJob(t, "ab", scheme).save(1)
			j.cfg.Keep, j.cfg.KeepEvery = 1, 2
			var promised atomic.Uint64
			promised.Store(1)
			all := wrecks(j.fs, promised.Load, func() {
				j.run(func(p proc) (err error) {
					for id := uint64(2); id <= 3 && err == nil; id++ {
						err = p.save()
						promised.CompareAndSwap(id-1, id)
					}
					return err
				})
			})
			j.cfg.KeepEvery = 0
			j.each(all, func(_ int, after job, promised uint64) {
				after.run(then(restoring(promised, promised+1), saving(1)))
				if promised >= 2 {
					after.lose("ab").run(restoringID(2))
				}
			})
		})
	}
}

func TestACrashWhileGoingBackLeavesTheOldLineOrTheNew(t *testing.T) {
	j := newJob(t, "ab", Single)
	j.cfg.FlushEvery = 1
	j = j.save(2).on("ba")
	j.cfg.Keep = 1
	all := wrecks(j.fs, func() uint64 { return 0 }, func() { j.run(then(restoringID(1), saving(1))) })
	j.cfg.FlushEvery = Never
	j.each(all, func(_ int, after job, _ uint64) {
		durable, cached := after.kept(true), after.kept(false)
		if !slices.Contains(durable, 3) {
			equal(t, "durable", durable, 2, 1)
		}
		if !slices.Contains(cached, 3) {
			equal(t, "cached", slices.Compact(cached), 2, 1)
		}
		after.expect(2, 3)
	})
}

func TestAMarkThatWasReportedOutlastsACrash(t *testing.T) {
	j := newJob(t, "ab", "").save(2).mark(Archive.MarkBad, 1)
	var done atomic.Uint64
	all := wrecks(j.fs, done.Load, func() {
		a := j.archive()
		err := errors.Join(a.Pin(t.Context(), 1), a.MarkBad(t.Context(), 2), a.UnmarkBad(t.Context(), 1))
		done.Store(1)
		j.run(then(restoring(1), saving(2)))
		if err != nil {
			t.Error(err)
		}
	})
	j.each(all, func(_ int, after job, done uint64) {
		if done > 0 {
			after.mark(Archive.Pin, 1) // which a crash in an eviction must not hold up
			after.run(then(restoring(1, 3, 4), saving(2), restoringID(1)))
		}
	})
}
