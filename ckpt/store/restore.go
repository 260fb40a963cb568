package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// Restore is collective. It opens the last checkpoint that was saved for this directory
// or, if that is not whole on every rank, the latest of those that led to it. The error is
// ErrNoCheckpoint if there never was one, and ErrDamaged, with the ranks, if none is usable.
//
// If the job has as many ranks as the checkpoint and uses a cache, each rank's
// files are first brought to its node, from wherever they can be read or rebuilt,
// and protected again. Otherwise they are verified, and read where they lie.
func (s *Store) Restore(ctx context.Context) (*Checkpoint, error) { return s.RestoreID(ctx, Newest) }

// RestoreID is Restore for one checkpoint, which may be one that the job has since gone
// on without. It is ErrInvalid if there is none of that ID.
func (s *Store) RestoreID(ctx context.Context, id uint64) (*Checkpoint, error) {
	defer s.durable.FS.Watch(ctx)()
	if err := team.Agree(ctx, s.front, errors.Join(s.idle(), s.awaitFlush(ctx))); err != nil {
		return nil, fmt.Errorf("restore: %w", err)
	}
	r := s.reach(ctx)
	reader, skipped, err := r.choose(ctx, id)
	if err != nil {
		if closing := r.close(ctx); !errors.Is(err, ErrAbandoned) && closing != nil {
			err = closing
		}
		return nil, fmt.Errorf("restore from %s: %w", s.cfg.Dir, err)
	}
	s.base = reader.Manifest.ID
	s.reading = newCheckpoint(reader, skipped, func(ctx context.Context) error {
		s.reading = nil
		if err := r.close(ctx); err != nil {
			return err
		}
		return s.flushIfDue(ctx) // the run before may have died in the middle of it
	})
	return s.reading, nil
}

// choose tries the checkpoints that may stand for an ID, from the newest.
func (r *reach) choose(ctx context.Context, id uint64) (_ *source.Reader, skipped []error, _ error) {
	s := r.store
	all, err := r.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range all {
		s.lastID = max(s.lastID, c.ID) // Open may have been unable to list its cache
	}
	candidates := source.Choose(all, s.line, id)
	if last := s.line.Last(); id == Newest && len(candidates) > 0 && candidates[0].ID < last {
		s.warnOnce("the last checkpoint is neither in the directory nor in these nodes' caches, so the job goes back further", "checkpoint", last)
	}
	for i, c := range candidates {
		err := c.Fault.Unpack()
		if err == nil {
			c, err = r.recover(ctx, c)
		}
		s.noteDamage(c, err)
		if err == nil {
			return source.NewReader(c, r.volumes), skipped, r.protectStronger(ctx, candidates[i+1:])
		}
		if err = fmt.Errorf("checkpoint %d: %w", c.ID, err); !damage(err) {
			return nil, nil, err
		}
		s.warnOnce("skipping a checkpoint that is not whole", "error", err)
		skipped = append(skipped, err)
	}
	switch {
	case len(skipped) > 0:
		return nil, nil, fmt.Errorf("no checkpoint is usable: %w", errors.Join(skipped...))
	case id != Newest:
		var ids []uint64
		for _, c := range all {
			ids = append(ids, c.ID)
		}
		return nil, nil, fault.Invalid("there is no checkpoint %d here or in these nodes' caches, which have %v", id, ids)
	}
	_, err = team.Ask(ctx, s.front, func() (bool, error) { return false, s.absence() })
	return nil, nil, err
}

func (s *Store) noteDamage(c source.Candidate, err error) {
	for _, one := range c.Copies {
		s.unusable[one.Name] = damage(err)
	}
}

// protectStronger does for the older checkpoints that stay because of their levels what
// recover has done for the newest. They are there for the losses that it cannot survive.
func (r *reach) protectStronger(ctx context.Context, older []source.Candidate) error {
	s := r.store
	best := s.planFor(s.newest.manifest.ID)
	losses, level := best.scheme.losses(), best.every
	for _, c := range older {
		p := s.planFor(c.ID)
		if c.Fault != nil || c.Durable() || p.cache == direct || len(c.Manifest().Parts) != s.front.Size() ||
			p.scheme.losses() <= losses && p.every <= level {
			continue
		}
		_, _, err := r.settle(ctx, c, source.NewReader(c, r.volumes), p)
		s.noteDamage(c, err)
		switch {
		case errors.Is(err, ErrAbandoned):
			return err
		case err != nil:
			s.warnOnce("cannot protect an older checkpoint again", "checkpoint", c.ID, "error", err)
		default:
			losses, level = max(losses, p.scheme.losses()), max(level, p.every)
		}
	}
	return nil
}

// damage reports whether err is a reason to try an older checkpoint.
func damage(err error) bool {
	return errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewerFormat) && !errors.Is(err, ErrAbandoned) && !errors.Is(err, ErrUnavailable)
}

