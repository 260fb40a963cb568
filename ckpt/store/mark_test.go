package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// mark calls one of the archive's methods for each of some checkpoints.
func (j job) mark(method func(Archive, context.Context, uint64) error, ids ...uint64) job {
	j.t.Helper()
	for _, id := range ids {
		if err := method(j.archive(), j.t.Context(), id); err != nil {
			j.t.Fatal(err)
		}
	}
	return j
}

// beside returns a step in which the ranks wait while rank 0 does something else.
func beside(f func() error) func(proc) error {
	return func(p proc) error {
		if err := team.Agree(p.ctx, p.front, nil); err != nil {
			return err
		}
		_, err := team.Ask(p.ctx, p.front, func() (bool, error) { return false, f() })
		return err
	}
}

func (j job) marking(method func(Archive, context.Context, uint64) error, id uint64) func(proc) error {
	return beside(func() error { return method(j.archive(), j.t.Context(), id) })
}

// settling waits for the flush in the background.
func settling(p proc) error { return team.Agree(p.ctx, p.front, p.awaitFlush(p.ctx)) }

// keeping returns a step that checks what the directory, or the caches, hold.
func (j job) keeping(durable bool, ids ...uint64) func(proc) error {
	return beside(func() error {
		if got := j.kept(durable); !slices.Equal(got, ids) {
			return fmt.Errorf("durable %t: there are %v, and not %v", durable, got, ids)
		}
		return nil
	})
}

func (j job) prune(keep int) {
	j.t.Helper()
	if _, err := j.archive().Prune(j.t.Context(), keep); err != nil {
		j.t.Fatal(err)
	}
}

func afresh(p proc) error { p.Follow(Afresh); return nil }

func TestEveryNthCheckpointStaysForGood(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := newJob(t, "ab", scheme)
		j.cfg.KeepEvery, j.cfg.Keep = 3, 1
		j.run(then(saving(6), settling, saving(1), j.keeping(scheme == "", map[Scheme][]uint64{"": {7, 6, 3}, XOR: {7}}[scheme]...)))

		j.cfg.KeepEvery, j.cfg.FlushEvery = 0, 1
		j.run(then(restoring(7), saving(2)))
		j.run(then(restoringID(3), saving(2)))
		j.run(then(afresh, saving(2)))
		j.prune(1)
		equal(t, "kept", j.kept(true), 13, 6, 3)
		j.fork().lose("ab").run(restoringID(6))
		j.mark(Archive.Unpin, 6, 6).prune(1)
		equal(t, "kept after Unpin", j.kept(true), 13, 3)
	}
}

func TestAKeptCheckpointCountsAmongTheNewest(t *testing.T) {
	j := newJob(t, "a", "")
	j.cfg.KeepEvery = 3
	equal(t, "kept", j.save(7).kept(true), 7, 6, 3)
}

func TestAKeptCheckpointOutlastsFailedFlushes(t *testing.T) {
	var full atomic.Bool
	start := newJob(t, "abc", XOR)
	start.cfg.KeepEvery, start.cfg.Keep = 2, 1
	failing := func(j job) job {
		full.Store(true)
		j.refuse("write", "/dir/", syscall.ENOSPC, full.Load)
		return j
	}

	j := failing(start.fork())
	j.run(then(saving(5), settling, j.keeping(false, 5, 4, 2), beside(func() error { full.Store(false); return nil }),
		saving(1), settling, saving(1), j.keeping(false, 7), j.keeping(true, 6, 4, 2)))

	j = failing(start.fork())
	j.fails(saving(3), syscall.ENOSPC, "pinned checkpoint 2")
	j.cfg.KeepEvery = 0
	j.prune(1)
	next := j.fork().lose("a")
	next.expect(3)
	equal(t, "flushed by the next run", next.kept(true), 2)
	full.Store(false)
	if s, err := j.archive().Scavenge(t.Context()); err != nil || s.ID != 3 || !slices.Equal(s.Pinned, []uint64{2}) {
		t.Errorf("Scavenge gave %+v, %v", s, err)
	}
	j.prune(1)
	equal(t, "cached once it is durable", j.kept(false), 3)
	j.lose("abc").run(restoringID(2))
}

