package ckpt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/internal/storelink"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// A replaying is a manager's part in replay.
type replaying struct {
	replay.Replayer[*pml.Comm]
	base    pml.CommID // the ids of the manager's communicators derive from this one
	fetcher *store.Fetcher

	deaths uint64 // how many there had been when the store was opened
	// bornAfter is how many there had been when this rank, if it is a replacement, opened the manager.
	bornAfter uint64
	tries     uint64 // how often it has been opened since the latest of them
	reopened  bool   // it has been opened since it last saved or restored

	hasRestored bool // the program has called Restore
	history
	restoredAt landmark // of the checkpoint that a replacement has read
	trail      *trail   // nil once the rank has done something since its last checkpoint
}

// The children of replaying.base.
const (
	childPace = iota
	childOwn
	childStores
	childFetch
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

// noteOf packs a checkpoint and its provenance into the note of a step.
func noteOf(id uint64, how provenance) uint64 { return id*uint64(provenances) + uint64(how) }

// worldRanks returns the rank in the world of each of the manager's ranks.
func (m *Manager) worldRanks() []int {
	ranks := make([]int, m.root.Size())
	for rank := range ranks {
		ranks[rank] = m.root.WorldRank(rank)
	}
	return ranks
}

// child makes one of the manager's communicators, without a message. logged says whether
// replay is to log its messages.
func (m *Manager) child(id pml.CommID, name string, logged bool) (*mpi.Comm, error) {
	if !logged {
		m.replay.Exclude(uint64(id))
	}
	c, err := m.rt.NewComm(id, m.worldRanks(), inside.Topology{})
	if err != nil {
		return nil, err
	}
	p := c.Internal().P
	p.SetName(name)
	m.cuts.Exclude(p)
	return c, nil
}

// openReplay is the rest of open under replay.
func (m *Manager) openReplay(ctx context.Context) error {
	err := m.step(ctx, replay.Opening, func() (uint64, error) {
		m.dropStaleHalt(ctx)
		return 0, m.serve()
	}, func(uint64) error {
		m.replay.bornAfter = m.replay.Deaths()
		return m.serve()
	})
	if err != nil {
		_ = m.abandonStore(ctx) // it can do no more than unlock
	}
	return err
}

// serve lets replacements read this node's caches for as long as the rank runs. A replacement
// may need them after the manager has been closed.
func (m *Manager) serve() error {
	r := m.replay
	if r.fetcher != nil {
		return nil
	}
	c, err := m.child(r.base.Child(childFetch), "ckpt fetch", false)
	if err != nil {
		return err
	}
	r.fetcher, err = store.NewFetcher(storelink.Unbreakable(c), m.storeConfig)
	if err != nil {
		return err
	}
	m.engine.Go(func(ctx context.Context) (pml.Status, error) {
		r.fetcher.Serve(ctx)
		return pml.Status{}, nil
	}).Detach()
	return nil
}

// reopen gives every rank a new store, if there have been more deaths. The old store may have
// been in the middle of a flush, and a replacement may be on another node.
func (m *Manager) reopen(ctx context.Context, deaths uint64) (err error) {
	r := m.replay
	if deaths != r.deaths {
		r.deaths = deaths
		r.tries = 0
	} else if m.store != nil {
		return nil
	}
	r.tries++
	_ = m.abandonStore(ctx) // it can do no more than stop and unlock
	m.freeStoreComms()
	m.store = nil
	r.reopened = true
	m.own, err = m.childUntilDeath(childOwn, "ckpt")
	if err != nil {
		return err
	}
	m.stores, err = m.childUntilDeath(childStores, "ckpt store")
	if err != nil {
		return err
	}
	return m.openStore(ctx, deaths > 0 || m.launch.restarted || m.launch.requeued)
}

// childUntilDeath makes a communicator that lasts until the next death.
func (m *Manager) childUntilDeath(which uint64, name string) (*mpi.Comm, error) {
	r := m.replay
	c, err := m.child(r.base.Child(which).Child(r.deaths).Child(r.tries), name, false)
	if in := c.Internal(); in.Live() {
		r.RevokeAfter(in.P, r.deaths)
	}
	return c, err
}

// wantsSave reports whether the log has grown, or a rank has died, since the last save. That brings
// back the redundancy and the locks that were lost with the rank. The survivors ask for it, and not
// the replacement: its wish could reach one from the same machine that has yet to catch up, and
// that would then send what its first incarnation did not.
func (r *replaying) wantsSave() bool {
	return r != nil && (r.Crowded() || r.Deaths() > max(r.deaths, r.bornAfter))
}

// foundNewest notes that the store has just saved or restored.
func (r *replaying) foundNewest() {
	if r != nil {
		r.reopened = false
	}
}

// findNewest has a store that was opened afresh learn which checkpoint to flush.
func (m *Manager) findNewest(ctx context.Context) error {
	if m.replay == nil || !m.replay.reopened || !m.underWay {
		return nil
	}
	return m.store.Recall(ctx, m.base)
}

// restoreAlone is a replacement's Restore.
func (m *Manager) restoreAlone(ctx context.Context, note uint64) (id uint64, how provenance, err error) {
	id = note / uint64(provenances)
	how = provenance(note % uint64(provenances))
	if how == noCheckpoint {
		return id, how, m.startOutputs(ctx, true)
	}
	var nodes []string
	for _, rank := range m.worldRanks() {
		nodes = append(nodes, m.root.Runtime().Node(rank))
	}
	c, err := m.replay.fetcher.Fetch(ctx, id, nodes)
	if err != nil {
		return id, how, err
	}
	r := &restart{Manager: m, intake: new(intake), from: c, alone: true, how: how}
	if err := errors.Join(r.runWithOutputs(ctx), c.Close(ctx)); err != nil {
		return id, how, fmt.Errorf("checkpoint %d: %w", id, err)
	}
	m.replay.restoredAt = r.landmark
	return id, how, nil
}

// firstOpened returns how long ago this rank's first incarnation opened the manager.
func (m *Manager) firstOpened() time.Duration {
	if m.replay == nil || m.cfg.TimeLimit == 0 {
		return 0
	}
	own := m.pace.Internal()
	now := time.Now().UnixNano()
	if first := int64(private.Choose(own.P, uint64(now))); first != 0 {
		return time.Duration(max(now-first, 0))
	}
	return 0
}

// explainMismatch explains the failure of one of the manager's own collectives. After a death,
// ranks that disagree about one have come to different calls, and must not go on.
func (m *Manager) explainMismatch(err error) error {
	if m.replay == nil || m.replay.Deaths() == 0 || !errors.Is(err, mpi.ErrInvalid) && !errors.Is(err, mpi.ErrRevoked) {
		return err
	}
	return fmt.Errorf("%w: since a death the ranks are out of step in their calls of the manager: %w", mpi.ErrNoReplay, err)
}
