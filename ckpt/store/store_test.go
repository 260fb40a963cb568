package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// onHost returns a job whose files are real.
func onHost(t *testing.T, nodes string, scheme Scheme) job {
	j, root := newJob(t, nodes, scheme).with(nil), t.TempDir()
	j.cfg.Dir = filepath.Join(root, "a", "dir")
	if scheme != "" {
		j.cfg.Cache = filepath.Join(root, "cache")
	}
	return j
}

func TestTheLastTwoAreKept(t *testing.T) {
	equal(t, "durable", newJob(t, "ab", "").save(5).kept(true), 5, 4)
	j := newJob(t, "ab", XOR).save(3).save(2)
	equal(t, "cached", j.kept(false), 5, 4)
	if files := j.fs.files("/"); len(files) != 2*2*4 {
		t.Errorf("these are left: %q", files)
	}
}

func TestRetentionKeepsTheOnlyCheckpointOfAStrongerLevel(t *testing.T) {
	j := newJob(t, "abcd", Single)
	j.cfg.Keep, j.cfg.Levels = 1, []Level{{Every: 8, Scheme: ReedSolomon, Cache: "/ssd"}, {Every: 2, Scheme: XOR}}
	equal(t, "kept", j.save(15).kept(false), 15, 14, 8)
	j.find("/ssd/a", "00000008")
	j.fork().expect(15)
	j.fork().lose("a").expect(14)
	j.fork().lose("ab").expect(8)
	equal(t, "kept later", j.save(1).kept(false), 16)

	// Nor does a restart with a weaker scheme evict it.
	j.cfg.Levels = []Level{{Every: 100, Cache: "/ssd"}}
	equal(t, "kept after a change", j.save(3).kept(false), 19, 16)
}

func TestALevelCanHaveTheOnlyCache(t *testing.T) {
	j := newJob(t, "ab", "")
	j.cfg.FlushEvery, j.cfg.Levels = 2, []Level{{Every: 2, Cache: "/ssd"}}
	equal(t, "durable", j.save(5).kept(true), 5, 4)
	j.expect(5)
}

func TestTheProgramGoesOnAfterAFailedSave(t *testing.T) {
	cause := errors.New("the cut was not reached")
	j := newJob(t, "abc", XOR).save(1)
	for words, spoil := range map[string]func(proc, *Writer) error{
		"the cut was": func(p proc, w *Writer) error {
			err := w.Abort(p.ctx, cause)
			if !errors.Is(err, cause) {
				t.Errorf("Abort gave %v", err)
			}
			return err
		},
		"two files": func(p proc, w *Writer) error { _, _ = w.Put("x", nil), w.Put("x", nil); return w.Commit(p.ctx) },
		"the name":  func(p proc, w *Writer) error { _ = w.Put(strings.Repeat("x", 4097), nil); return w.Commit(p.ctx) },
		"metadata":  func(p proc, w *Writer) error { _, _ = w.Create("", make([]byte, 1<<16+1)); return w.Commit(p.ctx) },
	} {
		after := j.fork()
		after.run(func(p proc) (err error) {
			if w := p.Begin(); p.rank() == 1 {
				err = spoil(p, w)
			} else {
				err = w.Commit(p.ctx)
			}
			if err == nil || !strings.Contains(err.Error(), "rank 1: ") || !strings.Contains(err.Error(), words) {
				t.Errorf("rank %d got %v; want %q", p.rank(), err, words)
			}
			return p.save()
		})
		after.expect(2)
	}
}

func TestCallsOutOfTurnAreRefused(t *testing.T) {
	j := newJob(t, "ab", XOR).save(1)
	for words, misuse := range map[string]func(proc) error{
		"neither committed": func(p proc) error { p.Begin(); return p.Flush(p.ctx) },
		"still open":        func(p proc) error { _, _ = p.Restore(p.ctx); return p.save() },
		"already been":      func(p proc) error { w := p.Begin(); _ = w.Commit(p.ctx); return w.Put("late", nil) },
		"store is closed":   func(p proc) error { _ = p.Close(p.ctx); return p.save() },
		"only 2 ranks":      func(p proc) error { c, _ := p.Restore(p.ctx); _, err := c.Files(p.ctx, 2); return err },
		"it is closed": func(p proc) error {
			c, _ := p.Restore(p.ctx)
			_ = c.Close(p.ctx)
			_, err := c.Files(p.ctx, 0)
			return err
		},
		"equally often": func(p proc) error {
			w := p.Begin()
			if p.rank() == 1 {
				p.Begin()
			}
			_ = w.Commit(p.ctx)
			err := p.save()
			if again := p.save(); again != nil {
				t.Error(again)
			}
			return err
		},
	} {
		j.fork().fails(misuse, ErrInvalid, words)
	}
	j.fails(func(p proc) error { c, _ := p.Restore(p.ctx); _, err := c.Open(p.ctx, 0, "nope"); return err }, fs.ErrNotExist, `"nope"`)
}