func TestAPinnedCheckpointThatIsLostIsOnlyAWarning(t *testing.T) {
	j := newJob(t, "ab", Single)
	j.run(then(saving(1), flushing, saving(1)))
	j = j.mark(Archive.Pin, 2).lose("a")
	j.run(then(restoring(1), saving(1), settling, saving(1), settling, saving(1)))
	if n := strings.Count(j.log.String(), "railyard ckpt unpin"); n != 2 {
		t.Errorf("there are %d warnings, and not one at the start and one at the end:\n%s", n, j.log)
	}
}

func TestASaveReadsNoMoreWithManyCheckpointsKept(t *testing.T) {
	for _, scheme := range []Scheme{"", Single} {
		j := newJob(t, "a", scheme)
		j.cfg.KeepEvery = 1
		var (
			operations atomic.Int64
			counts     []int64
		)
		j.fs.before = func(string, string) error { operations.Inc(); return nil }
		j.run(func(p proc) (err error) {
			for i := 0; i < 40 && err == nil; i++ {
				err = then(saving(1), settling)(p)
				counts = append(counts, operations.Swap(0))
			}
			return err
		})
		if counts[39] > counts[5] {
			t.Errorf("the saves took %v operations", counts)
		}
	}
}

func TestALiveJobHonoursAPin(t *testing.T) {
	j := newJob(t, "abc", XOR)
	j.run(then(saving(2), j.marking(Archive.Pin, 1), saving(1), settling, saving(1), j.keeping(true, 1), j.keeping(false, 4, 3),
		j.marking(Archive.Pin, 3)))
	equal(t, "flushed by Close", j.kept(true), 3, 1)
	list, err := j.mark(Archive.MarkBad, 4).archive().List(t.Context())
	if err != nil || !list[0].Bad || list[0].Pinned || !list[1].Pinned || list[1].Bad {
		t.Errorf("%+v, %v", list, err)
	}
}

func TestAMarkNeedsItsCheckpoint(t *testing.T) {
	j := newJob(t, "ab", XOR).save(3)
	a := j.archive()
	for _, err := range []error{
		a.Pin(t.Context(), 0), a.Pin(t.Context(), 1), a.Pin(t.Context(), 4), a.MarkBad(t.Context(), 4), a.Unpin(t.Context(), 4), a.UnmarkBad(t.Context(), 4),
	} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
	a.Caches = nil // as on a login node
	if err := errors.Join(a.Pin(t.Context(), 3), a.MarkBad(t.Context(), 2)); err != nil {
		t.Error(err)
	}
	equal(t, "kept", j.save(3).kept(true), 3)
}

// A pausingFS calls a function ahead of each operation that a pin can race with.
type pausingFS struct {
	*memFS
	pause func(path string)
}

func (f pausingFS) Open(path string, mode disk.Mode) (disk.File, error) {
	f.pause(path)
	return f.memFS.Open(path, mode)
}

func (f pausingFS) Remove(path string) error { f.pause(path); return f.memFS.Remove(path) }

func (f pausingFS) List(path string) ([]disk.Entry, error) { f.pause(path); return f.memFS.List(path) }

// A waitSpy tells when a pin has found an eviction under way, which is when it tries the lock.
type waitSpy struct {
	*memFS
	waits func()
}

func (f waitSpy) Lock(path string) (closer io.Closer, err error) {
	closer, err = f.memFS.Lock(path)
	f.waits()
	return closer, err
}

