package ckpt

import (
	"context"
	"errors"
	"io/fs"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/mpi"
)

// After a restart, a communicator that is not protected numbers its collectives afresh
// on all ranks. A replacement must instead take up the numbers of the others. So under
// replay a checkpoint has one more file, which only a replacement in the same job reads.

const positionsFile = "places"

// A position is how far a communicator's collectives had come.
type position struct {
	ID    uint64
	State collective.State
}

// positions is what that file holds.
type positions struct {
	Comms    []position
	Landmark landmark
}

// eachProgramComm visits the live communicators other than the manager's.
func (m *Manager) eachProgramComm(visit func(id uint64, size int, g *collective.Group)) {
	for _, c := range m.rt.Comms() {
		if in := c.Internal(); in.Live() && !m.owns(c) {
			visit(uint64(in.Both.ID()), in.Both.Size(), in.Group)
		}
	}
}

func (m *Manager) owns(c *mpi.Comm) bool { return c == m.pace || c == m.own || c == m.stores }

func (s *snapshot) writePositions(w *store.Writer) error {
	m := s.m
	if m.replay == nil {
		return nil
	}
	s.landmark = m.landmark()
	all := positions{Landmark: s.landmark}
	m.eachProgramComm(func(id uint64, _ int, g *collective.Group) { all.Comms = append(all.Comms, position{id, g.State()}) })
	data, err := value.Marshal(all)
	if err != nil {
		return err
	}
	return w.Put(positionsFile, nil, data)
}

func (r *restart) readPositions(ctx context.Context) error {
	f, err := r.from.Open(ctx, r.root.Rank(), positionsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return mismatchf("this job has not saved it")
	} else if err != nil {
		return err
	}
	data, err := readAll(f, maxJournal)
	if err != nil {
		return err
	}
	all, err := value.Unmarshal[positions](data)
	if err != nil {
		return damagedf("%w", err)
	}
	r.landmark = all.Landmark
	states := make(map[uint64]collective.State, len(all.Comms))
	for _, p := range all.Comms {
		states[p.ID] = p.State
	}
	r.eachProgramComm(func(id uint64, size int, g *collective.Group) {
		if state, ok := states[id]; ok && state.Basis.Valid(size) {
			g.Restore(state)
		}
	})
	return nil
}

// findObjects is checkObjects for a replacement in the job that saved. It needs the very
// communicators that the other ranks have, whichever the variables stand for now: between
// Restore and Save the first incarnation may have freed some, and made or chosen others.
func (r *restart) findObjects(ranks map[int]int) error {
	live := make(map[uint64]*mpi.Comm)
	for _, c := range r.rt.Comms() {
		if in := c.Internal(); in.Live() {
			live[uint64(in.Both.ID())] = c
		}
	}
	for i, saved := range r.saved.Comms {
		if c := live[saved.ID]; c != nil {
			if err := r.bindComm(i, c, ranks); err != nil {
				return err
			}
		}
	}
	r.outdated = make(map[*variable]bool)
	return r.eachItem(func(v *variable, it *item) error {
		err := r.checkRequest(v, it)
		r.outdated[v] = err != nil
		if err != nil && it.Comm != noComm && (it.Request.At != nil || it.Request.Bytes == 0) {
			return nil
		}
		return err
	})
}