// recover proves a checkpoint whole, and makes it the newest. It returns the
// candidate as it then lies.
func (r *reach) recover(ctx context.Context, c source.Candidate) (source.Candidate, error) {
	s, m, p := r.store, c.Manifest(), r.store.planFor(c.ID)
	reader := source.NewReader(c, r.volumes)
	if p.cache != direct && len(m.Parts) == s.front.Size() {
		settled, placed, err := r.settle(ctx, c, reader, p)
		if err == nil {
			s.newest = &newest{manifest: placed, cache: p.cache, flushed: c.Durable()}
			return settled, nil
		}
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrAbandoned) {
			return c, err
		}
		s.warnOnce("cannot bring a checkpoint to the caches, so it is read where it lies", "checkpoint", c.ID, "error", err)
	}
	err := r.inTurn(ctx, c, "verify", func(rank int, progress io.Writer) error { return reader.Verify(ctx, rank, progress) })
	if err == nil {
		s.newest = &newest{manifest: m, cache: direct, flushed: c.Durable()}
	}
	return c, err
}

// settle sees to it that the caches have a copy for this layout, and returns its manifest
// and the candidate as it then lies.
func (r *reach) settle(ctx context.Context, c source.Candidate, reader *source.Reader, p plan) (source.Candidate, *format.Manifest, error) {
	placed, err := r.intact(ctx, c, reader, p)
	if errors.Is(err, ErrDamaged) {
		placed, err = r.resettle(ctx, c, reader)
		c = r.with(c, placed, p)
	}
	return c, placed, err
}

// intact returns the manifest of a cached copy that is just as this job would
// have written it, down to the last bit. If there is none, the error is ErrDamaged.
func (r *reach) intact(ctx context.Context, c source.Candidate, reader *source.Reader, p plan) (*format.Manifest, error) {
	s := r.store
	at := slices.IndexFunc(c.Copies, func(one source.Copy) bool { return !one.Durable() })
	if at < 0 || !s.layout.describes(c.Copies[at].Manifest, p) {
		return nil, ErrDamaged
	}
	m := c.Copies[at].Manifest
	var err error
	for _, b := range m.BlobsOf(s.rank()) {
		err = errors.Join(err, source.Place{Volume: r.volumes[r.own+p.cache], Name: m.Name(), Blob: b, BlockSize: m.BlockSize}.Check(ctx, io.Discard))
	}
	for _, file := range format.ManifestFiles() {
		if err == nil && s.leads {
			_, err = s.caches[p.cache].ReadManifest(m.Name(), file)
		}
	}
	if err == nil {
		_, err = reader.Index(ctx, s.rank())
	}
	if err = team.Agree(ctx, s.front, err); damage(err) {
		s.warnOnce("a cached checkpoint needs repair", "checkpoint", m.ID, "error", err)
	}
	return m, err
}

// resettle makes a new copy for this layout, just as a save does. The old copies
// stay untouched until it is committed, so a crash meanwhile loses nothing.
func (r *reach) resettle(ctx context.Context, c source.Candidate, reader *source.Reader) (*format.Manifest, error) {
	s, old := r.store, c.Manifest()
	d := s.newDraft(c.ID, old.BlockSize, old.Parts[s.rank()].Blob.Checksum, nil)
	err := r.inTurn(ctx, c, "fetch", func(rank int, progress io.Writer) error {
		return reader.Verify(ctx, rank, io.MultiWriter(d.part, progress))
	})
	if err != nil {
		return nil, d.discard(ctx, err)
	}
	if reader.Rebuilt(s.rank()) {
		s.cfg.Logger.Info("rebuilt this rank's checkpoint from redundancy", "checkpoint", c.ID)
	}
	closeAll(r.volumes)
	m := &format.Manifest{ID: old.ID, Origin: old.Origin, Run: old.Run, Repeats: old.Repeats, Generation: old.Generation + 1, Time: old.Time}
	switch err := d.commit(ctx, m, old.Parts[s.rank()].Index); {
	case damage(err): // to the new copy, which says nothing against the checkpoint
		return nil, errors.New(err.Error())
	case err != nil:
		return nil, err
	}
	return m, nil
}

// with returns the candidate with a copy that has just been committed, if any,
// in the place of the cached ones before it.
func (r *reach) with(c source.Candidate, m *format.Manifest, p plan) source.Candidate {
	if m == nil {
		return c
	}
	fresh := source.Copy{Name: m.Name(), Manifest: m}
	files := make([][]string, len(m.Parts))
	for _, piece := range pieces(m) {
		files[piece.rank] = append(files[piece.rank], piece.blob.Path)
	}
	for node, ranks := range r.store.layout.nodes {
		h := source.Holder{Volume: 1 + node*len(r.store.caches) + p.cache}
		for _, rank := range ranks {
			h.Files = append(h.Files, files[rank]...)
		}
		slices.Sort(h.Files)
		fresh.Holders = append(fresh.Holders, h)
	}
	durable := slices.DeleteFunc(slices.Clone(c.Copies), func(one source.Copy) bool { return !one.Durable() })
	c.Copies = append([]source.Copy{fresh}, durable...)
	return c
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
