package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
)

func TestAnIncrementThatCannotBeReadForNowKeepsItsBases(t *testing.T) {
	evictions := map[string]func(job){
		"saving":  func(j job) { j.run(then(restoring(4), drifting(2))) },
		"pruning": func(j job) { j.prune(1) },
		"restoring": func(j job) {
			j.run(func(p proc) error {
				if err := restoringID(3)(p); !errors.Is(err, ErrDamaged) {
					return fmt.Errorf("the restore gave %w", err)
				}
				return then(restoring(4), drifting(2))(p)
			})
		},
	}
	for name, evict := range evictions {
		for _, file := range []string{"manifest", "rank-"} {
			t.Run(name+" "+file, func(t *testing.T) {
				j := incrementalJob(t, "ab", "")
				j.cfg.Keep = 1
				j.run(drifting(3))
				j.mark(Archive.Pin, 3).run(then(restoring(3), drifting(1)))
				j.fs.before = func(op, path string) error {
					if op == "open" && strings.Contains(path, "ckpt-00000003") && strings.Contains(path, file) {
						return syscall.ESTALE
					}
					return nil
				}
				evict(j)
				j.fs.before = nil
				j.run(restoringID(3))
			})
		}
	}
}

func TestNoSaveBuildsOnWhatIsKnownToBeDamaged(t *testing.T) {
	finders := map[string]func(proc) error{
		"a restore": restoring(2),
		"a flush":   flushing,
		"a flush in the background": func(p proc) error {
			return errors.Join(then(drifting(1), settling)(p), ErrDamaged) // it is only logged
		},
	}
	for name, find := range finders {
		t.Run(name, func(t *testing.T) {
			j := incrementalJob(t, "ab", Single)
			j.cfg.FlushEvery = 3
			j.run(then(drifting(2), once(func() { j.flip(j.find("ckpt-00000001", "rank-1.data"), 10) }), func(p proc) error {
				if err := find(p); !errors.Is(err, ErrDamaged) {
					return fmt.Errorf("it gave %w", err)
				}
				return nil
			}, drifting(1)))
			j.lose("ab").expect(3, 4)
		})
	}
}

func TestAFlushPutsBackABaseThatTheDirectoryHasLost(t *testing.T) {
	j := incrementalJob(t, "ab", XOR)
	j.cfg.FlushEvery = 10
	j.run(drifting(3))
	j.fs.erase(filepath.Dir(j.find("/dir/ckpt-00000002")))
	j.expect(3)
	equal(t, "flushed", j.kept(true), 3, 2, 1)
	j.lose("ab").expect(3)
}

func TestRoomIsMadeWhereNotEvenAnEmptyFileFits(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := newJob(t, "ab", scheme)
		j.cfg.Keep, j.cfg.FlushEvery = 4, 1
		j.save(4)
		j.cfg.Keep = 2
		full := func() bool { return strings.Contains(strings.Join(j.fs.files("/dir"), ""), "ckpt-00000001") }
		j.run(then(restoring(4), once(func() {
			j.fs.before = func(op, path string) error {
				// A run's record is spared, so that a save to the caches gets as far as its flush.
				if op == "create" && (strings.HasPrefix(path, "/dir/ckpt-") || strings.HasPrefix(path, "/dir/evicting-")) && full() {
					return syscall.EDQUOT
				}
				return nil
			}
		}), func(p proc) error {
			if err := p.save(); !WorthAnotherTry(err) {
				return err
			}
			return p.save()
		}))
		equal(t, "kept", j.kept(true), 5, 4)
	}
}

func TestAFullDiskTakesNoBaseThoughItIsBadAndOld(t *testing.T) {
	j := incrementalJob(t, "ab", "")
	j.cfg.Keep = 1
	j.run(drifting(3))
	j.mark(Archive.MarkBad, 1)
	j.refuse("write", "ckpt-", syscall.ENOSPC, always)
	j.fails(then(restoring(3), drifting(1)), syscall.ENOSPC)
	j.expect(3)
}

func TestABaseKeepsItsNewCopyThoughAStrongerOneStays(t *testing.T) {
	j := incrementalJob(t, "abc", ReedSolomon)
	j.cfg.Keep, j.cfg.Levels = 1, []Level{{Every: 2}}
	j.run(drifting(3))
	j.cfg.Scheme, j.cfg.Levels = Single, nil
	j.lose("a").expect(3)
}

func TestAnEvictionThatCouldNotBeEndedHoldsUpNoPinAfterTheNextSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", "")
		j.refuse("remove", "evicting-", syscall.EIO, always)
		j.run(then(saving(1), once(func() { j.fs.before = nil }), saving(1), j.marking(Archive.Pin, 2)))
	})
}

func TestAFolderWhoseSyncHasFailedIsNotTakenForSafe(t *testing.T) {
	j := newJob(t, "ab", Single)
	j.refuse("syncdir", "/cache/b/.", syscall.EIO, always)
	j.run(saving(0))
	j.fs.before = nil
	j.save(1).with(j.fs.after(powerCut)).expect(1)
}

func TestARestoredIncrementIsAsSafeAsItsNewLevelPromises(t *testing.T) {
	for _, cache := range []string{"", "/ssd"} {
		j := incrementalJob(t, "abc", Single)
		j.run(drifting(4))
		j.cfg.Levels = []Level{{Every: 4, Scheme: XOR, Cache: cache}}
		j.expect(4)
		j.expect(4)
		j.lose("b").expect(4)
	}
}
