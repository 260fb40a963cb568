package ckpt

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/mpi"
)

// Close is collective. It waits for a save in the background, and for the newest checkpoint
// to be flushed to the durable directory, and unlocks that. A second Close does nothing.
// mpi.Main and mpi.RunLocal call Close for a program that returns nil with a checkpoint
// still to flush.
func (m *Manager) Close(ctx context.Context) error {
	err := m.call("Close", func() error {
		defer m.free()
		m.replay.endTrail()
		if m.replay == nil {
			// With this barrier, a rank that has called Due instead gets an error, and does
			// not wait for ever. The flush is worth trying even if the barrier fails.
			_ = m.pace.Barrier(ctx)
		}
		unsaved := m.collect(ctx) // the checkpoint before is then the one to flush
		err := m.step(ctx, replay.Closing, func() (uint64, error) {
			return 0, errors.Join(m.finishOutputs(ctx), m.findNewest(ctx), m.closeStore(ctx))
		}, func(uint64) error { return nil })
		if err != nil && m.replay != nil {
			err = errors.Join(err, m.abandonStore(ctx))
		}
		return errors.Join(unsaved, err)
	})
	if errors.Is(err, errManagerClosed) {
		return nil
	}
	return err
}

// leftOpen is called when the rank leaves with the manager open. flush says that all
// ranks are leaving, since their function has returned, so a collective Close is possible.
func (m *Manager) leftOpen(ctx context.Context, flush bool) error {
	if m.busy.Load() {
		return nil
	}
	defer m.outputs.close()
	// The program takes its last save for made, and this rank's share may be all that it lacks.
	unsaved := failed(m.root, "Save", m.collect(ctx))
	return errors.Join(unsaved, m.closeLeftOpen(ctx, flush))
}

func (m *Manager) closeLeftOpen(ctx context.Context, flush bool) error {
	switch {
	case !m.unflushed():
		m.warnOnce("the program has not closed its checkpoint manager")
		if m.store != nil {
			m.store.Release()
		}
		return nil
	case !flush:
		m.warnOnce("the program has not closed its checkpoint manager, so the last checkpoint is only in the caches")
		_ = m.abandonStore(ctx) // it fails to flush, as the warning says, and unlocks
		return nil
	}
	m.warnOnce("the program has not closed its checkpoint manager; flushing the last checkpoint for it")
	err := m.Close(ctx)
	if err != nil && len(m.root.Failed()) > 0 { // the program has chosen to go on without them
		m.rt.Logger().Warn("the last checkpoint is only in the caches", "error", err)
		return nil
	}
	return err
}

// unflushed reports whether Close would have anything to flush. All ranks say the same.
func (m *Manager) unflushed() bool {
	if m.replay != nil {
		return m.underWay // a replacement has no store to ask
	}
	return m.store.Unflushed()
}

// abandonStore closes the store, if there is one, without the other ranks.
func (m *Manager) abandonStore(ctx context.Context) error {
	if m.store == nil {
		return nil
	}
	m.stores.Revoke()
	return m.store.Close(ctx)
}

func (m *Manager) closeStore(ctx context.Context) error {
	m.clearHalt(ctx)
	return m.store.Close(ctx)
}

// Stop is collective. It saves, never in the background, flushes that checkpoint to the
// durable directory, and closes the manager. If all of that succeeds it returns ErrStopped, or ErrHalted
// after railyard ckpt halt, which the program passes on to mpi.Main. If the checkpoint
// is not safe, the manager stays open and the program can go on.
func (m *Manager) Stop(ctx context.Context) error {
	site := m.callSite(callStop)
	outcome := ErrStopped
	err := m.call("Stop", func() error {
		if _, err := m.arrive(callStop, site); err != nil {
			return err
		}
		m.collectToSupersede(ctx)
		timeout, err := m.enterSave(ctx)
		if err != nil {
			return err
		}
		// No replacement could go on from here as the others do.
		defer func() { _ = m.leave(ctx, replay.Saving, 0, errStopping) }()
		if err := m.save(ctx, timeout, false, func(_ uint64, err error) error { return err }); err != nil {
			return err
		}
		ctx := context.WithoutCancel(ctx)
		if err := m.store.Flush(ctx); err != nil {
			return err
		}
		halted := []bool{m.root.Rank() == 0 && (m.schedule.halted || !m.halt.Time(ctx).IsZero())}
		if err := mpi.Allreduce(ctx, m.own, halted, halted, mpi.Or); err != nil {
			return fmt.Errorf("the checkpoint is safe, but: %w", err)
		}
		if halted[0] {
			outcome = ErrHalted
		}
		m.rt.Stopping()
		defer m.free()
		return m.closeStore(ctx)
	})
	return cmp.Or(err, outcome)
}

var errStopping = errors.New("the job is stopping")
