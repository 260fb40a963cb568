package ckpt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/replay"
	"github.com/railyard-mpi/railyard/internal/replay/replayer"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/storelink"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// Under replay, each collective call of a manager but Due is a step in the sense of
// replay.Replayer. It lies between two barriers that a replacement can replay:
//
//	barrier, Enter, the work, Leave, barrier
//
// So a rank that waits for the others to come to a save can still wait for a
// replacement, and no rank leaves a save before all know that it is committed. A
// replacement skips the work of the steps that are past, and reads its checkpoint
// through a lifeline. After a death the next step opens the store afresh on all ranks.

// A replaying is a manager's part in that.
type replaying struct {
	replayer.Replayer
	base     pml.CommID // from which the ids of the manager's communicators derive
	lifeline *store.Lifeline

	// These describe the latest step.
	kind replay.StepKind
	past bool

	// The store was opened, at the given try, when there had been so many deaths.
	deaths, tries uint64
	reopened      bool // since it last saved or restored

	hasRestored bool     // the program has called Restore
	reentry     *reentry // set in a replacement that has just restored
}

// The children of replaying.base.
const (
	childPace = iota
	childOwn
	childStores
	childLifeline
	childRebuilt
)

// A provenance says how the job came by the checkpoint that a replacement goes on from.
type provenance uint64

const (
	noCheckpoint provenance = iota
	bySaving
	byRestoring
	byRedistributing
	provenances
)

func noteOf(id uint64, how provenance) uint64 { return id*uint64(provenances) + uint64(how) }

// child makes one of the manager's communicators, without a message.
func (m *Manager) child(id pml.CommID, name string, logged bool) (*mpi.Comm, error) {
	peers := make([]int, m.root.Size())
	for rank := range peers {
		peers[rank] = m.root.WorldRank(rank)
	}
	p, err := m.rt.Engine.AddComm(id, peers)
	if err != nil {
		return nil, err
	}
	p.SetName(name)
	if m.cuts.Exclude(p); !logged {
		m.replay.Exclude(p)
	}
	return door.NewComm(m.root, p, nil), nil
}

// openReplay is the rest of open under replay.
func (m *Manager) openReplay(ctx context.Context) error {
	step, err := m.enter(ctx, replay.Opening)
	if err != nil {
		return err
	}
	if step.Past {
		m.RequestSave() // for the redundancy and the locks that went with the dead rank
	}
	return m.leave(ctx, 0, m.serve())
}

// serve lets replacements read this node's caches for as long as the rank runs. One
// may need them after the manager has been closed.
func (m *Manager) serve() error {
	r := m.replay
	c, err := m.child(r.base.Child(childLifeline), "ckpt lifeline", false)
	if err != nil {
		return err
	}
	if r.lifeline, err = store.NewLifeline(storelink.Unbreakable(c), m.kept); err != nil {
		return err
	}
	m.rt.Engine.Go(func(ctx context.Context) (pml.Status, error) {
		r.lifeline.Serve(ctx)
		return pml.Status{}, nil
	}).Detach()
	return nil
}

// enter begins a step, if there is replay. Unless it fails, leave must follow.
func (m *Manager) enter(ctx context.Context, kind replay.StepKind) (replay.Step, error) {
	if m.replay == nil {
		return replay.Step{}, nil
	}
	if err := m.pace.Barrier(ctx); err != nil {
		return replay.Step{}, err
	}
	return m.begin(ctx, kind)
}

// enterSave is enter for a save, which can be given up and tried again. It returns
// how long the cut may take. If some rank is late, the cut is what says which. Nobody is
// late after a death, since catching up takes as long as the work that was lost.
func (m *Manager) enterSave(ctx context.Context) (timeout time.Duration, err error) {
	if m.replay == nil {
		return m.cfg.Timeout, nil
	}
	if !m.replay.hasRestored {
		m.replay.Forbid("the program saves without having called Restore")
	}
	timeout, deaths := m.cfg.Timeout, m.replay.deaths
	patient, cancel := context.WithCancel(ctx)
	defer cancel()
	m.rt.Engine.Go(func(task context.Context) (pml.Status, error) {
		if sched.From(task).NewBell().Wait(patient, m.cfg.Timeout); m.replay.Deaths() == deaths {
			cancel()
		}
		return pml.Status{}, nil
	}).Detach()
	own, _ := door.Comm(m.pace)
	barrier := own.Group.Ibarrier()
	if _, late := pml.WaitAny(patient, 1, func(int) pml.Request { return barrier }); late != nil {
		barrier.Detach()
		timeout = time.Nanosecond
	} else if _, err := barrier.Wait(context.WithoutCancel(ctx)); err != nil {
		return 0, err
	}
	_, err = m.begin(ctx, replay.Saving)
	return timeout, err
}

