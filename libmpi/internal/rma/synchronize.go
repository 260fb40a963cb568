package rma

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// The tags of the empty messages by which a target and an origin open and close their epochs.
const (
	tagPosted = iota
	tagCompleted
)

// Fence is MPI_Win_fence. opens is false if the program has said that no access follows.
func (w *Window) Fence(ctx context.Context, opens bool) error {
	if err := w.epochs.fence(opens); err != nil {
		return err
	}
	return w.complete(everyRank, func() error { return w.mpi.Fence(ctx) })
}

// exposure is the messages that will end the epoch of MPI_Win_post.
type exposure struct {
	mu       sync.Mutex
	awaiting []mpi.Request
}

func (e *exposure) get() []mpi.Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.awaiting
}

func (e *exposure) set(awaiting []mpi.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.awaiting = awaiting
}

// listen starts to receive a message from each rank.
func (w *Window) listen(ranks []int, tag int) []mpi.Request {
	requests := make([]mpi.Request, len(ranks))
	for i, rank := range ranks {
		requests[i] = mpi.Irecv[byte](w.mpi.Comm(), nil, rank, tag)
	}
	return requests
}

// tell sends a message to each rank, also after one has failed. It waits for no rank's program.
func (w *Window) tell(ctx context.Context, ranks []int, tag int) (err error) {
	for _, rank := range ranks {
		err = cmp.Or(err, mpi.Send[byte](ctx, w.mpi.Comm(), nil, rank, tag))
	}
	return err
}

// Post is MPI_Win_post.
func (w *Window) Post(ctx context.Context, origins []int) error {
	if err := w.epochs.post(); err != nil {
		return err
	}
	w.exposure.set(w.listen(origins, tagCompleted))
	return w.tell(ctx, origins, tagPosted)
}

// Start is MPI_Win_start. It waits until every target has posted, so that no access has to.
func (w *Window) Start(ctx context.Context, targets []int) error {
	if err := w.epochs.start(targets); err != nil {
		return err
	}
	return mpi.WaitAll(ctx, w.listen(targets, tagPosted)...)
}

// Complete is MPI_Win_complete.
func (w *Window) Complete(ctx context.Context) error {
	targets, err := w.epochs.complete()
	if err != nil {
		return err
	}
	err = w.flush(ctx, everyRank)
	return cmp.Or(err, w.tell(ctx, targets, tagCompleted))
}

// Wait is MPI_Win_wait.
func (w *Window) Wait(ctx context.Context) error {
	if err := w.epochs.checkPosted(); err != nil {
		return err
	}
	defer w.epochs.unpost()
	return mpi.WaitAll(ctx, w.exposure.get()...)
}

// Test is MPI_Win_test.
func (w *Window) Test() (done bool, err error) {
	if err := w.epochs.checkPosted(); err != nil {
		return false, err
	}
	done, err = mpi.TestAll(w.exposure.get()...)
	if done {
		w.epochs.unpost()
	}
	return done, err
}

// Lock is MPI_Win_lock, and returns when the lock is held. needed is false if the program has said
// that no other process will want it meanwhile.
func (w *Window) Lock(ctx context.Context, rank int, mode mpi.LockMode, needed bool) error {
	err := w.epochs.lock(rank, needed)
	if err != nil || !needed {
		return err
	}
	err = w.take(ctx, rank, mode)
	if err != nil {
		_, _ = w.epochs.unlock(rank) // It undoes what has just succeeded.
	}
	return err
}

// take takes a lock. As ULFM has it, one that a rank has died with is never held again.
func (w *Window) take(ctx context.Context, rank int, mode mpi.LockMode) error {
	abandoned, err := w.mpi.Lock(ctx, rank, mode)
	switch {
	case abandoned:
		return errors.Join(fault.New(abi.MPIX_ERR_PROC_FAILED, "a rank has died while it held the lock of rank %d", rank), w.mpi.Decline(rank))
	case errors.Is(err, mpi.ErrDetached) && len(w.mpi.Comm().Failed()) > 0:
		return fault.New(abi.MPIX_ERR_PROC_FAILED, "rank %d has freed the window after the death of another", rank)
	}
	return err
}

// Unlock is MPI_Win_unlock.
func (w *Window) Unlock(ctx context.Context, rank int) error {
	held, err := w.epochs.unlock(rank)
	switch {
	case err != nil:
		return err
	case !held:
		return w.flush(ctx, rank)
	}
	return w.complete(rank, func() error { return w.mpi.Unlock(ctx, rank) })
}

// LockAll is MPI_Win_lock_all. Every process takes the locks in the order of the ranks. In any other
// order two could deadlock, each behind a third that waits for an exclusive lock.
func (w *Window) LockAll(ctx context.Context, needed bool) error {
	err := w.epochs.lockAll(needed)
	if err != nil || !needed {
		return err
	}
	for rank := range w.Ranks() {
		err := w.take(ctx, rank, mpi.LockShared)
		if err != nil {
			_, _ = w.epochs.unlockAll() // It undoes what has just succeeded.
			return cmp.Or(err, w.unlockBelow(ctx, rank))
		}
	}
	return nil
}

// UnlockAll is MPI_Win_unlock_all.
func (w *Window) UnlockAll(ctx context.Context) error {
	held, err := w.epochs.unlockAll()
	if err != nil {
		return err
	}
	err = w.flush(ctx, everyRank)
	if held {
		err = cmp.Or(err, w.unlockBelow(ctx, w.Ranks()))
	}
	return err
}

func (w *Window) unlockBelow(ctx context.Context, end int) (err error) {
	for rank := range end {
		err = cmp.Or(err, w.mpi.Unlock(ctx, rank))
	}
	return err
}

// Flush is MPI_Win_flush.
func (w *Window) Flush(ctx context.Context, rank int) error {
	if err := w.epochs.flush(rank); err != nil {
		return err
	}
	return w.flush(ctx, rank)
}

// FlushAll is MPI_Win_flush_all.
func (w *Window) FlushAll(ctx context.Context) error { return w.Flush(ctx, everyRank) }

// Sync is MPI_Win_sync. A program calls it in a loop that watches its own memory, so besides being a
// memory barrier it lets the runtime serve the accesses that have arrived.
func (w *Window) Sync() error {
	w.unfinished.requests.Add(0) // An atomic update is a full barrier.
	_, _, err := mpi.Iprobe[byte](w.mpi.Comm(), w.Rank(), tagPosted)
	return err
}
