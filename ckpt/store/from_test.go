package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/atomic"
)

// heir returns a job with a directory of its own, which begins from that of j.
func (j job) heir() job {
	j.cfg.From, j.cfg.Dir = j.cfg.Dir, filepath.Join(filepath.Dir(j.cfg.Dir), "heir")
	return j
}

// readOnly fails the test for anything but reading in the directory of j, or in its caches.
func (j job) readOnly() {
	name := ""
	for file := range j.fs.find(j.cfg.Dir).names {
		if strings.HasPrefix(file, "job-") {
			name = file
		}
	}
	j.fs.before = func(op, path string) error {
		if (strings.HasPrefix(path, j.cfg.Dir) || strings.Contains(path, name)) && !slices.Contains([]string{"open", "read", "size", "list"}, op) {
			j.t.Errorf("%s %s", op, path)
			return syscall.EROFS
		}
		return nil
	}
}

func TestAJobBeginsFromAnothersDirectoryAndOnlyReadsIt(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		for _, nodes := range []string{"abc", "xyz", "xxyz"} {
			start := newJob(t, "abc", scheme).onDisks("123")
			if scheme == "" {
				start.tweak = nil
			}
			start.save(3).fs.erase("/disk3/c")
			start.readOnly()
			j := start.heir().on(nodes)
			j.cfg.FlushEvery, j.cfg.Keep = 1, 1
			if scheme != "" {
				j = j.onDisks("1123"[4-len(nodes):])
			}
			j.expect(3)
			j.run(restoringID(2))
			j.fails(restoringID(1), ErrInvalid, "restore from /dir, which is RAILYARD_CKPT_FROM", "[3 2]")
			if err := j.fetch(3); err != nil {
				t.Error(err)
			}
			j.run(func(p proc) error { return p.Recall(p.ctx, 3) })

			j.run(then(restoring(3), saving(2)))
			j.fails(restoringID(3), ErrInvalid, "restore from /heir")
			j.fs.erase("/dir")
			j.expect(5)
			if err := j.fetch(5); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestAnotherJobsLineAndMarksCount(t *testing.T) {
	start := newJob(t, "ab", "")
	start.cfg.Keep = 4
	start.save(3).run(then(restoringID(1), saving(1)))
	j := start.mark(Archive.MarkBad, 4).heir()
	j.expect(1)
	j.fails(restoringID(4), ErrInvalid, "--undo --id 4 /dir")
}

func TestFromWithNoCheckpointIsNoFreshStart(t *testing.T) {
	start := newJob(t, "ab", XOR)
	j := start.heir()
	refused := func(kind error, words string) {
		t.Helper()
		j.fails(restoring(0), kind, "RAILYARD_CKPT_FROM", words)
	}
	refused(ErrInvalid, "there is no directory /dir")
	start.save(0)
	refused(ErrInvalid, "it has no checkpoint")
	start.save(1).lose("ab")
	refused(ErrDamaged, "scavenge")
	j.cfg.From = "/heir/"
	refused(ErrInvalid, "own directory")
	start.run(then(saving(1), flushing))
	j.cfg.From = filepath.Dir(j.find("/dir", "manifest"))
	refused(ErrInvalid, "is one checkpoint")
	j.cfg.From = "~/dir"
	j.fails(restoring(0), ErrInvalid, "no shell has expanded")

	start.cfg.From = start.cfg.Dir
	start.expect(2)
}

func TestAJobThatHasLostItsOwnCheckpointsDoesNotGoBackToFrom(t *testing.T) {
	start := newJob(t, "ab", XOR)
	start.run(then(saving(1), flushing))
	j := start.heir()
	j.run(then(restoring(1), saving(1)))
	j.lose("ab").fails(restoring(1), ErrDamaged, "nothing is left")
}

func TestALiveJobMayEvictWhatAnotherIsAboutToRead(t *testing.T) {
	live := newJob(t, "ab", XOR)
	live.cfg.Keep = 1
	var (
		j              = live.heir()
		reading, saved = make(chan struct{}), make(chan struct{})
		begin          = sync.OnceFunc(func() { close(reading); <-saved })
		wg             sync.WaitGroup
	)
	j.tweak = func(_ int, cfg *Config) {
		cfg.medium.fs = &pausingFS{j.fs, func(path string) {
			if strings.HasSuffix(path, ".data") {
				begin()
			}
		}}
	}
	live.run(then(saving(1), beside(func() error {
		wg.Go(func() {
			if err := errors.Join(j.try(restoring(2))...); err != nil {
				t.Error(err)
			}
		})
		<-reading
		return nil
	}), saving(1), beside(func() error { close(saved); wg.Wait(); return nil })))
}

func TestAJobBeginsFromVersion1(t *testing.T) {
	start := fixtureJob(t, "v1")
	start.heir().expect(1)
	if err := removeCopies(start.cfg.Dir); err != nil {
		t.Fatal(err)
	}
	j := start.heir().on("xy")
	j.run(then(restoring(1), saving(1)))
	if err := os.RemoveAll(start.cfg.Dir); err != nil {
		t.Fatal(err)
	}
	j.expect(2)
}

func TestACrashInTheFirstSaveLeavesFromOrThatSave(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := newJob(t, "ab", scheme).save(2).heir()
		var promised atomic.Uint64
		promised.Store(2)
		all := wrecks(j.fs, promised.Load, func() {
			j.run(then(restoring(2), saving(1), func(proc) error { promised.Store(3); return nil }))
		})
		j.each(all, func(_ int, after job, promised uint64) {
			var restored atomic.Uint64
			after.run(func(p proc) error {
				id, err := p.restore()
				restored.Store(id)
				return err
			})
			if id := restored.Load(); id != promised && id != 3 {
				t.Errorf("restored checkpoint %d", id)
			} else if err := after.fetch(id); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAChainOfIncrementsIsFoundForAnotherJobAndUnderNewNames(t *testing.T) {
	start := incrementalJob(t, "ab", Single)
	start.run(drifting(3))
	start = start.mark(Archive.MarkBad, 2).on("xy") // its blocks still serve the next
	j := start.fork().heir()
	j.run(then(restoring(3), drifting(2)))
	j.fs.erase("/dir", "/cache/a", "/cache/b")
	j.expect(5)

	start.run(then(restoring(3), drifting(1)))
	start.lose("ab").expect(4)
}
