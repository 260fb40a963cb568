package mpi

import (
	"context"
	"fmt"
)

// A LockMode says whom a lock keeps out.
type LockMode uint8

const (
	// LockExclusive keeps out every other holder.
	LockExclusive LockMode = iota
	// LockShared keeps out only an exclusive holder.
	LockShared
)

// String returns the name of the constant.
func (m LockMode) String() string {
	switch m {
	case LockExclusive:
		return "LockExclusive"
	case LockShared:
		return "LockShared"
	}
	return fmt.Sprintf("LockMode(%d)", uint8(m))
}

// Lock waits for a rank's lock on its part of the window, and takes it. Whatever a holder did
// before [Window.Unlock] comes before whatever the next does, unless both are shared. The lock
// keeps out only those who take it: an access needs none.
//
// Each call is one hold, which any goroutine of this rank may unlock. As with a [sync.RWMutex], a
// goroutine that has the lock must not wait for it again. Those who wait are served in order,
// after a tenth of a millisecond at most in which others may overtake them.
//
// A rank that dies, closes or frees the window loses its locks. If it held one exclusively,
// it may have left its work half done, and Lock reports abandoned to every later holder until
// an exclusive one has unlocked. If Lock returns an error, the lock is not held.
func (w *Window[T]) Lock(ctx context.Context, rank int, mode LockMode) (abandoned bool, err error) {
	if err := w.usable("Lock"); err != nil {
		return false, err
	}
	if mode > LockShared {
		return false, w.comm.invalid("Lock", "%v is neither LockExclusive nor LockShared", mode)
	}
	return w.p.Lock(ctx, rank, mode == LockExclusive)
}

// Unlock is [Window.Flush] for a rank, and then gives up one hold on that rank's lock. It does
// that even if an access has failed, ctx has ended, the window is revoked or the rank has died.
func (w *Window[T]) Unlock(ctx context.Context, rank int) error {
	if err := w.usable("Unlock"); err != nil {
		return err
	}
	return w.p.Unlock(ctx, rank)
}

// Decline gives up a hold on a rank's lock in place of [Window.Unlock], for a holder that has found the
// lock abandoned and does not repair the data. The next holder then finds it abandoned too. Decline
// completes no access.
func (w *Window[T]) Decline(rank int) error {
	if err := w.usable("Decline"); err != nil || rank == ProcNull {
		return err
	}
	held := private.DeclineLock(w.p, rank)
	if !held {
		return w.comm.invalid("Decline", "this rank does not hold the lock of rank %d", rank)
	}
	return nil
}
