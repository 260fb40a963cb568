// Package step tells a launcher its place among the tasks that srun, mpiexec or
// mpirun has started, and carries one message, the invitation, from task 0 to the others.
//
// The invitation goes through the starter's key-value store (PMI-1 or PMIx) if there is
// one. Under srun without one, it goes through a file in the user's home directory.
package step

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// MaxInvitation is the most bytes that Share carries.
const MaxInvitation = 8 << 10

// giveRoot is the fix that works under every starter.
const giveRoot = "give every launcher --root and --secret-file"

// A Step is the set of tasks that this process was started with. Its methods must not overlap.
type Step struct {
	// Index is this task's number, from 0, and Count is how many there are.
	Index, Count int
	// Starter names the command that started them, for messages.
	Starter string

	store *starterStore // nil if the starter offers none
	file  *homeFile     // nil unless the starter is srun

	// linger is how long Close lets task 0 wait for tasks that lack the invitation.
	linger time.Duration
	used   bool
	closed sync.Once
}

// Share passes the invitation from task 0, which gives it, to the others, which give nil.
// All of them return it. Task 0 does not wait for the others. Share can be called once.
func (s *Step) Share(ctx context.Context, invitation []byte) ([]byte, error) {
	if s.used {
		return nil, errors.New("this step has been shared or closed already")
	}
	if len(invitation) > MaxInvitation {
		return nil, fmt.Errorf("an invitation of %d bytes is too long: the limit is %d", len(invitation), MaxInvitation)
	}
	s.used = true
	invitation, err := s.share(ctx, invitation)
	if err != nil {
		return nil, fmt.Errorf("task %d of the %d that %s started cannot find the others: %w", s.Index, s.Count, s.Starter, err)
	}
	return invitation, nil
}

func (s *Step) share(ctx context.Context, invitation []byte) ([]byte, error) {
	err := errors.New("it offers neither PMI-1 on a descriptor nor PMIx that this command can use")
	if s.store != nil {
		err = s.store.connect(ctx)
	}
	switch {
	case err == nil && s.Index == 0:
		return invitation, s.store.give(ctx, invitation)
	case err == nil:
		return s.store.take(ctx)
	case s.store != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case s.file == nil:
		return nil, fmt.Errorf("%w; start %s once for each railyard run, or %s", err, s.Starter, giveRoot)
	// If an earlier command has used up one task's store, it has used up every task's.
	case s.Index == 0:
		return invitation, s.file.give(invitation)
	default:
		return s.file.take(ctx, s.Index)
	}
}

// Close leaves the starter's store in good order, and removes the invitation's file. If some
// task has yet to get the invitation, task 0 first waits a few seconds for it.
// Close can be called again, and on a nil Step.
func (s *Step) Close() {
	if s == nil {
		return
	}
	s.closed.Do(func() {
		s.used = true
		ctx, cancel := context.WithTimeout(context.Background(), s.linger)
		defer cancel()
		if s.store != nil {
			s.store.close(ctx)
		}
		if s.file != nil {
			s.file.close(ctx, s.Count-1)
		}
	})
}
