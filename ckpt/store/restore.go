package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// Restore is collective. It opens the last checkpoint that was saved for this directory
// or, if that is marked bad or not whole on every rank, the latest of those that led to it. The error is
// ErrNoCheckpoint if there never was one, and ErrDamaged, with the ranks, if none is usable.
//
// If the job has as many ranks as the checkpoint and uses a cache, each rank's
// files are first brought to its node, from wherever they can be read or rebuilt,
// and protected again. Otherwise they are verified, and read where they lie.
//
// Until the job has saved, the checkpoint is that of Config.From, if there is one. It is read where
// it lies, and having none there is never ErrNoCheckpoint.
func (s *Store) Restore(ctx context.Context) (*Checkpoint, error) { return s.RestoreID(ctx, Newest) }

// RestoreID is Restore for one checkpoint, which may be one that the job has since gone
// on without. It is ErrInvalid if there is none of that ID, or it is marked bad.
func (s *Store) RestoreID(ctx context.Context, id uint64) (*Checkpoint, error) {
	c, err := s.restoreOwn(ctx, id, false)
	if errors.Is(err, errUnsaved) {
		return s.restoreFrom(ctx, id)
	}
	return c, err
}

// Recall is collective. It is for a store that was opened in the middle of a job, whose state has
// come from the checkpoint with an ID. It protects that again, and has Close flush it, whatever
// has been said of it since. For one of Config.From there is nothing to do.
func (s *Store) Recall(ctx context.Context, id uint64) error {
	c, err := s.restoreOwn(ctx, id, true)
	if errors.Is(err, errUnsaved) {
		return nil
	} else if err != nil {
		return err
	}
	return c.Close(ctx)
}

func (s *Store) restoreOwn(ctx context.Context, id uint64, evenBad bool) (*Checkpoint, error) {
	defer s.durable.FS.Watch(ctx)()
	if err := team.Agree(ctx, s.front, errors.Join(s.idle(), s.awaitFlush(ctx))); err != nil {
		return nil, fmt.Errorf("restore: %w", err)
	}
	r, base := s.reach(ctx), s.base
	chain, skipped, err := r.choose(ctx, id, evenBad)
	if err != nil {
		s.base = base
		if closing := r.close(ctx); !errors.Is(err, ErrAbandoned) && closing != nil {
			err = closing
		}
		return nil, fmt.Errorf("restore from %s: %w", s.cfg.Dir, err)
	}
	s.reading = newCheckpoint(chain, r.volumes, skipped, func(ctx context.Context) error {
		s.reading = nil
		if err := r.close(ctx); err != nil {
			return err
		}
		return s.flushIfDue(ctx) // the run before may have died in the middle of it
	})
	s.reading.Dir = s.cfg.Dir
	return s.reading, nil
}

// choose takes the first checkpoint that is whole, of those that may stand for an ID.
func (r *reach) choose(ctx context.Context, id uint64, evenBad bool) (chain source.Chain, skipped []error, _ error) {
	s := r.store
	o, err := r.offer(ctx, s.cfg.Dir, history{Line: s.line}, id)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range o.All {
		s.lastID = max(s.lastID, c.ID) // Open may have been unable to list its cache
	}
	if s.cfg.From != "" && len(source.Choose(o.All, s.line, Newest)) == 0 {
		if saved, err := team.Ask(ctx, s.front, s.durable.HasSaved); !saved {
			return nil, nil, cmp.Or(err, errUnsaved)
		}
	}
	marks, err := s.readPins(ctx, func() error { return s.pinUnrecorded(o.All) })
	if err != nil {
		return nil, nil, err
	}
	if !evenBad {
		o.Bad = marks.Bad
	}
	skipped, err = o.try(ctx, func(c source.Candidate, older []source.Candidate, chosen bool) error {
		s.base, s.lastWhole = c.ID, c.ID
		if chosen {
			s.lastWhole = 0
		}
		whole, n, err := r.recover(ctx, c, o.All)
		if err != nil {
			return err
		}
		chain, s.newest = whole, n
		return r.protectStronger(ctx, older, o.All)
	})
	if errors.Is(err, errNothingInLine) {
		_, err = team.Ask(ctx, s.front, func() (bool, error) { return false, s.absence() })
	}
	return chain, skipped, err
}

// damage reports whether err is a reason to try an older checkpoint.
func damage(err error) bool {
	return errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewerFormat) && !errors.Is(err, ErrAbandoned) && !errors.Is(err, ErrUnavailable)
}

// inTurn is collective. It deals out the parts of a checkpoint and calls f for
// each, within the window and the rate if the durable directory may be read.
func (r *reach) inTurn(ctx context.Context, c source.Candidate, operation string, f func(rank int, progress io.Writer) error) error {
	s, m := r.store, c.Manifest()
	lanes, rate := s.front.Size(), int64(0)
	if c.Durable() {
		lanes = min(lanes, len(m.Parts), s.cfg.Window)
		rate = s.laneRate(lanes)
	}
	return team.InTurn(ctx, s.front, lanes, func() error {
		ranks := dealt(len(m.Parts), s.rank(), s.front.Size())
		progress := s.meter(ctx, operation, m, ranks, rate)
		var failures error
		for _, rank := range ranks {
			if err := f(rank, progress); err != nil && len(m.Parts) != s.front.Size() {
				failures = errors.Join(failures, fmt.Errorf("the files of rank %d: %w", rank, err))
			} else if err != nil {
				return err
			}
		}
		return failures
	})
}

// dealt returns the parts that fall to one of size ranks.
func dealt(parts, rank, size int) (ranks []int) {
	for ; rank < parts; rank += size {
		ranks = append(ranks, rank)
	}
	return ranks
}