// The evictor stands still at each of its operations in turn, until the pin is over or waits for it.
func TestAPinThatRacesWithAnEvictionHoldsOrSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		scheme Scheme
		flush  int
		prunes bool
	}{"a save": {"", Never, false}, "a cache": {Single, Never, false}, "a flush": {Single, 1, false}, "prune": {"", Never, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := newJob(t, "a", c.scheme)
			start.cfg.FlushEvery = c.flush
			start.save(2)
			outcomes := make(map[bool]int)
			for at := int64(1); ; at++ {
				var (
					j      = start.fork()
					count  atomic.Int64
					pinned = make(chan error, 1)
				)
				pausing := &pausingFS{j.fs, func(string) {
					if count.Inc() != at {
						return
					}
					goOn := make(chan struct{})
					a, release := j.archive(), sync.OnceFunc(func() { close(goOn) })
					a.medium.fs = &waitSpy{j.fs, release}
					go func() { pinned <- a.Pin(t.Context(), 1); release() }()
					<-goOn
				}}
				if c.prunes {
					a := j.archive()
					a.medium.fs = pausing
					if _, err := a.Prune(t.Context(), 1); err != nil {
						t.Fatal(err)
					}
				} else {
					j.tweak = func(_ int, cfg *Config) { cfg.medium.fs = pausing }
					if err := errors.Join(j.try(saving(1))...); err != nil {
						t.Fatal(err)
					}
				}
				if count.Load() < at {
					break
				}
				err := <-pinned
				outcomes[err == nil]++
				j.tweak = nil
				if err == nil {
					j.save(1).run(restoringID(1))
				} else if !errors.Is(err, ErrInvalid) || j.fs.find("/dir/pin-00000001") != nil {
					t.Fatalf("at operation %d: %v", at, err)
				}
			}
			if outcomes[true] == 0 || outcomes[false] == 0 {
				t.Errorf("the outcomes were %v", outcomes)
			}
		})
	}
}

func TestABadCheckpointIsPassedOver(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := newJob(t, "ab", scheme)
		j.cfg.Keep = 3
		j.save(3).mark(Archive.MarkBad, 3, 3).expect(2)
		j.logged("marked bad")
		j.fails(restoringID(3), ErrInvalid, "railyard ckpt bad --undo --id 3 /dir")
		for id, want := range map[uint64]uint64{Newest: 2, 3: 3} {
			c, err := j.archive().Open(t.Context(), id)
			if err != nil || c.ID != want || c.Close(t.Context()) != nil {
				t.Fatalf("Open gave %+v, %v", c, err)
			}
		}
		if scheme != "" {
			if s, err := j.fork().archive().Scavenge(t.Context()); err != nil || s.ID != 2 || !slices.Equal(s.Bad, []uint64{3}) {
				t.Errorf("Scavenge gave %+v, %v", s, err)
			}
		}
		j.fork().mark(Archive.UnmarkBad, 3).expect(3)

		pruned := j.fork()
		pruned.prune(1)
		equal(t, "kept by Prune", pruned.kept(scheme == ""), 3, 2)
		j.fork().run(then(restoring(2), saving(1)))
		j.run(then(restoring(2), saving(1), j.keeping(scheme == "", 4, 3, 2, 1), saving(2), j.keeping(scheme == "", 6, 5, 4)))
	}
}

func TestALiveJobKeepsGoodCheckpointsInThePlaceOfBadOnes(t *testing.T) {
	j := newJob(t, "ab", XOR)
	j.run(then(saving(2), j.marking(Archive.MarkBad, 2), saving(1), j.keeping(false, 3, 2, 1)))
	j.expect(3) // though it came from the bad one
}

func TestWhenAllAreBadThereIsNoFreshStart(t *testing.T) {
	j := newJob(t, "ab", XOR).save(2).mark(Archive.MarkBad, 1, 2)
	j.fails(restoring(0), ErrInvalid, "no checkpoint is usable", "--undo --id 2")
	_, opening := j.archive().Open(t.Context(), Newest)
	_, scavenging := j.archive().Scavenge(t.Context())
	if !errors.Is(opening, ErrInvalid) || !errors.Is(scavenging, ErrInvalid) {
		t.Error(opening, scavenging)
	}
	j.prune(1)
	equal(t, "kept", j.kept(false), 2, 1)
}

