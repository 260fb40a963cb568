package store

import (
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// Prepare makes the next save faster, if this rank is to give it about size bytes. Until a job
// has retired a checkpoint its saves have no files to write over, and getting fresh pages from
// the system takes longer than filling them. Prepare gets them now, so call it while the program
// computes. It does not communicate, and nothing depends on it: it ends early with ctx.
func (s *Store) Prepare(ctx context.Context, size int64) {
	if s.idle() != nil || s.cfg.Compress || s.chain.tip != nil { // how much those store is not known
		return
	}
	p, at := s.planFor(s.lastID+1), s.durable
	if p.cache != direct {
		at = s.caches[p.cache]
	}
	s.prepared = true
	at.Warm(ctx, format.PartFile(s.rank()), size)
	for i, set := range p.sets {
		if slices.ContainsFunc(set.Members, func(m format.Member) bool { return m.Rank == s.rank() && !m.Helper }) {
			at.Warm(ctx, format.ParityFile(s.rank(), i), size/int64(set.Data)*int64(set.Parity))
		}
	}
}

// PrepareCopy is Prepare for BeginCopy with a budget. It gets the memory for the copy.
func (s *Store) PrepareCopy(ctx context.Context, size int64, budget int) {
	if s.idle() == nil && s.stage.reset(max(budget, 0)) == nil { // BeginCopy says if that fails
		s.stage.touch(ctx, size)
	}
}
