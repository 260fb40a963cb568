package step

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

const (
	invitationKey = "railyard-invitation"
	// finalizeTimeout bounds the wait for the starter's answer to a goodbye.
	finalizeTimeout = 5 * time.Second
)

// A starterStore is the starter's key-value store. It is opened only when it is needed,
// since a task can use PMI once. It is left as soon as the invitation has passed, since
// a starter ends the whole step if a task dies while it has the store open.
type starterStore struct {
	open func(context.Context) (pmi.Store, error)
	size int // as PMIx gives it, once it is open

	store pmi.Store // while it is open, and not in the hands of give's goroutine
	// given is closed when give's goroutine has ended, and abandon hastens that.
	given   chan struct{}
	abandon context.CancelFunc
}

// claimSocket keeps the inherited PMI socket from child processes. It reports false if fd
// is something else, as when a wrapper has closed the socket and its number is in use again.
func claimSocket(fd int) bool {
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	// An inherited descriptor cannot be close-on-exec, and every one that Go opens is.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return false
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return false
	}
	unix.CloseOnExec(fd)
	return true
}

// pmiStore returns the way into PMI-1 on a socket that has been claimed.
func pmiStore(fd, index int) *starterStore {
	return &starterStore{open: func(ctx context.Context) (pmi.Store, error) {
		if err := unix.SetNonblock(fd, true); err != nil {
			unix.Close(fd)
			return nil, os.NewSyscallError("fcntl", err)
		}
		client, err := pmi.Open(ctx, os.NewFile(uintptr(fd), "PMI socket"))
		if err != nil {
			return nil, fmt.Errorf("a task can use PMI once, and an earlier command may have done so: %w", err)
		}
		return client.Store(index), nil
	}}
}

// pmixStore returns the way into PMIx, or nil if this command was built without it.
func pmixStore() *starterStore {
	open := pmi.PMIx()
	if open == nil {
		return nil
	}
	s := new(starterStore)
	s.open = func(ctx context.Context) (store pmi.Store, err error) {
		store, _, s.size, err = open(ctx)
		return store, err
	}
	return s
}

// connect opens the store, unless it is open.
func (s *starterStore) connect(ctx context.Context) (err error) {
	if s.store == nil {
		s.store, err = s.open(ctx)
	}
	return err
}

// give publishes the invitation. The barrier, which waits for the other tasks, goes on in
// the background. If it fails, they are the ones to report it.
func (s *starterStore) give(ctx context.Context, invitation []byte) error {
	store := s.store
	s.store = nil
	if err := store.Put(ctx, invitationKey, invitation); err != nil {
		leave(store)
		return err
	}
	ctx, s.abandon = context.WithCancel(context.WithoutCancel(ctx))
	s.given = make(chan struct{})
	go func() {
		defer close(s.given)
		_ = store.Barrier(ctx)
		leave(store)
	}()
	return nil
}

// take waits for every task to arrive, and returns what task 0 gave.
func (s *starterStore) take(ctx context.Context) ([]byte, error) {
	store := s.store
	s.store = nil
	defer leave(store)
	if err := store.Barrier(ctx); err != nil {
		return nil, fmt.Errorf("waiting for every task to start its launcher: %w", err)
	}
	return store.Get(ctx, 0, invitationKey, MaxInvitation)
}

// close lets give's barrier go on until ctx ends.
func (s *starterStore) close(ctx context.Context) {
	if s.store != nil {
		leave(s.store)
	}
	if s.given != nil {
		select {
		case <-s.given:
		case <-ctx.Done():
		}
		s.abandon()
		<-s.given
	}
}

// leave says goodbye. After a call that was cut short it can only hang up.
func leave(store pmi.Store) {
	ctx, cancel := context.WithTimeout(context.Background(), finalizeTimeout)
	defer cancel()
	_ = store.Finalize(ctx)
}
