package store

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// An offering is the checkpoints that may stand for an ID in one directory, the job's or From.
// Rank 0 finds them all, and tells the others a page at a time.
type offering struct {
	reach *reach
	dir   string
	id    uint64
	history
	page
	found []source.Candidate // only on rank 0
}

// A page is an excerpt of the checkpoints. Of those that may stand for the ID, it has all from Floor
// up to the page before.
type page struct {
	All   []source.Candidate
	Floor uint64 // 0 on the last page
	Total int    // on all pages
}

// offer is collective. It returns an offering at its first page.
func (r *reach) offer(ctx context.Context, dir string, h history, id uint64) (o *offering, err error) {
	o = &offering{reach: r, dir: dir, id: id, history: h}
	o.page, err = team.Ask(ctx, r.team, func() (_ page, err error) {
		o.found, err = r.survey(ctx)
		return o.below(math.MaxUint64), err
	})
	return o, err
}

// below returns the page that follows the checkpoints from an ID up.
func (o *offering) below(ceiling uint64) page {
	p, wanted := page{Total: len(o.found)}, make(map[uint64]bool)
	for _, c := range source.Choose(o.found, o.Line, o.id) {
		if c.ID >= ceiling {
			continue
		}
		wanted[c.ID] = true
		if len(wanted) == pageSize {
			p.Floor = c.ID
			break
		}
	}
	p.All = excerpt(o.found, func(id uint64) bool { return wanted[id] })
	return p
}

// errNothingInLine says that there was no checkpoint to try. The caller finds out why.
var errNothingInLine = errors.New("no checkpoint was found")

// A taker tries to restore a checkpoint. It is given some older ones too, and whether the job goes
// back to this one by choice, and not for losses.
type taker func(c source.Candidate, older []source.Candidate, chosen bool) error

// try is collective. It calls take for the checkpoints, from the newest, until one is whole. It
// returns why it passed over each one before.
func (o *offering) try(ctx context.Context, take taker) (skipped []error, err error) {
	s, candidates, last := o.reach.store, source.Choose(o.All, o.Line, o.id), o.Line.Last()
	if o.id == Newest && len(candidates) > 0 && candidates[0].ID < last {
		s.warnOnce("the last checkpoint is neither in the directory nor in these nodes' caches, so the job goes back further", "checkpoint", last)
	}
	chosen := o.id != Newest || o.Bad.Has(last)
	for {
		candidates, err = o.turn(ctx, candidates)
		if err != nil {
			return nil, err
		} else if len(candidates) == 0 {
			return nil, o.exhausted(skipped)
		}
		c := candidates[0]
		candidates = candidates[1:]
		if o.Bad.Has(c.ID) {
			if o.id != Newest {
				return nil, markedBad(c.ID, o.dir)
			}
			s.warnOnce("skipping a checkpoint that is marked bad", "checkpoint", c.ID)
			skipped, chosen = append(skipped, markedBad(c.ID, o.dir)), true
			continue
		}
		err := take(c, candidates, chosen)
		if err == nil {
			return skipped, nil
		}
		if err = fmt.Errorf("checkpoint %d: %w", c.ID, err); !damage(err) {
			return nil, err
		}
		s.warnOnce("skipping a checkpoint that is not whole", "error", err)
		skipped = append(skipped, err)
	}
}

// turn is collective. It returns the candidates that are left to try, from the next page if this
// one has no more.
func (o *offering) turn(ctx context.Context, left []source.Candidate) (_ []source.Candidate, err error) {
	ceiling := o.Floor
	if ceiling == 0 || len(left) > 0 && left[0].ID >= ceiling {
		return left, nil
	}
	o.page, err = team.Ask(ctx, o.reach.team, func() (page, error) { return o.below(ceiling), nil })
	left = source.Choose(o.All, o.Line, o.id)
	for len(left) > 0 && left[0].ID >= ceiling {
		left = left[1:]
	}
	return left, err
}

// exhausted says why no checkpoint was taken.
func (o *offering) exhausted(skipped []error) error {
	switch {
	case len(skipped) > 0:
		return fmt.Errorf("no checkpoint is usable: %w", errors.Join(skipped...))
	case o.id == Newest:
		return errNothingInLine
	}
	var ids []uint64
	for _, c := range o.All[:min(len(o.All), pageSize)] {
		ids = append(ids, c.ID)
	}
	listed := fmt.Sprint(ids)
	if o.Total > len(ids) {
		listed += fmt.Sprintf(" and %d older ones", o.Total-len(ids))
	}
	return fault.Invalid("there is no checkpoint %d here or in these nodes' caches, which have %s", o.id, listed)
}
