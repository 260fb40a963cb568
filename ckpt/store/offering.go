package store

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// An offering is the checkpoints that a restore has found of one directory, the job's or From.
type offering struct {
	store *Store
	dir   string
	all   []source.Candidate
	history
}

// errNothingInLine says that there was no checkpoint to try. The caller finds out why.
var errNothingInLine = errors.New("no checkpoint was found")

// maxListed is how many checkpoints an error names.
const maxListed = 20

// try calls take for the checkpoints that may stand for an ID, from the newest, until one is whole.
// take is given the older ones too, and whether the job goes back by choice, and not for losses.
func (o offering) try(id uint64, take func(c source.Candidate, older []source.Candidate, chosen bool) error) (skipped []error, _ error) {
	s, candidates, last := o.store, source.Choose(o.all, o.Line, id), o.Line.Last()
	if id == Newest && len(candidates) > 0 && candidates[0].ID < last {
		s.warnOnce("the last checkpoint is neither in the directory nor in these nodes' caches, so the job goes back further", "checkpoint", last)
	}
	chosen := id != Newest || o.Bad.Has(last)
	for i, c := range candidates {
		if o.Bad.Has(c.ID) {
			if id != Newest {
				return nil, markedBad(c.ID, o.dir)
			}
			s.warnOnce("skipping a checkpoint that is marked bad", "checkpoint", c.ID)
			skipped, chosen = append(skipped, markedBad(c.ID, o.dir)), true
			continue
		}
		err := take(c, candidates[i+1:], chosen)
		if err == nil {
			return skipped, nil
		}
		if err = fmt.Errorf("checkpoint %d: %w", c.ID, err); !damage(err) {
			return nil, err
		}
		s.warnOnce("skipping a checkpoint that is not whole", "error", err)
		skipped = append(skipped, err)
	}
	switch {
	case len(skipped) > 0:
		return nil, fmt.Errorf("no checkpoint is usable: %w", errors.Join(skipped...))
	case id != Newest:
		return nil, fault.Invalid("there is no checkpoint %d here or in these nodes' caches, which have %s", id, o.listed())
	}
	return nil, errNothingInLine
}

func (o offering) listed() string {
	var ids []uint64
	for _, c := range o.all[:min(len(o.all), maxListed)] {
		ids = append(ids, c.ID)
	}
	if len(o.all) > maxListed {
		return fmt.Sprintf("%v and %d older ones", ids, len(o.all)-maxListed)
	}
	return fmt.Sprint(ids)
}
