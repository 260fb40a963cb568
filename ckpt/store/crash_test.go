package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/atomic"
)

// A wreck is what a crash left, and what had been promised by then.
type wreck struct {
	fs       *memFS
	when     string
	promised uint64
}

// wrecks runs f, and returns what a power cut before each of its file operations
// would have left. Before each sync, when most is at stake, it adds a crash that
// a random part of what was not synced survives, or all of it. Wrecks that are
// alike count once. promised says what had been acknowledged.
func wrecks(fs *memFS, promised func() uint64, f func()) (all []wreck) {
	random, seen := rand.New(rand.NewPCG(1, 2)), make(map[string]bool)
	add := func(when string, survives func() bool) {
		w := wreck{fs.after(survives), when, promised()}
		contents := []byte{byte(w.promised)}
		for _, path := range w.fs.files("/") {
			contents = append(append(contents, path...), w.fs.find(path).data...)
		}
		if key := fmt.Sprint(w.fs.root.count(), string(contents)); !seen[key] {
			all, seen[key] = append(all, w), true
		}
	}
	fs.before = func(op, path string) error {
		when := fmt.Sprintf("before %s %s", op, path)
		if changes(op) {
			add("power cut "+when, powerCut)
		}
		if strings.HasPrefix(op, "sync") && random.IntN(3) == 0 {
			add("kill "+when, kill)
		} else if strings.HasPrefix(op, "sync") {
			add("torn crash "+when, tornBy(random))
		}
		return nil
	}
	f()
	fs.before = nil
	add("power cut at the end", powerCut)
	return all
}

// each checks every wreck, and names the one that fails.
func (j job) each(all []wreck, check func(i int, after job, promised uint64)) {
	j.t.Helper()
	if len(all) < 5 {
		j.t.Fatalf("there were only %d crashes", len(all))
	}
	when := ""
	defer func() {
		if j.t.Failed() {
			j.t.Log("after a", when)
		}
	}()
	for i, w := range all {
		when = w.when
		if !j.t.Failed() {
			check(i, j.with(w.fs), w.promised)
		}
	}
}

// The saves cover writing, encoding, flushing, eviction and the reuse of files.
// Besides crashing, the job loses as many nodes as its scheme allows.
func TestACrashInASaveLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	for _, c := range []struct {
		scheme Scheme
		nodes  string
		flush  int
	}{{"", "ab", Never}, {Single, "aab", 1}, {Partner, "ab", Never}, {XOR, "aab", 2}, {ReedSolomon, "abc", Never}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			j := newJob(t, c.nodes, c.scheme)
			j.cfg.Keep, j.cfg.FlushEvery = 1, c.flush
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
			j.cfg.FlushEvery = Never
			j.each(all, func(i int, after job, promised uint64) {
				if promised > 0 { // the first may be committed on one node alone, and marked nowhere
					after = after.lose((c.nodes + c.nodes)[i%len(c.nodes):][:c.scheme.losses()])
				}
				after.expect(promised, promised+1)
			})
		})
	}
}

// wrecksOfTwoFlushes saves and flushes twice. What is promised is what has been flushed.
func (j job) wrecksOfTwoFlushes() []wreck {
	var flushed atomic.Uint64
	return wrecks(j.fs, flushed.Load, func() {
		j.run(func(p proc) (err error) {
			for id := uint64(1); id <= 2 && err == nil; id++ {
				err = errors.Join(p.save(), p.Flush(p.ctx))
				flushed.CompareAndSwap(id-1, id)
			}
			return err
		})
	})
}

func TestACrashInAFlushLeavesTheDurableDirectorySound(t *testing.T) {
	j := newJob(t, "abc", XOR)
	j.cfg.Keep = 1
	all := j.wrecksOfTwoFlushes()
	j.cfg.Cache, j.cfg.Scheme = "", ""
	j.each(all, func(_ int, after job, flushed uint64) {
		if flushed > 0 {
			after.expect(flushed, flushed+1)
		}
	})
}

func TestACrashInRecoveryLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		scheme      Scheme
		lost, nodes string
		flush       int
	}{
		"redistribution": {Single, "", "cbba", Never},
		"rebuilding":     {XOR, "a", "cxbb", Never},
		"two rebuilt":    {ReedSolomon, "ab", "xcyz", Never},
		"fetching":       {XOR, "abc", "xxyy", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, "abcc", c.scheme)
			j.cfg.Keep, j.cfg.FlushEvery = 1, c.flush
			j = j.save(1).lose(c.lost).on(c.nodes)
			all := wrecks(j.fs, func() uint64 { return 1 }, func() { j.expect(1) })
			j.each(all, func(_ int, after job, id uint64) { after.expect(id) })
		})
	}
}

func TestACrashInAToolLosesNothing(t *testing.T) {
	for name, tool := range map[string]func(Archive) error{
		"repair":   func(a Archive) error { _, err := a.Repair(t.Context(), All); return err },
		"scavenge": func(a Archive) error { _, err := a.Scavenge(t.Context()); return err },
		"prune":    func(a Archive) error { _, err := a.Prune(t.Context(), 1); return err },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, "abc", XOR).save(2)
			j.lose("a")
			all := wrecks(j.fs, func() uint64 { return 2 }, func() {
				if err := tool(j.archive()); err != nil {
					t.Fatal(err)
				}
			})
			j.each(all, func(_ int, after job, id uint64) {
				after.fork().expect(id)
				if err := tool(after.archive()); err != nil {
					t.Errorf("a second try: %v", err)
				}
				after.expect(id)
			})
		})
	}
}

// From some operation of a save on, the disk refuses that kind of operation.
func TestAFailingDiskFailsTheSaveEverywhereAndKeepsTheCheckpointBefore(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		for op, errno := range map[string]syscall.Errno{
			"write": syscall.ENOSPC, "truncate": syscall.EIO, "sync": syscall.EIO, "syncdir": syscall.EIO,
			"mkdir": syscall.EACCES, "create": syscall.EROFS, "rename": syscall.EDQUOT,
		} {
			t.Run(string(scheme)+" "+op, func(t *testing.T) {
				t.Parallel()
				start := newJob(t, "aab", scheme).save(1)
				failures := 0
				for first, reached := 1, true; reached && !t.Failed(); first++ {
					var failed bool
					reached, failed = start.fork().failSave(op, errno, first)
					if failed {
						failures++
					}
				}
				if failures == 0 {
					t.Error("no save failed")
				}
			})
		}
	}
}

func (j job) failSave(op string, errno syscall.Errno, first int) (reached, failed bool) {
	var (
		broken atomic.Bool
		count  int
		errs   = make([]error, len(j.nodes))
	)
	j.fs.before = func(o, path string) error {
		if o == op && broken.Load() && strings.Contains(path, "ckpt-") {
			count++
			if count >= first {
				return errno
			}
		}
		return nil
	}
	j.run(func(p proc) error {
		broken.Store(true)
		errs[p.rank()] = p.save()
		return nil
	})
	broken.Store(false)
	for rank, err := range errs {
		if (err == nil) != (errs[0] == nil) || err != nil && !errors.Is(err, errno) {
			j.t.Errorf("from %s %d on: rank %d got %v, and rank 0 %v", op, first, rank, err, errs[0])
		}
	}
	if errs[0] == nil {
		j.expect(2)
	} else {
		j.expect(1)
	}
	return count >= first, errs[0] != nil
}
