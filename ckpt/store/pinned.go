package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// This file brings pinned checkpoints to the durable directory. KeepEvery pins a checkpoint as it
// is saved, and a user pins one at any time. The caches hold each until the directory has it, and
// every save, and Close, tries again to copy it there.

// pins is what a store knows of the directory's marks.
type pins struct {
	// marks are as last read, with only those pinned that the directory has no copy of.
	marks site.Marks
	// owed are those of them that are worth a flush. Both are the same on every rank.
	owed site.IDs

	// Only rank 0 uses these.
	stock    site.Stock
	latePins []uint64 // of KeepEvery, which an outage has kept from being written
	lost     sync.Map // has the ID of each that a flush did not find whole
	// evictionLeft says that the file of an eviction which is over may still be there.
	evictionLeft atomic.Bool
}

// keeps reports whether KeepEvery pins a new checkpoint.
func (s *Store) keeps(id uint64) bool {
	return s.cfg.KeepEvery > 0 && id%uint64(s.cfg.KeepEvery) == 0
}

// openMarks is collective. No checkpoint may take a number that has a mark, which a crash can
// leave without its checkpoint.
func (s *Store) openMarks(ctx context.Context) error {
	last, err := team.Ask(ctx, s.front, func() (uint64, error) {
		s.tidy(s.durable.ClearEvictions())
		marks, err := s.durable.Marks()
		return marks.Last(), err
	})
	s.lastID = max(s.lastID, last)
	return err
}

// A pinReport is what rank 0 tells the others of the marks.
type pinReport struct {
	Marks    site.Marks
	Owed     site.IDs
	Flushing bool
}

// readPins is collective. It brings s.marks and s.owed up to date, and returns the marks. Rank 0
// calls first before it reads them.
func (s *Store) readPins(ctx context.Context, first func() error) (site.Marks, error) {
	report, err := team.Ask(ctx, s.front, func() (p pinReport, err error) {
		if err := first(); err != nil {
			return p, err
		}
		p.Flushing = s.flushing != nil && !s.flushing.task.Done()
		p.Marks, err = s.stock.Unflushed(s.durable, p.Flushing, s.sound)
		p.Owed = s.worthFlushing(p.Marks.Pinned, s.line)
		return p, err
	})
	if err != nil {
		return site.Marks{}, err
	}
	s.marks, s.owed = report.Marks, report.Owed
	if !report.Flushing && len(s.owed) > 0 {
		err = s.awaitFlush(ctx) // it is over, and must make way for the next
	}
	return s.marks, err
}

func (s *Store) sound(name format.Name) bool { return !s.unusable[name] }

// worthFlushing leaves out what is lost, and what a crash kept from entering the line.
func (s *Store) worthFlushing(unflushed site.IDs, line site.Line) site.IDs {
	return slices.DeleteFunc(slices.Clone(unflushed), func(id uint64) bool {
		_, lost := s.lost.Load(id)
		return lost || line.Precedes(id)
	})
}

// withPinned returns the work of a flush in the background: first, which may be nil, and then the
// copying of the pinned checkpoints that are still only in the caches.
func (s *Store) withPinned(back team.Team, first func(context.Context) error) func(context.Context) error {
	owed, keep, token := len(s.owed) > 0, s.retention(), s.newName(0).Token
	return func(ctx context.Context) (err error) {
		if first != nil {
			err = first(ctx)
		}
		if err != nil || !owed {
			return err
		}
		err = s.flushPinned(ctx, back, keep, token)
		if err == nil || errors.Is(err, ErrAbandoned) {
			return err
		}
		s.warnOnce("cannot flush a pinned checkpoint, so it stays in the caches", "error", err)
		return nil
	}
}

// flushPinnedIfDue starts a flush for the pinned checkpoints alone. No save waits for one.
func (s *Store) flushPinnedIfDue(ctx context.Context) {
	if len(s.owed) > 0 && s.flushing == nil {
		back := team.Team{Group: s.front.Group, Channel: team.Background}
		s.flushing = &flush{task: team.Go(ctx, s.cfg.Scheduler, back, s.withPinned(back, nil))}
	}
}

// finishPinned is collective. It is the last try, for Close, and is made for those too that an
// earlier one did not find.
func (s *Store) finishPinned(ctx context.Context) error {
	if len(s.caches) == 0 {
		return nil
	}
	s.lost.Clear()
	defer s.durable.FS.Watch(ctx)()
	err := team.Agree(ctx, s.front, s.writeLatePins())
	if err == nil {
		err = s.flushPinned(ctx, s.front, s.retention(), s.newName(0).Token)
	}
	if err != nil {
		return fmt.Errorf("flush to %s: %w", s.cfg.Dir, err)
	}
	return nil
}

// flushPinned is collective, and no other flush may be running. The copies that it makes share a
// token. A checkpoint that is lost is logged, and is no error.
func (s *Store) flushPinned(ctx context.Context, t team.Team, keep retention, token uint64) error {
	defer s.durable.FS.Watch(ctx)()
	owed, err := team.Ask(ctx, t, func() (site.IDs, error) {
		marks, err := s.stock.Unflushed(s.durable, false, s.sound)
		return s.worthFlushing(marks.Pinned, keep.line), err
	})
	if err != nil || len(owed) == 0 {
		return err
	}
	r := s.reachBy(ctx, t)
	all, err := r.discover(ctx, owed...)
	for i := 0; i < len(owed) && err == nil; i++ {
		id := owed[i]
		err = r.flushOne(ctx, id, all, keep, token)
		if damage(err) {
			s.warnOnce("a pinned checkpoint is not in the directory, nor whole in these nodes' caches; "+
				"if it is lost for good, railyard ckpt unpin ends this warning", "checkpoint", id, "error", err)
			s.lost.Store(id, true)
			err = nil
		} else if err != nil {
			err = fmt.Errorf("pinned checkpoint %d: %w", id, err)
		}
	}
	if closing := r.close(ctx); closing != nil && !errors.Is(err, ErrAbandoned) {
		return closing
	}
	return err
}

// flushOne copies the likeliest of the candidates for an ID to the durable directory.
func (r *reach) flushOne(ctx context.Context, id uint64, all []source.Candidate, keep retention, token uint64) error {
	candidates := source.Choose(all, keep.line, id)
	at := slices.IndexFunc(candidates, func(c source.Candidate) bool { return c.Fault == nil })
	if at < 0 {
		return fault.Damaged("nothing of it was found")
	}
	chain, err := source.ChainOf(candidates[at], all)
	if err != nil {
		return err
	}
	return r.store.copyOut(ctx, r.team, keep, chain.Readers(r.volumes), token)
}
