package store

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// then returns what does the steps in turn, until one fails.
func then(steps ...func(proc) error) func(proc) error {
	return func(p proc) (err error) {
		for i := 0; i < len(steps) && err == nil; i++ {
			err = steps[i](p)
		}
		return err
	}
}

func flushing(p proc) error { return p.Flush(p.ctx) }

func restoringID(id uint64) func(proc) error {
	return func(p proc) error {
		c, err := p.RestoreID(p.ctx, id)
		if err != nil {
			return err
		}
		return errors.Join(checkFiles(p.ctx, c, p.rank()%c.Ranks), c.Close(p.ctx))
	}
}

func TestNodesThatWereAwayDoNotBringBackAnAbandonedLine(t *testing.T) {
	j := newJob(t, "ab", XOR).apart()
	j.run(then(saving(1), flushing, saving(4)))
	j.on("cd").run(then(restoring(1), saving(1)))
	j.logged("the job goes back further")

	// Neither in the place of the last checkpoint, nor where that is out of reach.
	j.fork().on("abcd").expect(6)
	j.fork().expect(1)
	list, err := j.archive().List(t.Context())
	if err != nil || list[0].OutOfLine || !list[1].OutOfLine {
		t.Errorf("%+v, %v", list, err)
	}
	j.lose("cd")
	if s, err := j.archive().Scavenge(t.Context()); err != nil || s.ID != 1 {
		t.Errorf("Scavenge gave %+v, %v", s, err)
	}
	j.run(then(restoring(1), saving(1)))
	equal(t, "cached", j.kept(false), 7, 1)
}

func TestVersion1CachesAreAbandonedLikeAnyOther(t *testing.T) {
	j := fixtureJob(t, "v1")
	if err := removeCopies(j.cfg.Dir); err != nil {
		t.Fatal(err)
	}
	elsewhere := j.on("wxyz")
	elsewhere.cfg.Cache = t.TempDir()
	elsewhere.run(func(p proc) error { p.Follow(Afresh); return p.save() })
	j.fails(restoring(), ErrDamaged, "nothing is left")
}

func TestACopyOfTheDirectoryGoesOnFromWhatWasSavedInIt(t *testing.T) {
	j := newJob(t, "ab", XOR)
	j.cfg.Keep = 4
	j.run(then(saving(2), func(p proc) error {
		if p.rank() == 0 {
			j.fs.mu.Lock()
			j.fs.root.names["copy"] = j.fs.find("/dir").after(kill)
			j.fs.mu.Unlock()
		}
		return team.Agree(p.ctx, p.front, nil)
	}, saving(2)))
	copied := j
	copied.cfg.Dir = "/copy"
	copied.run(then(restoring(2), saving(1)))
	j.expect(4)
}

func TestSavingWithoutRestoringSetsTheEarlierCheckpointsAside(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := newJob(t, "ab", scheme).save(3)
		j.run(then(proc.saveAsItIs, saving(3)))
		j.logged("set aside")
		j.run(then(restoring(7), saving(3)))
		equal(t, "kept", j.kept(scheme == ""), 10, 9, 3, 2)
		j.fork().run(then(restoringID(3), saving(1)))
		if _, err := j.archive().Prune(t.Context(), 2); err != nil {
			t.Fatal(err)
		}
		equal(t, "kept by Prune", j.kept(scheme == ""), 10, 9)
	}
}

func TestGoingBackBeginsALineWithItsFirstSave(t *testing.T) {
	start := newJob(t, "ab", "")
	start.cfg.Keep = 3
	start.save(3).run(restoringID(1))
	start.expect(3)
	start.fails(restoringID(9), ErrInvalid, "no checkpoint 9", "[3 2 1]")

	for base, begin := range map[uint64]func(proc) error{1: restoringID(1), 0: func(p proc) error { p.Follow(Afresh); return nil }} {
		j := start.fork()
		j.run(then(begin, saving(1)))
		j.fork().expect(4)
		j.flip(j.find("00000004", "rank-0"), 0)
		if base == 0 {
			j.fails(restoring(), ErrDamaged)
		} else {
			j.expect(base)
		}
	}
}

func TestTheRecordOfRunsIsBounded(t *testing.T) {
	j := newJob(t, "a", "")
	for range 100 {
		j.save(2)
	}
	j.expect(200)
	if len(j.fs.find("/dir").names) > 70 {
		t.Errorf("the directory has %d entries", len(j.fs.find("/dir").names))
	}
}

func TestWithNoFileLocksTheSecondJobToSaveIsRefused(t *testing.T) {
	j := newJob(t, "a", "").save(2)
	j.refuse("lock", "", syscall.ENOLCK, always)
	j.fails(func(p proc) error {
		return errors.Join(errors.Join(j.on("x").try(saving(1))...), p.save())
	}, ErrLocked, "another has saved checkpoint 3")
	equal(t, "kept", j.kept(true), 3, 2)
}

// repeating restores, and saves with so many ranks unchanged.
func repeating(ranks int) func(proc) error {
	return func(p proc) error {
		c, err := p.Restore(p.ctx)
		if err = errors.Join(err, c.Close(p.ctx)); err != nil {
			return err
		}
		w := p.Begin()
		if p.rank() < ranks {
			w.Unchanged()
		}
		return w.Commit(p.ctx)
	}
}

func TestACheckpointOfTheSameStateTakesTheOthersPlace(t *testing.T) {
	j := newJob(t, "ab", "").save(2)
	j.run(then(repeating(2), repeating(2), repeating(2)))
	equal(t, "kept", j.kept(true), 5, 1)
	j.run(repeating(1))
	equal(t, "kept once a rank has gone on", j.kept(true), 6, 5)
}

func TestALongCrashLoopLeavesTheCheckpointBeforeInLine(t *testing.T) {
	j := newJob(t, "a", Single).save(2)
	for range 70 {
		j.run(repeating(1))
	}
	j.flip(j.find("00000072", "rank-0"), 0)
	j.expect(1)
}

func TestAnOlderCheckpointOfAStrongerLevelIsProtectedAgain(t *testing.T) {
	j := newJob(t, "abcd", XOR)
	j.cfg.Keep, j.cfg.Levels = 1, []Level{{Every: 2, Scheme: ReedSolomon}}
	j = j.save(3).lose("a")
	j.expect(3)
	equal(t, "kept", j.kept(false), 3, 2)
	for _, lost := range subsets(j.nodes, 2) {
		j.fork().lose(lost).expect(3, 2)
	}
}

func TestASaveThatRunsOutOfSpaceLeavesOnlyWhatMustBeKept(t *testing.T) {
	j := newJob(t, "ab", "")
	j.cfg.Keep = 4 // as if a crash had kept them from being evicted
	j.save(4).flip(j.find("00000004", "rank-0"), 0)
	j.cfg.Keep = 2
	j.refuse("write", "ckpt-", syscall.ENOSPC, func() bool {
		return len(j.fs.files("/dir")) > 2*4+3 || strings.Contains(strings.Join(j.fs.files("/dir"), ""), "00000004")
	})
	j.run(then(restoring(3), func(p proc) error {
		if err := p.save(); !WorthAnotherTry(err) {
			return errors.Join(err, errors.New("the disk was not full"))
		}
		return p.save()
	}))
	equal(t, "kept", j.kept(true), 5, 3)
}
