package store

import (
	"context"
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/internal/sched"
)

func TestEveryNthCheckpointAndTheLastAreFlushed(t *testing.T) {
	j := newJob(t, "abc", XOR)
	j.cfg.FlushEvery, j.cfg.Keep = 2, 3
	equal(t, "flushed", j.save(7).kept(true), 7, 6, 4)
	equal(t, "never flushed", newJob(t, "ab", XOR).save(10).kept(true))
}

// A gatedFS holds up the making of containers until its gate opens.
type gatedFS struct {
	*memFS
	gate chan struct{}
}

func (g gatedFS) Open(path string, mode disk.Mode) (disk.File, error) {
	if mode == disk.Write && strings.Contains(path, "container") {
		<-g.gate
	}
	return g.memFS.Open(path, mode)
}

func TestAFlushRunsInTheBackgroundAndCommitsItself(t *testing.T) {
	j := newJob(t, "abc", XOR)
	j.cfg.FlushEvery, j.cfg.Keep = 4, 1
	gate, committed := make(chan struct{}), make(chan struct{})
	open, commit := sync.OnceFunc(func() { close(gate) }), sync.OnceFunc(func() { close(committed) })
	j.tweak = func(_ int, cfg *Config) { cfg.medium.fs = gatedFS{j.fs, gate} }
	j.fs.before = func(op, path string) error {
		if op == "rename" && strings.HasPrefix(path, "/dir/ckpt-00000004") {
			commit()
		}
		return nil
	}
	j.run(func(p proc) error {
		err := saving(7)(p) // three of them would evict the one being flushed
		open()
		select {
		case <-committed:
		case <-p.ctx.Done():
		}
		return err
	})
	equal(t, "flushed", j.kept(true), 7)
}

func TestTheWindowBoundsTheRanksInTheDurableDirectory(t *testing.T) {
	j := newJob(t, "abcdefgh", XOR)
	j.cfg.Window, j.cfg.FlushEvery = 2, 1
	var (
		busy = make(map[string]bool)
		most int
	)
	j.fs.before = func(op, path string) error {
		if strings.Contains(path, "container") && (op == "create" || op == "sync") {
			if op == "create" && busy[path] {
				t.Errorf("%s has two writers", path)
			}
			busy[path], most = op == "create", max(most, len(busy))
		}
		return nil
	}
	j.save(1)
	if most != 2 {
		t.Errorf("there are %d containers: %v", most, busy)
	}

	// In a fetch, a rank reads all of its part before the next in its lane opens a container.
	var opened, finished atomic.Int32
	j.fs.before = nil
	j = j.lose(j.nodes)
	j.tweak = func(rank int, cfg *Config) {
		cfg.medium.fs = &fetchSpy{memFS: j.fs, started: func() {
			if opened.Inc()-finished.Load() > 2 {
				t.Errorf("rank %d began to fetch as the third", rank)
			}
		}, done: func() { finished.Inc() }}
	}
	j.expect(1)
	if finished.Load() != 8 {
		t.Errorf("%d ranks fetched", finished.Load())
	}
}

// A fetchSpy tells when a rank opens its first container, and when it reads an
// index there, which is the last thing that a fetch reads.
type fetchSpy struct {
	*memFS
	once          sync.Once
	started, done func()
}

func (s *fetchSpy) Open(path string, mode disk.Mode) (disk.File, error) {
	f, err := s.memFS.Open(path, mode)
	if err == nil && strings.Contains(path, "container") {
		s.once.Do(func() {
			s.started()
			f = &indexSpy{File: f, done: sync.OnceFunc(s.done)}
		})
	}
	return f, err
}

type indexSpy struct {
	disk.File
	reads int
	last  int64
	done  func()
}

// ReadAt sees the table, then the blocks in order, and then a step back to the index.
func (s *indexSpy) ReadAt(p []byte, offset int64) (int, error) {
	s.reads++
	if s.reads > 2 && offset <= s.last {
		s.done()
	}
	s.last = offset
	return s.File.ReadAt(p, offset)
}

// A skippingClock stands still but for timed waits, which it ends at once.
type skippingClock struct {
	sched.Scheduler
	now *atomic.Duration
}

func (c skippingClock) Now() time.Duration  { return c.now.Load() }
func (c skippingClock) NewBell() sched.Bell { return skippingBell{c.Scheduler.NewBell(), c.now} }

type skippingBell struct {
	sched.Bell
	now *atomic.Duration
}

func (b skippingBell) Wait(ctx context.Context, timeout time.Duration) bool {
	if timeout == sched.Forever {
		return b.Bell.Wait(ctx, timeout)
	}
	b.now.Add(timeout)
	return false
}

func TestTheRateLimitsFlushAndFetchAndProgressIsLogged(t *testing.T) {
	j := newJob(t, "abc", Single)
	j.cfg.Window, j.cfg.Rate = 1, 10
	var now atomic.Duration
	j.cfg.Scheduler = skippingClock{sched.Host(), &now}
	j.run(func(p proc) error { return errors.Join(p.save(), p.Flush(p.ctx)) })
	flush := now.Swap(0)
	j.lose("abc").run(restoring(1))
	list, err := j.archive().List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want := time.Duration(list[0].Size) * time.Second / 10
	if (flush-want).Abs() > time.Millisecond || (now.Load()-want).Abs() > time.Millisecond {
		t.Errorf("by the virtual clock the flush took %v and the fetch %v, not %v", flush, now.Load(), want)
	}
	j.logged("checkpoint flush in progress")
	j.logged("checkpoint fetch in progress")
}

func TestAFailedFlushIsLoggedAndCloseSaysSo(t *testing.T) {
	j := newJob(t, "ab", XOR)
	j.cfg.FlushEvery = 1
	j.save(1).fs.before = func(op, path string) error {
		if op == "write" && strings.HasPrefix(path, "/dir") {
			return syscall.ENOSPC
		}
		return nil
	}
	j.fails(func(p proc) error {
		if err := saving(2)(p); err != nil {
			t.Error(err)
		}
		return nil
	}, syscall.ENOSPC, "flush to /dir")
	j.logged("cannot flush")
	equal(t, "flushed", j.kept(true), 1)
	j.fs.before = nil
	j.expect(3)
	equal(t, "flushed by the restart", j.kept(true), 3, 1)
}

func TestAFlushRebuildsWhatHasRotted(t *testing.T) {
	j := newJob(t, "abc", XOR)
	j.run(func(p proc) error {
		err := p.save()
		if p.rank() == 0 {
			j.fs.mu.Lock()
			j.flip(j.find("rank-0.data"), 3)
			j.fs.mu.Unlock()
		}
		return errors.Join(err, p.Flush(p.ctx))
	})
	j.lose("abc").expect(1)
}
