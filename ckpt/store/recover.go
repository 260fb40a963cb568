package store

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// This file proves a checkpoint whole for a restart, and brings it to the caches of the job's nodes.

// A recovered is the outcome for one checkpoint, without its bases.
type recovered struct {
	source.Candidate                  // as it now lies
	manifest         *format.Manifest // of the copy that the job goes by
	cache            int              // that has that copy, or direct if it is read where it lay
	err              error
}

// recover proves a checkpoint and its bases whole, and returns them as they then lie.
func (r *reach) recover(ctx context.Context, c source.Candidate, all []source.Candidate) (source.Chain, *newest, error) {
	chain, err := source.ChainOf(c, all)
	n := &newest{flushed: true}
	// The full checkpoint comes first, so that no copy is ever made without its bases.
	for i := len(chain) - 1; i >= 0 && err == nil; i-- {
		one := r.recoverOne(ctx, chain[i], r.store.planForBase(chain[:i+1]))
		err = inBase(c, chain[i], one.err)
		if n.manifest != nil {
			n.bases = n.chain()
			if one.cache != n.cache {
				one.cache = direct
			}
		}
		n.manifest, n.cache, n.flushed = one.manifest, one.cache, n.flushed && chain[i].Durable()
		chain[i] = one.Candidate
	}
	r.store.noteDamage(c, err)
	return chain, n, err
}

// recoverOne does its work once for each checkpoint, however many build on it.
func (r *reach) recoverOne(ctx context.Context, c source.Candidate, p plan) recovered {
	link := c.Manifest().Link()
	one, done := r.recovered[link]
	if !done {
		one = r.prove(ctx, c, p)
		r.store.noteDamage(c, one.err)
		r.recovered[link] = one
	}
	return one
}

func (r *reach) prove(ctx context.Context, c source.Candidate, p plan) recovered {
	s, m := r.store, c.Manifest()
	reader := source.NewReader(c, r.volumes)
	if !r.foreign && p.cache != direct && len(m.Parts) == s.front.Size() {
		settled, placed, err := r.settle(ctx, c, reader, p)
		if err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrAbandoned) {
			return recovered{settled, placed, p.cache, err}
		}
		s.warnOnce("cannot bring a checkpoint to the caches, so it is read where it lies", "checkpoint", c.ID, "error", err)
	}
	err := r.inTurn(ctx, c, "verify", func(rank int, progress io.Writer) error { return reader.Verify(ctx, rank, progress) })
	return recovered{c, m, direct, err}
}

func (s *Store) noteDamage(c source.Candidate, err error) {
	s.chain.heed(err)
	for _, one := range c.Copies {
		s.unusable[one.Name] = damage(err)
	}
}

// protectStronger does for the older checkpoints that stay because of their levels what
// recover has done for the newest. They are there for the losses that it cannot survive.
func (r *reach) protectStronger(ctx context.Context, older, all []source.Candidate) error {
	s := r.store
	best := s.planFor(s.newest.manifest.ID)
	losses, level := best.scheme.losses(), best.every
	for _, c := range older {
		p := s.planFor(c.ID)
		if c.Fault != nil || c.Durable() || s.marks.Bad.Has(c.ID) || p.cache == direct || len(c.Manifest().Parts) != s.front.Size() ||
			p.scheme.losses() <= losses && p.every <= level {
			continue
		}
		_, n, err := r.recover(ctx, c, all)
		switch {
		case errors.Is(err, ErrAbandoned):
			return err
		case err != nil:
			s.warnOnce("cannot protect an older checkpoint again", "checkpoint", c.ID, "error", err)
		case n.cache != direct:
			losses, level = max(losses, p.scheme.losses()), max(level, p.every)
		}
	}
	return nil
}

// settle sees to it that the caches have a copy for this layout, and returns its manifest
// and the candidate as it then lies.
func (r *reach) settle(ctx context.Context, c source.Candidate, reader *source.Reader, p plan) (source.Candidate, *format.Manifest, error) {
	placed, err := r.intact(ctx, c, reader, p)
	if errors.Is(err, ErrDamaged) {
		placed, err = r.resettle(ctx, c, reader, p)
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
func (r *reach) resettle(ctx context.Context, c source.Candidate, reader *source.Reader, p plan) (*format.Manifest, error) {
	s, old := r.store, c.Manifest()
	d := s.newDraft(c.ID, p, old.BlockSize, old.Parts[s.rank()].Blob.Checksum, nil)
	d.beside = make(map[format.Name]bool)
	for _, one := range r.recovered {
		if one.err == nil {
			d.beside[one.manifest.Name()] = true
		}
	}
	d.open()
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
	m := &format.Manifest{ID: old.ID, Origin: old.Origin, Run: old.Run, Repeats: old.Repeats, Generation: old.Generation + 1, Time: old.Time, Bases: old.Bases}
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
