package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// A newest is the checkpoint that the job last saved or restored.
type newest struct {
	manifest *format.Manifest
	bases    []*format.Manifest // from the nearest
	cache    int                // where every rank has its own parts of them all, or else direct
	flushed  bool
}

// chain returns the checkpoint's manifest, and then those of its bases.
func (n *newest) chain() []*format.Manifest {
	return append([]*format.Manifest{n.manifest}, n.bases...)
}

// A flush is a copying to the durable directory that runs in the background.
type flush struct {
	of   *newest // nil if it is only for pinned checkpoints
	task *team.Task
}

// reads reports whether some rank may still be reading a copy for f, which may be nil.
func (f *flush) reads(name format.Name) bool {
	return f != nil && f.of != nil && f.of.manifest.Name() == name && !f.task.Done()
}

// flushIfDue starts to flush the newest checkpoint, if it is its turn, and those that are pinned.
func (s *Store) flushIfDue(ctx context.Context) error {
	n := s.newest
	due := s.owed.Has(n.manifest.ID) || s.cfg.FlushEvery != Never && n.manifest.ID%uint64(s.cfg.FlushEvery) == 0
	if n.flushed || n.cache == direct || !due {
		s.flushPinnedIfDue(ctx)
		return nil
	}
	if err := s.awaitFlush(ctx); err != nil {
		return err
	}
	// A rank reads only its own part, from its own node.
	m, name := n.manifest, s.newName(n.manifest.ID)
	own := source.Holder{Volume: 1, Holding: site.Holding{Files: []string{m.Parts[s.rank()].Blob.Path}}}
	cache := &source.Local{Site: s.caches[n.cache]}
	reader := source.NewReader(source.Candidate{Copies: []source.Copy{{Name: m.Name(), Manifest: m, Holders: []source.Holder{own}}}}, []source.Volume{1: cache})
	back, keep := team.Team{Group: s.front.Group, Channel: team.Background}, s.retention()
	s.flushing = &flush{n, team.Go(ctx, s.cfg.Scheduler, back, s.withPinned(back, func(ctx context.Context) error {
		defer cache.Close()
		err := s.copyOut(ctx, back, keep, reader, name)
		if err != nil {
			s.warnOnce("cannot flush a checkpoint", "checkpoint", m.ID, "error", err)
		}
		return err
	}))}
	return nil
}

// awaitFlush waits for the flush in the background, if there is one. That it
// failed is no error, unless the group did: it has been logged, and Flush tries again.
func (s *Store) awaitFlush(ctx context.Context) error {
	f := s.flushing
	if f == nil {
		return nil
	}
	s.flushing = nil
	err := f.task.Wait(ctx)
	if f.of != nil {
		f.of.flushed = err == nil
	}
	if errors.Is(err, ErrAbandoned) {
		return err
	}
	return nil
}

// Unflushed reports whether Close would have a checkpoint to flush, or a flush to wait
// for. The answer is the same on every rank.
func (s *Store) Unflushed() bool {
	return s.newest != nil && !s.newest.flushed && s.cfg.FlushEvery != Never || len(s.owed) > 0
}

// Flush is collective. It returns when the newest checkpoint, saved or restored,
// is in the durable directory, whatever FlushEvery says. What has been damaged in
// the caches is rebuilt on the way.
func (s *Store) Flush(ctx context.Context) error {
	err := team.Agree(ctx, s.front, errors.Join(s.idle(), s.awaitFlush(ctx)))
	if err == nil && s.newest != nil && !s.newest.flushed {
		r := s.reach(ctx)
		err = r.flush(ctx, s.newest.manifest)
		s.newest.flushed = err == nil
		if closing := r.close(ctx); err == nil {
			err = closing
		}
	}
	if err != nil {
		return fmt.Errorf("flush to %s: %w", s.cfg.Dir, err)
	}
	return nil
}

func (r *reach) flush(ctx context.Context, m *format.Manifest) error {
	candidates, err := r.discover(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(candidates, func(c source.Candidate) bool { return c.Fault == nil && c.Manifest().SameCheckpoint(m) })
	if at < 0 {
		return fault.Damaged("checkpoint %d is no longer in any cache", m.ID)
	}
	if candidates[at].Durable() { // it was pinned
		return nil
	}
	return r.store.copyOut(ctx, r.store.front, r.store.retention(), source.NewReader(candidates[at], r.volumes), r.store.newName(m.ID))
}

// copyOut is collective. The ranks take turns in lanes, each of which fills one
// container, so no file ever has two writers. Rank 0 then commits and prunes.
func (s *Store) copyOut(ctx context.Context, t team.Team, keep retention, reader *source.Reader, name format.Name) error {
	defer s.durable.FS.Watch(ctx)()
	if t.Rank() == 0 { // a crash, or saves straight to the directory, may have left more than is kept
		keep.pruneDurable()
		s.tidy(s.durable.DropSpares())
	}
	if err := team.Agree(ctx, t, nil); err != nil {
		return err
	}
	old := reader.Manifest
	lanes := int(min(int64(min(t.Size(), len(old.Parts), s.cfg.Window)), 1+old.Size()/s.cfg.medium.laneSize))
	p := newPacking(s.durable, reader, name, func(rank int) int { return rank % t.Size() % lanes })
	failure := team.InTurn(ctx, t, lanes, func() error {
		ranks := dealt(len(old.Parts), t.Rank(), t.Size())
		return p.write(ctx, ranks, s.meter(ctx, "flush", old, ranks, s.laneRate(lanes)))
	})
	if errors.Is(failure, ErrAbandoned) {
		return failure
	}
	_, err := team.Ask(ctx, t, func() (bool, error) {
		if err := p.end(failure); err != nil {
			return false, err
		}
		keep.pruneDurable()
		return true, nil
	})
	return err
}

// laneRate returns the share of the job's rate that each lane has.
func (s *Store) laneRate(lanes int) int64 { return (s.cfg.Rate + int64(lanes) - 1) / int64(lanes) }
