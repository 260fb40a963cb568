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

// has reports whether the job goes by a copy for the checkpoint, or for one of its bases.
func (n *newest) has(name format.Name) bool {
	return slices.ContainsFunc(n.chain(), func(m *format.Manifest) bool { return m.Name() == name })
}

// A flush is a copying to the durable directory that runs in the background.
type flush struct {
	of   *newest // nil if it is only for pinned checkpoints
	task *team.Task
}

// reads reports whether some rank may still be reading a copy for f, which may be nil.
func (f *flush) reads(name format.Name) bool {
	return f != nil && f.of != nil && f.of.has(name) && !f.task.Done()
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
	// A rank reads only its own parts, from its own node.
	var chain source.Chain
	for _, m := range n.chain() {
		own := source.Holder{Volume: 1, Holding: site.Holding{Files: []string{m.Parts[s.rank()].Blob.Path}}}
		chain = append(chain, source.Candidate{Copies: []source.Copy{{Name: m.Name(), Manifest: m, Holders: []source.Holder{own}}}})
	}
	m, token := n.manifest, s.newName(0).Token
	cache := &source.Local{Site: s.caches[n.cache]}
	back, keep := team.Team{Group: s.front.Group, Channel: team.Background}, s.retention()
	s.flushing = &flush{n, team.Go(ctx, s.cfg.Scheduler, back, s.withPinned(back, func(ctx context.Context) error {
		defer cache.Close()
		err := s.copyOut(ctx, back, keep, chain.Readers([]source.Volume{1: cache}), token)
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
		s.chain.heed(err)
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
		s.chain.heed(err)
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
	candidates, err := r.discover(ctx, m.ID)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(candidates, func(c source.Candidate) bool { return c.Fault == nil && c.Manifest().SameCheckpoint(m) })
	if at < 0 {
		return fault.Damaged("checkpoint %d is no longer in any cache", m.ID)
	}
	chain, err := source.ChainOf(candidates[at], candidates)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(chain, func(c source.Candidate) bool { return !c.Durable() }) { // it was pinned
		return nil
	}
	return r.store.copyOut(ctx, r.store.front, r.store.retention(), chain.Readers(r.volumes), r.store.newName(0).Token)
}
