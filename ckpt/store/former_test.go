package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

// An ownDisk shows a node only its own folder of the cache, as if each had its own disk.
type ownDisk struct {
	disk.FS
	node string
}

func (d ownDisk) List(dir string) ([]disk.Entry, error) {
	entries, err := d.FS.List(dir)
	return slices.DeleteFunc(entries, func(e disk.Entry) bool { return dir == "/cache" && e.Name != d.node }), err
}

// apart returns the job on nodes that do not see each other's caches.
func (j job) apart() job {
	j.tweak = func(_ int, cfg *Config) { cfg.medium.fs = ownDisk{cfg.medium.fs, cfg.Node} }
	return j
}

// onDisks returns the job with each rank's cache on the disk that a digit names.
func (j job) onDisks(disks string) job {
	j.tweak = func(rank int, cfg *Config) { cfg.Cache = "/disk" + disks[rank:rank+1] }
	return j
}

// folders returns the nodes' folders on some disks, as a digit and a letter each.
func (j job) folders() (found []string) {
	for _, name := range slices.Sorted(maps.Keys(j.fs.root.names)) {
		if digit, ok := strings.CutPrefix(name, "disk"); ok {
			for _, node := range slices.Sorted(maps.Keys(j.fs.root.names[name].names)) {
				found = append(found, digit+node)
			}
		}
	}
	return found
}

// fetch has rank 0 read a checkpoint by itself, as a replacement does.
func (j job) fetch(id uint64) error {
	ctx, cancel := context.WithCancel(j.t.Context())
	var (
		post     = newPost(len(j.nodes))
		wg       sync.WaitGroup
		fetchers []*Fetcher
	)
	defer wg.Wait()
	defer cancel()
	for rank, node := range j.nodes {
		cfg := j.cfg
		cfg.Node, cfg.medium, cfg.Logger = string(node), j.medium(), slog.New(slog.NewTextHandler(j.log, nil))
		if j.tweak != nil {
			j.tweak(rank, &cfg)
		}
		f, err := NewFetcher(member{post, rank}, cfg)
		if err != nil {
			return err
		}
		fetchers = append(fetchers, f)
		wg.Go(func() { f.Serve(ctx) })
	}
	c, err := fetchers[0].Fetch(ctx, id, strings.Split(j.nodes, ""))
	if err != nil {
		return err
	}
	for rank := range c.Ranks {
		err = errors.Join(err, checkFiles(ctx, c, rank))
	}
	return errors.Join(err, c.Close(ctx))
}

func TestACacheIsFoundUnderNewNames(t *testing.T) {
	for name, c := range map[string]struct {
		before, nodes, disks string
		folders              []string
	}{
		"each its own disk":   {"123", "xyz", "123", []string{"1x", "2y", "3z"}},
		"one disk":            {"111", "xyz", "111", []string{"1x", "1y", "1z"}},
		"one name is new":     {"111", "ayc", "111", []string{"1a", "1c", "1y"}},
		"names are swapped":   {"123", "bca", "123", []string{"1b", "2c", "3a"}},
		"names change disks":  {"112", "abc", "122", []string{"1a", "2b", "2c"}},
		"fewer nodes":         {"112", "xxy", "112", []string{"1x", "2y"}},
		"another size of job": {"123", "xxyz", "1123", []string{"1x", "2y", "3z"}},
	} {
		for _, locks := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", locks), func(t *testing.T) {
				j := newJob(t, "abc", Single).onDisks(c.before)
				if !locks {
					j.refuse("lock", "", syscall.ENOLCK, always)
				}
				j = j.save(2).on(c.nodes).onDisks(c.disks)
				if err := j.fetch(2); err != nil {
					t.Error(err)
				}
				j.fork().run(restoringID(1))
				j.run(then(restoring(2), saving(2)))
				equal(t, "folders", j.folders(), c.folders...)
				j.expect(4)
			})
		}
	}
}

func TestAnOldFolderKeepsWhatIsPinnedUntilItIsFlushed(t *testing.T) {
	j := newJob(t, "ab", Single).save(2).mark(Archive.Pin, 1).on("xy")
	j.run(then(restoring(2), settling, saving(2)))
	j.lose("abxy").run(restoringID(1))
}

func TestTheFoldersOfLiveNodesAndOfOtherJobsAreLeftAlone(t *testing.T) {
	other := newJob(t, "ab", Single)
	other.cfg.Dir = "/other"
	other.save(1)
	j := other.on("ac")
	j.cfg.Dir = "/dir"
	j.save(1)
	// Locks may not reach from node to node.
	j.fs.before = func(op, _ string) error {
		if op == "lock" {
			return syscall.ENOLCK
		}
		return nil
	}
	j.on("ax").run(then(restoring(1), func(p proc) error {
		if slices.ContainsFunc(p.formers, func(f former) bool { return f.Folder() != "c" }) {
			return fmt.Errorf("rank %d looks after %v", p.rank(), p.formers)
		}
		return nil
	}, saving(2)))
	j.on("xy").run(then(restoring(3), saving(2)))
	other.expect(1)

	// A copy of the directory has the same name in the caches.
	j.fs.before = nil
	j.fs.root.names["copy"] = j.fs.find("/dir").after(kill)
	copied := j.on("z")
	copied.cfg.Dir = "/copy"
	j.on("xy").run(beside(func() error { return errors.Join(copied.try(then(afresh, saving(3)))...) }))
	j.on("xy").expect(5)
}

func TestACrashWhileNodesTakeNewNamesLosesNothing(t *testing.T) {
	for _, disks := range []string{"12", "11"} {
		j := newJob(t, "ab", Single).onDisks(disks)
		j.cfg.Keep = 1
		j = j.save(1).on("xa")
		all := wrecks(j.fs, func() uint64 { return 1 }, func() { j.expect(1) })
		j.each(all, func(_ int, after job, id uint64) {
			after.on("pq").run(then(restoring(id), saving(1)))
			left := slices.DeleteFunc(after.folders(), func(f string) bool { return after.fs.find("/disk"+f[:1]+"/"+f[1:]).count() == 0 })
			equal(t, "folders with something in them", left, disks[:1]+"p", disks[1:]+"q")
		})
	}
}

func TestInASharedCacheTheFoldersOfAbsentNodesComeAfterTheDirectory(t *testing.T) {
	j := newJob(t, "ab", XOR)
	j.run(then(saving(1), flushing, saving(1)))
	j.fork().on("c").expect(2) // alone, the node has the disk to itself
	away := j.on("cd")
	away.expect(1)
	away.logged("railyard ckpt scavenge")
	j.expect(2)
}