func TestASaveThatRunsOutOfSpaceFreesBadCheckpointsAndNoPinnedOne(t *testing.T) {
	j := newJob(t, "ab", "")
	j.cfg.Keep = 5
	j.save(5).mark(Archive.Pin, 1, 3).mark(Archive.MarkBad, 3, 4)
	j.cfg.Keep = 2
	j.refuse("write", "ckpt-", syscall.ENOSPC, always)
	j.fails(then(restoring(5), saving(1)), syscall.ENOSPC)
	equal(t, "kept", j.kept(true), 5, 3, 2, 1)
}

func TestGoingBackDestroysNothingUntilTheNewLineHasSaved(t *testing.T) {
	for name, goBack := range map[string]func(job) func(proc) error{
		"by number": func(job) func(proc) error { return restoringID(3) },
		"past bad":  func(j job) func(proc) error { j.mark(Archive.MarkBad, 4, 5); return restoring(3) },
		"afresh":    func(job) func(proc) error { return afresh },
	} {
		j := newJob(t, "ab", XOR)
		j.cfg.Keep, j.cfg.FlushEvery = 5, 2
		j.save(5)
		j.cfg.Keep, j.cfg.FlushEvery = 1, 3
		j = j.on("ba") // so that Restore protects it again
		step := goBack(j)
		all := func(when string, durable bool, ids ...uint64) {
			t.Helper()
			got := j.kept(durable)
			if slices.ContainsFunc(ids, func(id uint64) bool { return !slices.Contains(got, id) }) {
				t.Fatalf("%s, %s: there are %v, and were %v", name, when, got, ids)
			}
		}
		j.run(step)
		all("after Close", true, 5, 4, 2)
		all("after Close", false, 5, 4, 3, 2, 1)

		j.refuse("write", "ckpt-00000006", syscall.ENOSPC, always)
		j.fails(then(step, saving(1)), syscall.ENOSPC)
		all("out of space", true, 5, 4, 2)
		equal(t, "cached when out of space", slices.Compact(j.kept(false)), 5, 4, 3, 2, 1)

		j.refuse("write", "/dir/ckpt-00000006", syscall.EIO, always)
		j.fails(then(step, saving(1)), syscall.EIO)
		j.fails(restoring(6), syscall.EIO)
		all("with the new line only in the caches", true, 5, 4, 2)

		j.fs.before = nil
		j.expect(6)
		equal(t, "durable in the end", j.kept(true), 6)
		equal(t, "cached in the end", j.kept(false), 6)
	}
}

func TestAPinnedCheckpointOfAnotherLineNeverComesBackIntoThisOne(t *testing.T) {
	j := newJob(t, "a", "").save(2).mark(Archive.Pin, 2)
	j.run(then(restoringID(1), saving(2)))
	j.run(then(restoringID(3), saving(1)))
	for range 70 {
		j.save(1)
	}
	j.mark(Archive.MarkBad, 74, 75).fails(restoring(2), ErrInvalid, "no checkpoint is usable")
}

func TestARestoreReachesAnyOfManyCheckpointsAndTellsTheRanksOfFew(t *testing.T) {
	const many = 2*pageSize + 5
	j := incrementalJob(t, "ab", "")
	j.cfg.Keep = many
	j.run(drifting(many))
	j.run(func(p proc) error {
		r := p.reach(p.ctx)
		o, err := r.offer(p.ctx, "", history{Line: p.line}, Newest)
		if err == nil && (len(o.All) >= many || o.Total != many) {
			err = fmt.Errorf("the ranks heard of %d checkpoints of %d", len(o.All), o.Total)
		}
		return errors.Join(err, r.close(p.ctx))
	})
	j.run(restoringID(3))
	j.fails(restoringID(99), ErrInvalid, "and 25 older ones")
	for id := uint64(many); id > 1; id-- {
		if err := disk.Touch(j.fs, "/dir/"+site.Bad.File(id)); err != nil {
			t.Fatal(err)
		}
		if id%pageSize == 6 || id%pageSize == 7 || id == 2 { // on either side of a page's end
			j.expect(id - 1)
		}
	}
}
