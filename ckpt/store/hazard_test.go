package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
)

// refuse makes an operation fail on the paths that hold some words, while when says so.
func (j job) refuse(op, words string, errno syscall.Errno, when func() bool) {
	j.fs.before = func(o, path string) error {
		if o == op && strings.Contains(path, words) && when() {
			return errno
		}
		return nil
	}
}

// runFile returns the path of the last run's record.
func (j job) runFile() string {
	line, err := site.Site{FS: j.fs, Root: j.cfg.Dir}.Line()
	if err != nil || len(line) == 0 {
		j.t.Fatalf("there is no run: %v", err)
	}
	return filepath.Join(j.cfg.Dir, line[0].String())
}

func always() bool { return true }

func TestAMarkThatCannotBeReadIsNoFreshStart(t *testing.T) {
	j := newJob(t, "ab", XOR).save(1).lose("ab")
	j.fs.erase(j.runFile()) // as version 1 leaves it
	j.refuse("open", "/dir/saved", syscall.EIO, always)
	j.fails(restoring(0), ErrDamaged)
	if _, err := j.archive().Verify(t.Context(), All); !errors.Is(err, ErrDamaged) {
		t.Errorf("Verify gave %v", err)
	}
}

func TestASaveThatCannotLeaveItsMarkFails(t *testing.T) {
	for _, op := range []string{"create", "sync"} {
		j := newJob(t, "ab", XOR)
		j.refuse(op, "/dir/run-", syscall.ENOSPC, always)
		j.fails(saving(1), syscall.ENOSPC)
		j.expect(0)
		j.fs.before = nil
		j.save(1).refuse(op, "/dir/run-", syscall.ENOSPC, always)
		j.fails(saving(1), syscall.ENOSPC)
		j.expect(1)
	}
}

func TestADirectoryThatIsNotSharedIsRefused(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := newJob(t, "ab", scheme)
		j.tweak = func(_ int, cfg *Config) { cfg.Dir += "-" + cfg.Node }
		j.fails(saving(1), ErrInvalid, "rank 1", "/dir-b")
	}
}

func TestClearingSparesRemovesNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		file  string
		place func(from, to string) error
	}{"a link": {"rank-9.data", os.Symlink}, "a directory": {"notes", os.Rename}} {
		j, outside := onHost(t, "a", ""), t.TempDir()
		spare := filepath.Join(j.cfg.Dir, "spare")
		if err := errors.Join(os.MkdirAll(j.cfg.Dir, 0o700), os.WriteFile(filepath.Join(outside, c.file), nil, 0o600), c.place(outside, spare)); err != nil {
			t.Fatal(err)
		}
		j.save(4).expect(4)
		_, there := os.Stat(filepath.Join(outside, c.file))
		if _, here := os.Stat(filepath.Join(spare, c.file)); there != nil && here != nil {
			t.Errorf("%s named spare has lost its file", name)
		}
	}
}

func TestScavengeRemovesNothingThroughALink(t *testing.T) {
	j, outside := onHost(t, "a", Single).save(1), filepath.Join(t.TempDir(), "notes")
	if err := errors.Join(os.WriteFile(outside, nil, 0o600), os.Symlink(filepath.Dir(outside), filepath.Join(j.cfg.Dir, staging))); err != nil {
		t.Fatal(err)
	}
	_, err := j.archive().Scavenge(t.Context())
	if _, gone := os.Stat(outside); err != nil || gone != nil {
		t.Error(err, gone)
	}
}

func TestAReadErrorDoesNotEvictAStrongerCheckpoint(t *testing.T) {
	j := newJob(t, "abc", Single)
	j.cfg.Keep, j.cfg.Levels = 1, []Level{{Every: 2, Scheme: XOR}}
	j.save(2).refuse("open", "ckpt-00000002", syscall.EMFILE, always)
	j.save(1).fs.before = nil
	j.lose("a").expect(2)
}

func TestACacheThatComesBackDisplacesNoNewCheckpoint(t *testing.T) {
	for _, restores := range []bool{true, false} {
		j := newJob(t, "a", Single).save(5)
		var open atomic.Bool
		j.refuse("list", "/cache", syscall.EIO, func() bool { return !open.Load() })
		j.run(func(p proc) (err error) {
			open.Store(true)
			if restores {
				_, err = p.restore()
			}
			return errors.Join(err, p.save())
		})
		j.expect(6)
	}
}
