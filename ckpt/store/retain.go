package store

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// inventory lists the copies that are this job's to evict. One that Restore found
// damaged comes with no manifest.
func (s *Store) inventory(line site.Line, sites ...site.Site) []site.Held {
	held, err := site.Inventory(sites...)
	s.tidy(err)
	for i, h := range held {
		cached := h.Manifest
		if h.Site.Root == s.durable.Root {
			cached = nil
		}
		held[i].Standing = line.Standing(h.Name.ID, cached)
		if s.unusable[h.Name] {
			held[i].Manifest = nil
		}
	}
	return slices.DeleteFunc(held, func(h site.Held) bool { return h.Standing == site.SetAside })
}

// sites returns those of the draft's kind.
func (d *draft) sites() []site.Site {
	if d.plan.cache == direct {
		return []site.Site{d.store.durable}
	}
	return d.store.caches
}

// evict applies retention. Each site decides for itself: it evicts only for copies that
// it has seen committed, so the outcome is safe whatever the others hold.
func (d *draft) evict() {
	s := d.store
	for _, h := range site.Surplus(s.inventory(s.line, d.sites()...), s.cfg.Keep) {
		if h.Name != d.name && !s.flushing.reads(h.Name) && (d.fresh || s.newest == nil || h.Name != s.newest.manifest.Name()) {
			s.tidy(h.Site.Recycle(h.Holding))
		}
	}
}

// pruneDurable applies retention to the durable directory, for a flush.
func (s *Store) pruneDurable(line site.Line) {
	for _, h := range site.Surplus(s.inventory(line, s.durable), s.cfg.Keep) {
		s.tidy(h.Site.Remove(h.Name))
	}
}

func outOfSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// makeRoom is collective. It leaves no more than Keep says, where there is usually more:
// a copy that is being flushed, one that a crash kept from being evicted, a damaged one
// that might have been mended, and retired files that no rank has a use for.
func (d *draft) makeRoom(ctx context.Context) error {
	s := d.store
	if err := team.Agree(ctx, s.front, s.awaitFlush(ctx)); err != nil || !d.tends() {
		return err
	}
	if s.base != Unrelated {
		held := s.inventory(s.line, d.sites()...)
		damaged := slices.DeleteFunc(slices.Clone(held), func(h site.Held) bool { return !s.unusable[h.Name] || s.newest == nil })
		for _, h := range append(site.Surplus(held, s.cfg.Keep), damaged...) {
			if h.Name.ID != s.base {
				s.tidy(h.Site.Remove(h.Name))
			}
		}
	}
	for _, at := range d.sites() {
		s.tidy(at.DropSpares())
	}
	return nil
}