func (m *Manager) begin(ctx context.Context, kind replay.StepKind) (replay.Step, error) {
	r := m.replay
	step, err := r.Enter(kind)
	if r.kind, r.past = kind, step.Past; err != nil || step.Past || m.store != nil && step.Deaths == r.deaths {
		return step, err
	}
	if step.Deaths != r.deaths {
		r.deaths, r.tries = step.Deaths, 0
	}
	r.tries++
	if err := m.reopen(ctx); err != nil {
		return step, m.leave(ctx, 0, err)
	}
	return step, nil
}

// reopen gives every rank a new store. The old may have been in the middle of a flush,
// and the ranks may not be where they were.
func (m *Manager) reopen(ctx context.Context) (err error) {
	_ = m.abandonStore(ctx) // it can do no more than stop and unlock
	m.freeStoreComms()
	r := m.replay
	m.store, r.reopened = nil, true
	if m.own, err = m.child(r.base.Child(childOwn).Child(r.deaths).Child(r.tries), "ckpt", false); err != nil {
		return err
	}
	if m.stores, err = m.child(r.base.Child(childStores).Child(r.deaths).Child(r.tries), "ckpt store", false); err != nil {
		return err
	}
	m.store, err = store.Open(ctx, storelink.Group(m.stores), m.kept)
	return err
}

// leave ends a step whose work has had the given outcome, and returns that.
func (m *Manager) leave(ctx context.Context, note uint64, err error) error {
	if m.replay == nil {
		return err
	}
	r := m.replay
	epoch := r.Leave(note, err)
	switch {
	case err == nil:
	case r.past:
		return fmt.Errorf("%w: the replacement of rank %d failed in %v: %w", mpi.ErrNoReplay, m.root.Rank(), r.kind, err)
	case ctx.Err() == nil && (errors.Is(err, mpi.ErrPeerFailed) || errors.Is(err, mpi.ErrRevoked)):
		return fmt.Errorf("%w: a rank died while the job was %v: %w", mpi.ErrNoReplay, r.kind, err)
	default:
		return err
	}
	// A communicator for each epoch starts its collectives where a replacement does.
	_ = m.pace.Free() // nobody else can have freed it
	if m.pace, err = m.child(r.base.Child(childPace).Child(uint64(epoch)), "ckpt pace", true); err != nil {
		return err
	}
	return m.pace.Barrier(context.WithoutCancel(ctx))
}

// findNewest has a store that was opened afresh learn which checkpoint to flush.
func (m *Manager) findNewest(ctx context.Context) error {
	if m.replay == nil || !m.replay.reopened || !m.underWay {
		return nil
	}
	c, err := m.store.Restore(ctx)
	if err != nil {
		return err
	}
	return c.Close(ctx)
}

// restoreAlone is a replacement's Restore.
func (m *Manager) restoreAlone(ctx context.Context, note uint64) (how provenance, err error) {
	id, how := note/uint64(provenances), provenance(note%uint64(provenances))
	if how == noCheckpoint {
		return how, nil
	}
	nodes := make([]string, m.root.Size())
	for rank := range nodes {
		nodes[rank] = m.root.Runtime().Node(m.root.WorldRank(rank))
	}
	c, err := m.replay.lifeline.Fetch(ctx, id, nodes)
	if err != nil {
		return how, err
	}
	r := &restart{Manager: m, from: c, alone: true, how: how}
	if err := errors.Join(r.run(ctx), c.Close(ctx)); err != nil {
		return how, fmt.Errorf("checkpoint %d: %w", id, err)
	}
	return how, nil
}

// firstOpened returns how long ago this rank's first life opened the manager.
func (m *Manager) firstOpened() time.Duration {
	if m.replay == nil || m.cfg.TimeLimit == 0 {
		return 0
	}
	own, _ := door.Comm(m.pace)
	now := time.Now().UnixNano()
	if first := int64(replayer.Choose(own.P, uint64(now))); first != 0 {
		return time.Duration(max(now-first, 0))
	}
	return 0
}
