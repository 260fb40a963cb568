package core

import (
	"cmp"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// checkAssertion refuses bits that are no assertion about a window. One that is meant for another
// call is ignored, as any may be.
func checkAssertion(assert int) error {
	const known = abi.MODE_NOCHECK | abi.MODE_NOSTORE | abi.MODE_NOPUT | abi.MODE_NOPRECEDE | abi.MODE_NOSUCCEED
	if assert&^known != 0 {
		return fault.New(abi.ERR_ASSERT, "%#x is not made of MPI_MODE_NOCHECK, NOSTORE, NOPUT, NOPRECEDE and NOSUCCEED", assert)
	}
	return nil
}

// WinFence is MPI_Win_fence.
func (l *Library) WinFence(assert int, w *Win) error {
	if err := checkAssertion(assert); err != nil {
		return err
	}
	return w.rma.Fence(l.ctx, assert&abi.MODE_NOSUCCEED == 0)
}

// partners checks the arguments of MPI_Win_post or MPI_Win_start, and returns the group as ranks of the window.
func (w *Win) partners(g *Group, assert int) ([]int, error) {
	ranks := make([]int, g.Size())
	for i, member := range g.Members() {
		rank, ok := w.group.Rank(member)
		if !ok {
			return nil, fault.New(abi.ERR_GROUP, "rank %d of the group is not in the window", i)
		}
		ranks[i] = rank
	}
	return ranks, checkAssertion(assert)
}

// WinPost is MPI_Win_post.
func (l *Library) WinPost(g *Group, assert int, w *Win) error {
	origins, err := w.partners(g, assert)
	if err != nil {
		return err
	}
	return w.rma.Post(l.ctx, origins)
}

// WinStart is MPI_Win_start.
func (l *Library) WinStart(g *Group, assert int, w *Win) error {
	targets, err := w.partners(g, assert)
	if err != nil {
		return err
	}
	return w.rma.Start(l.ctx, targets)
}

// WinComplete is MPI_Win_complete.
func (l *Library) WinComplete(w *Win) error { return w.rma.Complete(l.ctx) }

// WinWait is MPI_Win_wait.
func (l *Library) WinWait(w *Win) error { return w.rma.Wait(l.ctx) }

// WinTest is MPI_Win_test.
func (l *Library) WinTest(w *Win, flag abi.Int) error {
	done, err := w.rma.Test()
	flag.SetBool(done)
	return err
}

// WinLock is MPI_Win_lock.
func (l *Library) WinLock(lockType, rank, assert int, w *Win) error {
	mode := mpi.LockExclusive
	switch lockType {
	case abi.LOCK_EXCLUSIVE:
	case abi.LOCK_SHARED:
		mode = mpi.LockShared
	default:
		return fault.New(abi.ERR_LOCKTYPE, "%d is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED", lockType)
	}
	if err := cmp.Or(w.checkRank(rank), checkAssertion(assert)); err != nil || rank == abi.PROC_NULL {
		return err
	}
	return w.rma.Lock(l.ctx, rank, mode, assert&abi.MODE_NOCHECK == 0)
}

// WinUnlock is MPI_Win_unlock.
func (l *Library) WinUnlock(rank int, w *Win) error {
	if err := w.checkRank(rank); err != nil || rank == abi.PROC_NULL {
		return err
	}
	return w.rma.Unlock(l.ctx, rank)
}

// WinLockAll is MPI_Win_lock_all.
func (l *Library) WinLockAll(assert int, w *Win) error {
	if err := checkAssertion(assert); err != nil {
		return err
	}
	return w.rma.LockAll(l.ctx, assert&abi.MODE_NOCHECK == 0)
}

// WinUnlockAll is MPI_Win_unlock_all.
func (l *Library) WinUnlockAll(w *Win) error { return w.rma.UnlockAll(l.ctx) }

// WinFlush is MPI_Win_flush.
func (l *Library) WinFlush(rank int, w *Win) error {
	if err := w.checkRank(rank); err != nil || rank == abi.PROC_NULL {
		return err
	}
	return w.rma.Flush(l.ctx, rank)
}

// WinFlushAll is MPI_Win_flush_all.
func (l *Library) WinFlushAll(w *Win) error { return w.rma.FlushAll(l.ctx) }

// WinFlushLocal is MPI_Win_flush_local. An access keeps its buffers until it has taken effect.
func (l *Library) WinFlushLocal(rank int, w *Win) error { return l.WinFlush(rank, w) }

// WinFlushLocalAll is MPI_Win_flush_local_all.
func (l *Library) WinFlushLocalAll(w *Win) error { return l.WinFlushAll(w) }

// WinSync is MPI_Win_sync.
func (l *Library) WinSync(w *Win) error { return w.rma.Sync() }
