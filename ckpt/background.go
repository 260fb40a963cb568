package ckpt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// A backgroundSave commits a copy of the state while the program goes on. Until it has been
// collected the store is its own, and the manager acts as if it had succeeded. Every rank starts
// one in the same Save and collects it in the same call, and the store gives all the same outcome.
type backgroundSave struct {
	before standing // to go back to if it fails
	task   *task

	// These are the task's until it has ended.
	err  error
	took time.Duration
}

// running reports whether b, which may be nil, is still at work on this rank.
func (b *backgroundSave) running() bool { return b != nil && b.task.running() }

// start is collective. It copies the snapshot, and starts to commit the copy.
func (s *snapshot) start(ctx context.Context, cut *pml.Cut) (id uint64, _ error) {
	m := s.m
	began := m.schedule.clock.Now()
	m.store.Follow(m.base)
	w := m.store.BeginCopy(m.cfg.AsyncMemory)
	if err := s.fill(ctx, w, cut); err != nil {
		return 0, err
	}
	if w.Written() > 0 && !m.overBudget {
		m.overBudget = true
		m.rt.Logger().Warn("the state is larger than the memory for its copy, so Save waits while the rest is written: raise "+
			settings.Variable(settings.CkptAsyncMemory), "budget", m.cfg.AsyncMemory, "rest", w.Written())
	}
	id = w.ID()
	b := &backgroundSave{before: m.standing}
	m.background = b
	b.task = startTask(ctx, m.schedule.clock, func(ctx context.Context) {
		b.err = s.commit(ctx, w)
		if b.err != nil { // the program may not call the manager for a long time
			m.warnOnce("a save in the background has failed", "error", b.err)
		}
		b.took = m.schedule.clock.Now() - began
	})
	return id, nil
}

// collect gets the store back, and must come before any use of it. It waits for the save in the
// background, if there is one, and returns its error. If ctx ends first the save is given up on
// every rank, and the manager can then only be closed.
func (m *Manager) collect(ctx context.Context) error {
	m.preparing.stop(ctx)
	return m.collectSave(ctx)
}

func (m *Manager) collectSave(ctx context.Context) error {
	b := m.background
	if b == nil {
		return nil
	}
	if !b.task.wait(ctx) {
		m.stores.Revoke()
		b.task.stop(ctx)
	}
	m.background = nil
	m.adviseAfterSave(b.err)
	switch {
	case b.err == nil:
		m.schedule.written(b.took)
		m.replay.foundNewest()
		return nil
	case m.replay != nil && errors.Is(b.err, store.ErrAbandoned):
		// A rank has died, and its replacement looks for this checkpoint. If it was not committed
		// in time, the job starts again from the one before. Otherwise all go on from it.
		m.doubt = b.err
		return nil
	}
	m.standing = b.before
	return fmt.Errorf("in the background: %w", b.err)
}

// collectToSupersede is collect for a call that is about to put another checkpoint in that
// one's place, and so is not held up by its failure, which has been logged.
func (m *Manager) collectToSupersede(ctx context.Context) {
	_ = m.collect(context.WithoutCancel(ctx))
}

// Wait is collective. It returns when the last Save's checkpoint would survive what the scheme
// promises, or with the reason why it will not. Without [Config.Async] that is at once.
// ctx has no effect, since all ranks have come to that Save. Under replay, the job starts again if a death
// has left the outcome unknown.
func (m *Manager) Wait(ctx context.Context) error {
	return m.call("Wait", func() error {
		err := m.collectSave(context.WithoutCancel(ctx))
		if err == nil && m.doubt != nil {
			return fmt.Errorf("%w: a rank died while the job was saving in the background: %w", mpi.ErrNoReplay, m.doubt)
		}
		return err
	})
}
