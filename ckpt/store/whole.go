package store

import (
	"context"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// whole returns nil if every rank's part of a checkpoint, and of its bases, can be read or rebuilt.
func (v *view) whole(ctx context.Context, c source.Candidate) error {
	return v.wholeIn(ctx, c, v.candidates)
}

// wholeIn is whole, with the bases taken from among some candidates.
func (v *view) wholeIn(ctx context.Context, c source.Candidate, bases []source.Candidate) error {
	chain, err := source.ChainOf(c, bases)
	for _, one := range chain {
		if err := v.readThrough(ctx, one); err != nil {
			return inBase(c, one, err)
		}
	}
	return err
}

// readThrough reads the same copies only once, however many checkpoints build on them.
func (v *view) readThrough(ctx context.Context, c source.Candidate) error {
	var key string
	for _, one := range c.Copies {
		key += one.Name.String()
	}
	if err, done := v.proved[key]; done {
		return err
	}
	reader, m := source.NewReader(c, v.volumes), c.Manifest()
	progress := v.meter(ctx, "verify", c.ID, m.Size())
	var failures fault.ByRank
	for rank := range m.Parts {
		err := reader.Verify(ctx, rank, progress)
		if errors.Is(err, ErrUnavailable) {
			return err
		}
		failures.Add(rank, err)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	v.proved[key] = failures.Err()
	return v.proved[key]
}

// where returns the checkpoints with only their durable copies, or only their cached ones.
func (v *view) where(durable bool) (found []source.Candidate) {
	for _, c := range v.candidates {
		c.Copies = slices.DeleteFunc(slices.Clone(c.Copies), func(one source.Copy) bool { return one.Durable() != durable })
		if len(c.Copies) > 0 {
			found = append(found, c)
		}
	}
	return found
}
