package ckpt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// Under replay, each collective call of a manager except Due is a step in the sense of
// replay.Replayer. The work of a step cannot be replayed, so it lies between collectives
// that can:
//
//	Save:       barrier, Enter, the work, Leave, barrier
//	the others: (count the deaths, the work, vote) until no death interrupts; Enter, Leave, barrier
//
// So a rank that waits for the others to come to a step can still wait for a replacement,
// and no rank leaves a step before all know that it is done. A replacement repeats the
// counts and the votes of its first incarnation, without the work. Where the vote says that
// the work was done, the replacement reaches the same state alone.

// step does the work of a step on all ranks, and returns its error. together may be called
// again after a death. A replacement calls alone instead, with the note that together returned.
func (m *Manager) step(ctx context.Context, kind replay.StepKind, together func() (note uint64, err error), alone func(note uint64) error) error {
	if m.replay == nil {
		_, err := together()
		return err
	}
	t, err := m.tryUntilSettled(ctx, together)
	if err != nil {
		return err
	}
	step, err := m.replay.Enter(kind)
	if err != nil {
		return err
	}
	if step.Past {
		t.note = step.Note
	}
	switch {
	case t.worked && t.done:
	case t.worked:
		err = cmp.Or(t.err, fmt.Errorf("another rank failed in %v", kind))
	case !t.done:
		err = fmt.Errorf("%w: rank %d died when %v had failed", mpi.ErrNoReplay, m.root.Rank(), kind)
	default:
		err = alone(t.note)
		if err != nil {
			err = fmt.Errorf("%w: the replacement of rank %d failed in %v: %w", mpi.ErrNoReplay, m.root.Rank(), kind, err)
		}
	}
	return m.leave(ctx, kind, t.note, err)
}

// A try is one attempt at the work of a step.
type try struct {
	done bool // on every rank
	note uint64

	worked bool  // this incarnation of this rank took part
	err    error // of its part
}

// tryUntilSettled tries until the work is done, or has failed with no death to blame. The
// rank that fails may not have heard of the death, so the ranks count the deaths again to tell.
func (m *Manager) tryUntilSettled(ctx context.Context, work func() (uint64, error)) (t try, err error) {
	least, most, err := m.countDeaths(ctx)
	for err == nil {
		deaths := most
		agreed := least == most
		if agreed {
			t, err = m.try(ctx, deaths, work)
			if t.done || err != nil {
				break
			}
		}
		least, most, err = m.countDeaths(context.WithoutCancel(ctx))
		if agreed && most == deaths {
			break
		}
	}
	return t, err
}

// countDeaths is collective. It returns the least and the most deaths that any rank knows of.
func (m *Manager) countDeaths(ctx context.Context) (least, most uint64, err error) {
	deaths, err := m.replay.AwaitReplacements(m.pace.Internal().P)
	if err != nil {
		return 0, 0, err
	}
	bounds := []uint64{^deaths, deaths}
	err = mpi.Allreduce(ctx, m.pace, bounds, bounds, mpi.Max)
	return ^bounds[0], bounds[1], m.explainMismatch(err)
}

// try is collective. Its error says that the ranks could not vote.
func (m *Manager) try(ctx context.Context, deaths uint64, work func() (uint64, error)) (t try, _ error) {
	// A rank that stays out knows of a further death. The others' work fails when they hear.
	// It still makes their communicators, already revoked, so that their messages are dropped.
	t.worked = m.replay.Deaths() == deaths
	t.err = m.reopen(ctx, deaths)
	if t.worked && t.err == nil {
		t.note, t.err = work()
	}
	var vote uint64 // 0 means failure, and is also the vote of a rank that died before it voted
	if t.worked && t.err == nil {
		vote = 1 + t.note
	}
	least := []uint64{private.Choose(m.pace.Internal().P, vote)}
	err := mpi.Allreduce(context.WithoutCancel(ctx), m.pace, least, least, mpi.Min)
	t.done = least[0] > 0
	t.note = least[0] - 1
	return t, err
}

// enterSave begins a save, which can be given up and tried again. Unless it fails,
// leave must follow. It returns how long the cut may take. If some rank is late, that is
// almost no time, so that the cut fails at once and names the rank. No rank counts as late
// after a death, since catching up takes as long as the work that was lost.
func (m *Manager) enterSave(ctx context.Context) (timeout time.Duration, err error) {
	if m.replay == nil {
		return m.cfg.Timeout, nil
	}
	if !m.replay.hasRestored {
		m.replay.Forbid("the program saves without having called Restore")
	}
	timeout = m.cfg.Timeout
	deaths := m.replay.deaths
	patient, cancel := context.WithCancel(ctx)
	defer cancel()
	m.engine.Go(func(context.Context) (pml.Status, error) {
		m.rt.Scheduler().NewBell().Wait(patient, m.cfg.Timeout)
		if m.replay.Deaths() == deaths {
			cancel()
		}
		return pml.Status{}, nil
	}).Detach()
	barrier := m.pace.Internal().Group.Start(&collective.Call{Name: "Ibarrier", Kind: algorithm.Barrier, Element: collective.Element{Size: 1}})
	_, late := pml.WaitAny(patient, 1, func(int) pml.Request { return barrier })
	if late != nil {
		barrier.Detach()
		timeout = time.Nanosecond
	} else if _, err := barrier.Wait(context.WithoutCancel(ctx)); err != nil {
		return 0, m.explainMismatch(err)
	}
	step, err := m.replay.Enter(replay.Saving)
	if err != nil {
		return 0, err
	}
	if err := m.reopen(ctx, step.Deaths); err != nil {
		return 0, m.leave(ctx, replay.Saving, 0, err)
	}
	return timeout, nil
}

// leave ends a step whose work has had the given outcome, and returns that.
func (m *Manager) leave(ctx context.Context, kind replay.StepKind, note uint64, err error) error {
	if m.replay == nil {
		return err
	}
	r := m.replay
	epoch := r.Leave(note, err)
	switch {
	case err == nil:
	case kind.Fragile() && ctx.Err() == nil && (errors.Is(err, mpi.ErrPeerFailed) || errors.Is(err, mpi.ErrRevoked)):
		return fmt.Errorf("%w: a rank died while the job was %v: %w", mpi.ErrNoReplay, kind, err)
	default:
		return err
	}
	// Each epoch has a new communicator, so a replacement numbers its collectives as the others do.
	_ = m.pace.Free() // nobody else can have freed it
	m.pace, err = m.child(r.base.Child(childPace).Child(uint64(epoch)), "ckpt pace", true)
	if err != nil {
		return err
	}
	return m.pace.Barrier(context.WithoutCancel(ctx))
}