func TestABadConfigurationOnOneRankFailsOpenOnAll(t *testing.T) {
	for words, spoil := range map[string]func(*Config){
		"no directory":           func(c *Config) { c.Dir = "" },
		"is no scheme":           func(c *Config) { c.Scheme = "raid" },
		"SetSize":                func(c *Config) { c.SetSize = 65 },
		"negative":               func(c *Config) { c.Keep = -1 },
		"interval":               func(c *Config) { c.Levels = []Level{{Every: 3}, {Every: 3}} },
		"up to 255":              func(c *Config) { c.Node = strings.Repeat("n", 256) },
		"configured differently": func(c *Config) { c.Cache = "" },
		"is in domain":           func(c *Config) { c.Domain = "rack" },
	} {
		j := newJob(t, "aab", XOR)
		j.tweak = func(rank int, cfg *Config) {
			if rank == 1 {
				spoil(cfg)
			}
		}
		j.fails(saving(1), ErrInvalid, words)
	}
}

func TestAContextThatEndsOnOneRankHangsNobody(t *testing.T) {
	start := newJob(t, "abc", XOR).save(1).lose("a")
	start.cfg.FlushEvery = 1
	for at, reached := 1, true; reached; at += 7 {
		j := start.fork()
		ctx, cancel := context.WithCancel(t.Context())
		count := 0
		j.fs.before = func(string, string) error {
			count++
			if count == at {
				cancel()
			}
			return nil
		}
		j.try(func(p proc) error {
			if p.rank() == 1 {
				p.ctx = ctx
			}
			if _, err := p.restore(); err != nil && !errors.Is(err, ErrAbandoned) && !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled at operation %d: %v", at, err)
			}
			return errors.Join(p.save(), p.Close(p.ctx))
		})
		cancel()
		reached, j.fs.before = count >= at, nil
		j.expect(1, 2)
	}
}

func TestASecondLiveJobIsRefused(t *testing.T) {
	j := onHost(t, "a", "")
	j.run(func(p proc) error {
		j.on("xy").fails(saving(1), ErrLocked, j.cfg.Dir)
		if _, err := j.archive().Prune(p.ctx, 1); !errors.Is(err, ErrLocked) {
			t.Errorf("Prune gave %v", err)
		}
		return p.save()
	})
	j.expect(1)
}

func TestNoFileLocksDrawOnlyAWarning(t *testing.T) {
	j := newJob(t, "ab", XOR)
	j.fs.before = func(op, _ string) error {
		if op == "lock" {
			return syscall.ENOLCK
		}
		return nil
	}
	j.save(1).expect(1)
	j.logged("cannot lock")
}

func TestNoNameReachesOutside(t *testing.T) {
	j := newJob(t, "abcd", XOR)
	j.tweak = func(rank int, cfg *Config) { cfg.Node = []string{"..", "../../x", "/", "."}[rank] }
	j.save(1).expect(1)
	for _, path := range j.fs.files("/") {
		if ok, _ := filepath.Match("/cache/%*/job-*/ckpt-*/*", path); !ok {
			t.Error("it wrote", path)
		}
	}
}

func TestRetiredFilesAreWrittenOverUnlessLinked(t *testing.T) {
	j := onHost(t, "a", "")
	j.cfg.Keep = 1
	part := func(id int) string {
		paths, _ := filepath.Glob(fmt.Sprintf("%s/ckpt-%08d-*/rank-0.data", j.cfg.Dir, id))
		return paths[0]
	}
	j.run(func(p proc) error {
		backup := filepath.Join(j.cfg.Dir, "backup")
		err := errors.Join(p.save(), os.Link(part(1), backup), p.save())
		before, _ := os.ReadFile(backup)
		second, opening := os.Open(part(2)) // held open, its number cannot go to another file
		if err = errors.Join(err, opening, saving(2)(p)); err != nil {
			return err
		}
		defer second.Close()
		if after, _ := os.ReadFile(backup); len(before) == 0 || string(after) != string(before) {
			t.Error("the backup changed")
		}
		old, _ := second.Stat()
		if fourth, _ := os.Stat(part(4)); !os.SameFile(old, fourth) {
			t.Error("the second checkpoint's file was not used again")
		}
		return nil
	})
	j.expect(4)
}

func TestHalt(t *testing.T) {
	dir := t.TempDir()
	before := HaltRequested(dir)
	err := errors.Join(Halt(dir), Halt(dir))
	during := HaltRequested(dir)
	if err = errors.Join(err, ClearHalt(dir), ClearHalt(dir)); err != nil || before || !during || HaltRequested(dir) {
		t.Errorf("before %v, during %v, after %v, error %v", before, during, HaltRequested(dir), err)
	}
	if err := Halt(filepath.Join(dir, "typo")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing directory gave %v", err)
	}
}
