package ckpt

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// Save is collective. It writes what is protected, and every message that has been
// sent to this rank and not yet reported to it. It returns once the checkpoint would
// survive what the scheme promises. Meanwhile other goroutines' operations wait, and
// those goroutines must leave the protected variables alone.
//
// It fails on every rank, saying why, if one has a collective open, has not waited
// for a synchronous send, a receive that did not fit or an Iget into memory that is not
// protected, or has a message waiting on a communicator that is not protected; if only some
// ranks of a communicator or a window protect it; if the blocks of an array overlap or leave
// a gap; if ctx or [Config.Timeout] ends before all have come; or if the storage fails. The
// earlier checkpoints are then as they were, and the program can go on. Once all ranks have
// come, ctx has no effect.
//
// With [Config.Async] it returns once it has copied all that in memory. A failure to write
// the copy is returned by the next Due that finds it ended, or else by Wait, Close or the next
// Save, which each wait for it. That Save then saves nothing.
//
// Unless Restore has succeeded, the checkpoints of earlier runs are set aside, and stay.
func (m *Manager) Save(ctx context.Context) error {
	site := m.callSite(callSave)
	return m.call("Save", func() error {
		if pass, err := m.arrive(callSave, site); pass || err != nil {
			return err
		}
		if err := m.collect(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		timeout, err := m.enterSave(ctx)
		if err != nil {
			return err
		}
		err = m.save(ctx, timeout, m.cfg.Async, func(id uint64, err error) error {
			return m.leave(ctx, replay.Saving, noteOf(id, bySaving), err)
		})
		if err == nil {
			m.prepare(ctx)
		}
		return err
	})
}

// save takes the cut and stores it, or with async starts to. It passes its outcome to conclude
// while the cut still stands, and returns what that returns.
func (m *Manager) save(ctx context.Context, timeout time.Duration, async bool, conclude func(id uint64, err error) error) (err error) {
	began := m.schedule.clock.Now()
	defer func() { m.schedule.attempted(began, err == nil) }()

	s := &snapshot{m: m}
	cut, err := m.cuts.Quiesce(ctx, m.own.Internal().P, pml.CutOptions{Timeout: timeout, Check: s.describe, Saves: s.saves, Room: m.room.take})
	m.schedule.saveWanted.Store(false)
	if err != nil {
		return conclude(0, err)
	}
	// The ranks agree once they have taken the snapshot, which is also what keeps one from
	// reaching into a window that another is still reading.
	defer cut.Resume()
	take := s.store
	if async {
		take = s.start
	}
	ctx = context.WithoutCancel(ctx)
	id, err := take(ctx, cut)
	if store.WorthAnotherTry(err) {
		id, err = take(ctx, cut)
	}
	if err == nil {
		m.standing = standing{underWay: true, saved: true, base: id}
	}
	m.adviseAfterSave(err)
	err = conclude(id, err)
	if err == nil && m.replay != nil {
		m.replay.startTrail(s.landmark, false)
	}
	return err
}

// adviseAfterSave tells the launcher whether a restart would fail to save in the same way.
func (m *Manager) adviseAfterSave(err error) {
	m.rt.Futile(errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission))
}

// store is collective. It is one try at storing the snapshot.
func (s *snapshot) store(ctx context.Context, cut *pml.Cut) (id uint64, err error) {
	m := s.m
	m.store.Follow(m.base)
	w := m.store.Begin()
	if err = s.fill(ctx, w, cut); err == nil {
		err = s.commit(ctx, w)
	}
	if err == nil {
		m.replay.foundNewest()
	}
	return w.ID(), err
}

// fill is collective. It gives the snapshot to a Writer, and ends that if it fails.
func (s *snapshot) fill(ctx context.Context, w *store.Writer, cut *pml.Cut) error {
	m := s.m
	s.shared = nil
	s.Messages = 0
	err := cmp.Or(s.write(w, cut), s.compareShared(ctx), s.compareComms(ctx), m.compareBlocks(ctx))
	err = agree(ctx, m.own, err)
	if err != nil {
		_ = w.Abort(ctx, err) // it returns the same
		return err
	}
	if m.repeats() {
		w.Unchanged()
	}
	return nil
}

// commit is collective. It uses nothing of the program's but what the Writer has borrowed.
func (s *snapshot) commit(ctx context.Context, w *store.Writer) error {
	if err := s.syncOutputs(); err != nil {
		return w.Abort(ctx, err)
	}
	return w.Commit(ctx)
}

// A snapshot is one rank's share of a checkpoint that is being taken.
type snapshot struct {
	m *Manager
	journal
	comms    map[*pml.Comm]savedPlane // the index of each, and of its Collective
	ranks    map[int]int              // in the first communicator, by rank in the world
	regions  []regionFileData
	shared   []sharedSum
	outputs  []*outputFile
	landmark landmark // under replay
}

