package rma

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// everyRank stands for all the targets of a window.
const everyRank = -1

// A program may start any number of accesses in one epoch. These bound the memory that they keep:
// past either, the window completes all that are under way before it goes on.
const (
	maxRequests = 4096
	maxKept     = 32 << 20 // bytes of copies, and of lists of blocks
)

// unfinished is what is left to do at the origin when accesses have completed, such as to unpack
// what they have fetched.
//
// Invariant: a task is listed from just after its access has started until it has run. So a flush
// that finds a task listed completes its access, and one that does not find it need not wait for it.
type unfinished struct {
	requests, kept atomic.Int64 // since every access was last completed

	listed atomic.Int64 // len(tasks), so that most flushes need not lock
	mu     sync.Mutex
	tasks  Tasks
}

// A task is what is left to do for one access.
type task struct {
	rank int
	once sync.Once
	work func()
	done atomic.Bool
}

// Tasks are in the order in which they must run.
type Tasks []*task

// Run does those that have not been done. Their accesses are complete.
func (tasks Tasks) Run() {
	for _, t := range tasks {
		t.once.Do(t.work)
		t.done.Store(true)
	}
}

// Defer has work done once a call's accesses to a rank are complete, which may be now. The work keeps
// so many bytes until then, and does not wait.
func (w *Window) Defer(p *Progress, rank, kept int, work func()) {
	if !p.pending {
		work()
		return
	}
	t, u := &task{rank: rank, work: work}, &w.unfinished
	if p.Awaited {
		p.tasks = append(p.tasks, t)
	}
	u.kept.Add(int64(kept))
	u.mu.Lock()
	defer u.mu.Unlock()
	u.tasks = append(u.tasks, t)
	u.listed.Store(int64(len(u.tasks)))
}

// complete calls flush, which completes the accesses to a rank or to everyRank even if it fails, and
// then runs their tasks.
func (w *Window) complete(rank int, flush func() error) error {
	u := &w.unfinished
	if rank == everyRank && u.requests.Load() > 0 {
		u.requests.Store(0)
		u.kept.Store(0)
	}
	if u.listed.Load() == 0 {
		return flush()
	}
	due := u.tasksOf(rank)
	err := flush()
	due.Run()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.tasks = slices.DeleteFunc(u.tasks, func(t *task) bool { return t.done.Load() })
	u.listed.Store(int64(len(u.tasks)))
	return err
}

func (u *unfinished) tasksOf(rank int) (tasks Tasks) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, t := range u.tasks {
		if rank == everyRank || t.rank == rank {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// admit comes before one more request, which keeps so many bytes.
func (w *Window) admit(ctx context.Context, kept int) (err error) {
	u := &w.unfinished
	if u.requests.Load() >= maxRequests || u.kept.Load() >= maxKept {
		err = w.flush(ctx, everyRank)
	}
	u.requests.Add(1)
	u.kept.Add(int64(kept))
	return err
}

// flush completes the accesses to a rank, or to everyRank.
func (w *Window) flush(ctx context.Context, rank int) error {
	return w.complete(rank, func() error {
		if rank == everyRank {
			return w.mpi.FlushAll(ctx)
		}
		return w.mpi.Flush(ctx, rank)
	})
}
