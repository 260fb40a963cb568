package store

import (
	"context"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// A retention decides which copies may go. It holds what it needs of the store's state, so that a
// flush can take it into the background.
type retention struct {
	store *Store
	line  site.Line
	// goingBack says that the job has left the end of the line, and has not saved since.
	goingBack bool
}

func (s *Store) retention() retention {
	return retention{s, s.line, s.base == Afresh || s.base != s.line.Last() && s.base != s.lastWhole}
}

// durable lists the copies in the durable directory that are this job's to evict. Until the line
// has one there, those are none. It must be called within an eviction.
func (r retention) durable() []site.Held {
	held, err := r.store.stock.Inventory(r.store.durable)
	r.store.tidy(err)
	held = r.judge(held, func(h site.Held) site.Standing { return r.line.Standing(h.Name.ID, nil) })
	start := r.line.Start()
	if start > 0 && !slices.ContainsFunc(held, func(h site.Held) bool {
		return h.Name.ID >= start && h.Manifest != nil && !h.Bad && h.Standing != site.SetAside
	}) {
		return nil
	}
	return held
}

// cached lists the copies in this node's caches that are this job's to evict.
func (r retention) cached(marks site.Marks) []site.Held {
	held, err := site.Inventory(r.store.cacheSites()...)
	r.store.tidy(err)
	held = site.Merge(held)
	for i, h := range held {
		held[i].Pinned, held[i].Bad = marks.Pinned.Has(h.Name.ID), marks.Bad.Has(h.Name.ID)
	}
	return r.judge(held, func(h site.Held) site.Standing { return r.line.Standing(h.Name.ID, h.Manifest) })
}

// judge gives each copy its standing. One that Restore found damaged loses its manifest.
func (r retention) judge(held []site.Held, standing func(site.Held) site.Standing) []site.Held {
	for i, h := range held {
		held[i].Standing = standing(h)
		if r.store.unusable[h.Name] {
			held[i].Manifest = nil
		}
	}
	return held
}

// surplus returns those of some copies that may go, in the order in which to remove them. It
// leaves out those that are in use, unless that is nil.
func (r retention) surplus(held []site.Held, inUse func(site.Held) bool) []site.Held {
	if r.goingBack {
		return nil
	}
	return surplusOf(held, r.store.cfg.Keep, inUse)
}

func surplusOf(held []site.Held, keep int, inUse func(site.Held) bool) []site.Held {
	going := site.Surplus(held, keep)
	if keep > 1 {
		going = site.SpareSecondFull(held, going)
	}
	if inUse != nil {
		going = slices.DeleteFunc(going, inUse)
	}
	return site.SpareBases(held, going)
}

// pruneDurable applies retention to the durable directory, for a flush.
func (r retention) pruneDurable() {
	s := r.store
	if len(r.surplus(r.durable(), nil)) == 0 {
		return
	}
	eviction, err := s.durable.BeginEviction()
	if err != nil {
		s.noteEviction(err)
		return
	}
	for _, h := range r.surplus(r.durable(), nil) { // there may be another pin by now
		s.tidy(h.Site.Remove(h.Name))
	}
	s.noteEviction(s.durable.EndEviction(eviction))
}

// noteEviction is given the outcome of beginning or ending one. A failure may have left its file,
// for which every pin would wait in vain.
func (s *Store) noteEviction(err error) {
	s.tidy(err)
	if err != nil {
		s.evictionLeft.Store(true)
	}
}

// sites returns those of the draft's kind.
func (d *draft) sites() []site.Site {
	if d.plan.cache == direct {
		return []site.Site{d.store.durable}
	}
	return d.store.caches
}

// evicting is collective. On each rank that looks after sites of the draft's kind, it calls remove
// with what they hold. Meanwhile no pin is confirmed. If the marks cannot be read, nothing goes.
func (d *draft) evicting(ctx context.Context, remove func(r retention, held []site.Held)) error {
	s, eviction := d.store, ""
	marks, err := s.readPins(ctx, func() (err error) {
		eviction, err = s.beginEviction()
		return err
	})
	switch r := s.retention(); {
	case errors.Is(err, ErrAbandoned):
		return err
	case err != nil:
		s.warnOnce("cannot tell which checkpoints are pinned, so none is removed", "error", err)
	case !d.tends():
	case d.plan.cache == direct:
		remove(r, r.durable())
	default:
		remove(r, r.cached(marks))
		s.vacateFormers()
	}
	// If the ranks have lost touch, some may still be at work. The next Open removes the file.
	err = team.Agree(ctx, s.front, nil)
	if err == nil {
		s.noteEviction(s.durable.EndEviction(eviction))
	}
	return err
}

// evict is collective. It applies retention. Each site decides for itself: it evicts only for
// copies that it has seen committed, so the outcome is safe whatever the others hold.
func (d *draft) evict(ctx context.Context) error {
	s := d.store
	inUse := func(h site.Held) bool {
		return h.Name == d.name || s.flushing.reads(h.Name) || d.beside[h.Name] || !d.fresh && s.newest != nil && s.newest.has(h.Name)
	}
	return d.evicting(ctx, func(r retention, held []site.Held) {
		for _, h := range r.surplus(held, inUse) {
			s.retire(h)
		}
	})
}

// retire removes a copy, and leaves its files for the next save if that can use them.
func (s *Store) retire(h site.Held) {
	if !slices.ContainsFunc(s.formers, func(f former) bool { return f.Root == h.Site.Root }) {
		s.tidy(h.Site.Recycle(h.Holding))
	}
	if len(s.formers) > 0 {
		s.tidy(h.Remove())
	}
}

// makeRoom is collective. It leaves no more than Keep and the pins say, where there is usually
// more: a copy that is being flushed, one that a crash kept from being evicted, a bad one, a damaged
// one that might have been mended, and retired files that no rank has a use for.
func (d *draft) makeRoom(ctx context.Context) error {
	s := d.store
	if err := team.Agree(ctx, s.front, s.awaitFlush(ctx)); err != nil {
		return err
	}
	if d.tends() {
		for _, at := range d.sites() {
			s.tidy(at.DropSpares())
		}
	}
	return d.evicting(ctx, func(r retention, held []site.Held) {
		for _, h := range site.SpareBases(held, r.needless(held)) {
			s.tidy(h.Remove())
		}
	})
}

// needless returns what a save that is out of space may remove. While the job is going back, that
// is only a copy whose place Restore has given to another of the same checkpoint.
func (r retention) needless(held []site.Held) []site.Held {
	s := r.store
	if r.goingBack {
		return slices.DeleteFunc(slices.Clone(held), func(h site.Held) bool {
			n := s.newest
			return n == nil || n.cache == direct || h.Site.Root == s.durable.Root || h.Manifest == nil ||
				!h.Manifest.SameCheckpoint(n.manifest) || h.Manifest.Generation >= n.manifest.Generation
		})
	}
	useless := slices.DeleteFunc(slices.Clone(held), func(h site.Held) bool {
		return !s.unusable[h.Name] && !h.Bad || h.Pinned || h.Unread || h.Standing == site.SetAside || s.newest == nil || s.marks.Bad.Has(s.base)
	})
	return slices.DeleteFunc(append(site.Surplus(held, s.cfg.Keep), useless...), func(h site.Held) bool { return h.Name.ID == s.base })
}
