package rma

import (
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// An epoch says how a process has opened a window for its own accesses.
type epoch uint8

const (
	closed epoch = iota
	// fenced follows a fence. It is no epoch until an access makes it one, so any other may begin.
	fenced
	fenceUsed
	started
	locked
	lockedAll
)

var epochNames = [...]string{
	closed:    "no access epoch is open",
	fenced:    "the last synchronization was MPI_Win_fence",
	fenceUsed: "there have been accesses since MPI_Win_fence; call it again first",
	started:   "MPI_Win_start has opened an epoch; call MPI_Win_complete first",
	locked:    "MPI_Win_lock has opened an epoch; call MPI_Win_unlock first",
	lockedAll: "MPI_Win_lock_all has opened an epoch; call MPI_Win_unlock_all first",
}

// epochs is which of MPI's synchronizations are open on one process's window. Each method is a
// transition, and changes nothing if it returns an error. The zero value has none open.
//
// Invariant: there is at most one kind of access epoch, and targets is empty unless that is started
// or locked. The exposure epoch of MPI_Win_post is independent of it, but for a fence.
type epochs struct {
	mu     sync.Mutex
	access epoch
	// targets has the ranks that may be accessed, and for each whether its lock is really held.
	targets map[int]bool
	heldAll bool // the same, for lockedAll
	posted  bool
}

func outOfOrder(format string, args ...any) error {
	return fault.New(abi.ERR_RMA_SYNC, format, args...)
}

func (e *epochs) refusal() error { return outOfOrder("%s", epochNames[e.access]) }

var errPosted = outOfOrder("MPI_Win_post has opened an epoch; call MPI_Win_wait first")

// fence ends the epoch of the last fence, and may open another.
func (e *epochs) fence(opens bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.checkOnlyFences(); err != nil {
		return err
	}
	e.access = closed
	if opens {
		e.access = fenced
	}
	return nil
}

// free comes before the window is freed, which completes accesses as a fence does.
func (e *epochs) free() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.checkOnlyFences()
}

func (e *epochs) checkOnlyFences() error {
	switch {
	case e.access > fenceUsed:
		return e.refusal()
	case e.posted:
		return errPosted
	}
	return nil
}

// use comes before an access to a rank.
func (e *epochs) use(rank int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch e.access {
	case fenced, fenceUsed:
		e.access = fenceUsed
	case started, locked, closed:
		if !e.isTarget(rank) {
			return outOfOrder("no access epoch is open to rank %d; call MPI_Win_fence, MPI_Win_start or MPI_Win_lock first", rank)
		}
	case lockedAll:
	}
	return nil
}

func (e *epochs) isTarget(rank int) bool {
	_, is := e.targets[rank]
	return is
}

func (e *epochs) addTarget(rank int, held bool) {
	if e.targets == nil {
		e.targets = make(map[int]bool)
	}
	e.targets[rank] = held
}

func (e *epochs) start(targets []int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.access > fenced {
		return e.refusal()
	}
	e.access = started
	for _, rank := range targets {
		e.addTarget(rank, false)
	}
	return nil
}

// complete returns the targets of the epoch that it ends.
func (e *epochs) complete() ([]int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.access != started {
		return nil, outOfOrder("MPI_Win_start has not opened an epoch")
	}
	targets := make([]int, 0, len(e.targets))
	for rank := range e.targets {
		targets = append(targets, rank)
	}
	slices.Sort(targets)
	e.access = closed
	clear(e.targets)
	return targets, nil
}

func (e *epochs) post() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.posted {
		return errPosted
	}
	e.posted = true
	return nil
}

// checkPosted comes before a wait for the end of the exposure epoch, and unpost after it.
func (e *epochs) checkPosted() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.posted {
		return outOfOrder("MPI_Win_post has not opened an epoch")
	}
	return nil
}

func (e *epochs) unpost() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.posted = false
}

// lock opens an epoch to one more rank. held is false if the program has said that no lock is needed.
func (e *epochs) lock(rank int, held bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.access > fenced && e.access != locked:
		return e.refusal()
	case e.isTarget(rank):
		return outOfOrder("this process has locked rank %d already", rank)
	}
	e.access = locked
	e.addTarget(rank, held)
	return nil
}

func (e *epochs) unlock(rank int) (held bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	held, is := e.targets[rank]
	if e.access != locked || !is {
		return false, outOfOrder("MPI_Win_lock has not locked rank %d", rank)
	}
	delete(e.targets, rank)
	if len(e.targets) == 0 {
		e.access = closed
	}
	return held, nil
}

func (e *epochs) lockAll(held bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.access > fenced {
		return e.refusal()
	}
	e.access, e.heldAll = lockedAll, held
	return nil
}

func (e *epochs) unlockAll() (held bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.access != lockedAll {
		return false, outOfOrder("MPI_Win_lock_all has not opened an epoch")
	}
	e.access = closed
	return e.heldAll, nil
}

// flush comes before a flush of a rank, or of everyRank.
func (e *epochs) flush(rank int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.access == lockedAll || e.access == locked && (rank == everyRank || e.isTarget(rank)) {
		return nil
	}
	return outOfOrder("a flush needs an epoch that MPI_Win_lock or MPI_Win_lock_all has opened to its target")
}
