package store

import (
	"context"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// copyOut is collective. It copies a checkpoint to the durable directory, after those of its bases
// that are not there yet. chain reads it and then them, and the copies share a token. Rank 0
// prunes before and after.
func (s *Store) copyOut(ctx context.Context, t team.Team, keep retention, chain []*source.Reader, token uint64) error {
	defer s.durable.FS.Watch(ctx)()
	lacking, err := team.Ask(ctx, t, func() ([]int, error) {
		if err := s.outage(); err != nil && t.Channel == team.Background {
			return nil, err // or else the next save that is due for a flush would wait for this one
		}
		keep.pruneDurable() // a crash, or saves straight to the directory, may have left more than is kept
		s.tidy(s.durable.DropSpares())
		return s.lackingBases(chain)
	})
	for _, i := range append(lacking, 0) {
		if err == nil {
			err = s.copyOne(ctx, t, chain[i], format.Name{ID: chain[i].Manifest.ID, Token: token})
		}
	}
	if err != nil {
		return err
	}
	_, err = team.Ask(ctx, t, func() (bool, error) {
		keep.pruneDurable()
		return true, nil
	})
	return err
}

// lackingBases returns the places in a chain of the bases that the durable directory does not
// have, from the full checkpoint on. It removes a copy that has lost files, to make way for another.
func (s *Store) lackingBases(chain []*source.Reader) (lacking []int, _ error) {
	if len(chain) == 1 {
		return nil, nil
	}
	held, err := s.stock.Inventory(s.durable)
	if err != nil {
		return nil, err
	}
	for i := len(chain) - 1; i > 0; i-- {
		at := slices.IndexFunc(held, func(h site.Held) bool {
			return h.Manifest != nil && h.Manifest.Link() == chain[i].Manifest.Link() && s.sound(h.Name)
		})
		if at >= 0 && !slices.ContainsFunc(held[at].Manifest.Parts, func(p format.Part) bool { return !held[at].Has(p.Blob.Path) }) {
			continue
		}
		if at >= 0 {
			s.tidy(s.durable.Remove(held[at].Name))
		}
		lacking = append(lacking, i)
	}
	return lacking, nil
}

// copyOne is collective. The ranks take turns in lanes, each of which fills one container, so
// no file ever has two writers. Rank 0 then commits.
func (s *Store) copyOne(ctx context.Context, t team.Team, reader *source.Reader, name format.Name) error {
	old := reader.Manifest
	lanes := int(min(int64(min(t.Size(), len(old.Parts), s.cfg.Window)), 1+old.Size()/s.cfg.medium.laneSize))
	p := newPacking(s.durable, reader, name, func(rank int) int { return rank % t.Size() % lanes })
	failure := team.InTurn(ctx, t, lanes, func() error {
		ranks := dealt(len(old.Parts), t.Rank(), t.Size())
		return p.write(ctx, ranks, s.meter(ctx, "flush", old, ranks, s.laneRate(lanes)))
	})
	if errors.Is(failure, ErrAbandoned) {
		return failure
	}
	_, err := team.Ask(ctx, t, func() (bool, error) { return true, p.end(failure) })
	return err
}

// laneRate returns the share of the job's rate that each lane has.
func (s *Store) laneRate(lanes int) int64 { return (s.cfg.Rate + int64(lanes) - 1) / int64(lanes) }
