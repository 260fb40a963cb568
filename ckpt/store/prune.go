package store

import (
	"context"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// Prune removes all but the newest keep checkpoints that are whole and not marked bad, from
// the durable directory and, counting apart, from the caches. It spares any that is better
// protected than all newer ones, and any in a newer format. It spares a pinned one too: in the
// directory always, and in the caches until the directory has it whole. It returns the
// directories that it removed.
func (a Archive) Prune(ctx context.Context, keep int) (removed []string, err error) {
	if keep < 1 {
		return nil, fault.Invalid("pruning must keep at least one checkpoint, not %d", keep)
	}
	err = a.locked(ctx, func() error {
		for {
			err := a.pruneOnce(ctx, keep, &removed)
			if !errors.Is(err, errNewPin) {
				return err
			}
		}
	})
	return removed, err
}

// errNewPin says that a checkpoint has been pinned since a view was taken.
var errNewPin = errors.New("there is a new pin")

func (a Archive) pruneOnce(ctx context.Context, keep int, removed *[]string) error {
	v, err := a.look(ctx)
	defer v.close()
	if err != nil {
		return err
	}
	for _, durable := range []bool{true, false} {
		surplus, err := v.surplus(ctx, keep, durable)
		if err != nil {
			return err
		}
		for _, h := range surplus {
			if err := v.evict(h); err != nil {
				return err
			}
			*removed = append(*removed, h.Site.Path(h.Name, ""))
		}
	}
	for _, at := range v.sites {
		err = errors.Join(err, at.DropSpares())
	}
	return err
}

// evict removes a copy, or fails with errNewPin.
func (v *view) evict(h site.Held) (err error) {
	eviction, err := v.durable().BeginEviction()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.durable().EndEviction(eviction)) }()
	marks, err := v.durable().Marks()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(marks.Pinned, func(id uint64) bool { return !v.marks.Pinned.Has(id) }) {
		return errNewPin
	}
	return h.Site.Remove(h.Name)
}

// surplus applies retention to the durable copies, or to the cached ones. A copy
// counts only once it has been read through, so a damaged one never displaces a good one.
func (v *view) surplus(ctx context.Context, keep int, durable bool) (surplus []site.Held, _ error) {
	var (
		copies  []site.Held
		holders = make(map[format.Name][]source.Holder)
		states  = make(map[uint64]bool) // of those in line that have proved whole
	)
	for _, c := range v.candidates {
		h := site.Held{Standing: min(c.Standing(v.line), site.Abandoned), Bad: v.marks.Bad.Has(c.ID)}
		for _, one := range c.Copies {
			if one.Durable() != durable {
				continue
			}
			h.Name, h.Manifest, h.Unread = one.Name, nil, c.Fault != nil && site.Refused(c.Fault.Unpack())
			if one.Manifest != nil {
				h.Bases = one.Manifest.Bases
			}
			h.Pinned = v.marks.Pinned.Has(c.ID) && (durable || !v.wholeInDirectory(ctx, c))
			var err error
			if !h.Pinned || !durable || len(states) < keep { // or else it neither goes nor counts
				err = v.wholeIn(ctx, source.Candidate{ID: c.ID, Copies: []source.Copy{one}, Fault: c.Fault}, v.where(durable))
			}
			switch {
			case err == nil:
				h.Manifest = one.Manifest
			case errors.Is(err, ErrNewerFormat):
				continue
			case !damage(err):
				return nil, err
			}
			if h.Manifest != nil && h.Standing == site.InLine && !h.Bad {
				states[h.Manifest.State()] = true
			}
			copies, holders[one.Name] = append(copies, h), one.Holders
		}
	}
	for _, h := range surplusOf(copies, keep, nil) {
		for _, holder := range holders[h.Name] {
			surplus = append(surplus, site.Held{Site: v.sites[holder.Volume], Holding: holder.Holding})
		}
	}
	return surplus, nil
}

// wholeInDirectory reports whether the durable directory alone can give a checkpoint.
func (v *view) wholeInDirectory(ctx context.Context, c source.Candidate) bool {
	c.Copies = slices.DeleteFunc(slices.Clone(c.Copies), func(one source.Copy) bool { return !one.Durable() })
	return len(c.Copies) > 0 && v.wholeIn(ctx, c, v.where(true)) == nil
}