type regionFileData struct {
	name string
	data []byte
}

// A sharedSum stands for a shared variable when the ranks compare them.
type sharedSum struct {
	Name string
	Form form
	Size int
	Sum  uint32
}

// A savedPlane is one plane of the journal's communicator with an index.
type savedPlane struct {
	index int
	plane plane
}

func (s *snapshot) saves(c *pml.Comm) bool {
	_, ok := s.comms[c]
	return ok
}

func (s *snapshot) write(w *store.Writer, cut *pml.Cut) error {
	for i, v := range s.m.variables.all {
		if err := s.writeVariable(w, v, &s.Items[i]); err != nil {
			return fmt.Errorf("%.100q: %w", v.name, err)
		}
	}
	for _, r := range s.regions {
		if err := w.Put(r.name, nil, r.data); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.writeMessages(w, cut), s.writePositions(w), s.writeOutputs(w)); err != nil {
		return err
	}
	data, err := s.encode()
	if err != nil {
		return err
	}
	return w.Put(journalFile, nil, data)
}

func (s *snapshot) writeVariable(w *store.Writer, v *variable, it *item) error {
	if v.Kind == kindFile {
		stream, err := w.Create(dataFile(v.name), nil)
		if err != nil {
			return err
		}
		v.fileSum = 0
		return v.write(io.MultiWriter(stream, &v.fileSum))
	}
	if !v.isData() {
		return nil
	}
	if v.Kind == kindEncoded {
		return s.writeEncoded(w, v)
	}
	data := v.memory()
	if v.Kind == kindSlice || v.Kind == kindBlock {
		it.Length = v.v.Len()
	}
	if v.Shared {
		s.shared = append(s.shared, sharedSum{v.name, v.form, len(data), v.padding.Sum(0, data)})
		if s.m.own.Rank() != 0 {
			return nil
		}
	}
	return w.Put(dataFile(v.name), nil, data)
}

func (s *snapshot) writeEncoded(w *store.Writer, v *variable) error {
	file := &spool{name: dataFile(v.name), summed: v.Shared}
	if !v.Shared || s.m.own.Rank() == 0 {
		file.w = w
	}
	if err := file.fill(v.v); err != nil {
		return err
	}
	if v.Shared {
		s.shared = append(s.shared, sharedSum{v.name, v.form, file.size, file.sum})
	}
	return nil
}

func (s *snapshot) writeMessages(w *store.Writer, cut *pml.Cut) error {
	var envelopes []byte
	var payloads *bufio.Writer
	err := cut.Capture(func(m pml.Envelope, payload []byte) error {
		if payloads == nil {
			stream, err := w.Create(payloadFile, nil)
			if err != nil {
				return err
			}
			payloads = bufio.NewWriterSize(stream, 64<<10)
		}
		s.Messages++
		e := envelope{
			comm: s.comms[m.Comm].index, plane: s.comms[m.Comm].plane,
			source: m.Source, tag: m.Tag, signature: m.Signature, size: m.Size,
		}
		envelopes = e.append(envelopes)
		_, err := payloads.Write(payload)
		return err
	})
	if err != nil || payloads == nil {
		return err
	}
	return errors.Join(payloads.Flush(), w.Put(envelopeFile, nil, envelopes))
}

// compareShared is collective. It fails on a rank whose shared variables are not
// those of rank 0, which alone writes them.
func (s *snapshot) compareShared(ctx context.Context) error {
	first, err := mpi.BcastValue(ctx, s.m.own, s.shared, 0)
	if err != nil {
		return err
	}
	both, seen := slices.Concat(s.shared, first), make(map[sharedSum]int, len(first))
	for _, sum := range both {
		seen[sum]++
	}
	for _, sum := range both {
		if seen[sum] == 1 {
			return invalidf("%.100q is shared, but is not the same on rank %d as on rank 0", sum.Name, s.m.own.Rank())
		}
	}
	return nil
}

// compareComms is collective. It fails on a rank that saves a communicator which
// another of its members does not, since no program could restore that.
func (s *snapshot) compareComms(ctx context.Context) error {
	own := s.m.own
	if same, err := membersAgree(ctx, own, s.Comms, func(i int) pml.CommID { return pml.CommID(s.Comms[i].ID) }); same || err != nil {
		return err
	}
	ids := make([]uint64, len(s.Comms))
	for i, c := range s.Comms {
		ids[i] = c.ID
	}
	all, err := mpi.AllgatherValues(ctx, own, ids)
	if err != nil {
		return err
	}
	for _, c := range s.Comms {
		for _, member := range c.Members {
			if !slices.Contains(all[member], c.ID) {
				return invalidf("communicator %q, or its window, is protected on rank %d and not on rank %d", c.Name, own.Rank(), member)
			}
		}
	}
	return nil
}
