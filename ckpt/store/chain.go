package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/segment"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// An increment holds only what differs from the checkpoint before it, which is its nearest
// base. That may be an increment too, and so on back to a full checkpoint. Each of them is a
// checkpoint like any other, with its own copies and parity. So whatever restores, flushes or
// keeps an increment does the same for each of its bases, and no more.

// A chain is what this run knows of the checkpoint that it saved last, for the next to build
// on. Apart from the digests it is the same on every rank. It is zero if the next must be full.
type chain struct {
	tip     *format.Manifest
	digests segment.Digests
	last    segment.Tally // of all ranks, in the tip
	drift   int64         // the bytes that have changed in each increment, added up
	// suspect says that damage has been found since the chain began, and may be in it.
	suspect bool
}

// chainFor returns the digests with which to compare a new checkpoint, and its bases if it
// is to be an increment.
func (s *Store) chainFor(d *draft) (segment.Digests, []*format.Manifest) {
	c, n := &s.chain, s.newest
	if n == nil || n.manifest != c.tip || c.tip.ID != s.base {
		return nil, nil
	}
	var (
		tooLong = len(n.bases) == format.MaxBases
		// If as much changes as did last time, the increments would near the size of a full checkpoint.
		tooLarge = c.drift+2*c.last.Changed > c.last.Size
		// An increment is only as safe as its bases.
		weaker  = n.cache != d.plan.cache || c.tip.Losses() < d.plan.scheme.losses() || c.tip.Level < d.plan.every
		forGood = s.keeps(d.name.ID)
	)
	if tooLong || tooLarge || weaker || forGood || c.suspect {
		return c.digests, nil
	}
	return c.digests, n.chain()
}

// extendChain makes the newest checkpoint, which is that of d, the tip.
func (s *Store) extendChain(d *draft, digests segment.Digests) {
	before := s.chain
	s.chain = chain{}
	if digests == nil {
		return
	}
	s.chain = chain{tip: s.newest.manifest, digests: digests, last: d.tally}
	if len(d.bases) > 0 {
		s.chain.drift, s.chain.suspect = before.drift+d.tally.Changed, before.suspect
	}
}

// heed makes the next save full if err, which all ranks have, is of damage.
func (c *chain) heed(err error) { c.suspect = c.suspect || damage(err) }

// planForBase returns the plan for the last of a chain, which is its own unless one that builds on
// it has a stronger. That is so if the levels have changed since they were saved.
func (s *Store) planForBase(chain source.Chain) plan {
	p := s.planFor(chain[len(chain)-1].ID)
	for _, c := range chain {
		if other := s.planFor(c.ID); other.scheme.losses() > p.scheme.losses() {
			p = other
		}
	}
	return p
}

// inBase returns an error, which may be nil, of one checkpoint of c's chain as one of c.
func inBase(c, one source.Candidate, err error) error {
	if err == nil || one.ID == c.ID {
		return err
	}
	return fmt.Errorf("it builds on checkpoint %d: %w", one.ID, err)
}

var errBaseLost = errors.New("a checkpoint that it builds on has lost files, so the next will be full")

// checkBases fails if this site lacks a file of a base that it was given. Otherwise a cleaner
// of old files, or a tidy user, would leave the job saving increments that nothing can restore.
func (d *draft) checkBases() error {
	s := d.store
	for _, m := range d.bases {
		found, err := d.site.Holding(m.Name())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		lacks := func(p piece) bool {
			return (d.plan.cache == direct || m.Parts[p.rank].Node == s.cfg.Node) && !found.Has(p.blob.Path)
		}
		if !found.Committed() || slices.ContainsFunc(pieces(m), lacks) {
			return fmt.Errorf("%w: %s", errBaseLost, d.site.Path(m.Name(), ""))
		}
	}
	return nil
}

// WorthAnotherTry reports whether a save has failed for a cause that the store has since done
// something about. If space ran out, it has freed all that it does not have to keep. If an
// increment's base was gone, the next save is full.
func WorthAnotherTry(err error) bool { return fault.OutOfSpace(err) || errors.Is(err, errBaseLost) }
