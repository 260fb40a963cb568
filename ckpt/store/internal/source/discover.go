package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/internal/encoding/cause"
)

// A Candidate is a checkpoint of which something committed has been found.
type Candidate struct {
	ID uint64
	// Copies has the latest first. If no manifest could be read there is one copy,
	// and Fault says why.
	Copies []Copy
	Fault  cause.Packed
}

// A Copy is one directory name, and the volumes that have a directory of that name.
type Copy struct {
	Name     format.Name
	Manifest *format.Manifest
	Holders  []Holder
}

// A Holder is what one volume has of a copy.
type Holder struct {
	Volume int
	site.Holding
}

// Manifest returns that of the latest copy, or nil.
func (c *Candidate) Manifest() *format.Manifest { return c.Copies[0].Manifest }

// Durable reports whether a copy is in the durable directory.
func (c *Candidate) Durable() bool { return slices.ContainsFunc(c.Copies, Copy.Durable) }

// Standing returns what the checkpoint is to a line.
func (c *Candidate) Standing(line site.Line) site.Standing {
	if c.Durable() {
		return line.Standing(c.ID, nil)
	}
	return line.Standing(c.ID, c.Manifest())
}

// Choose returns the candidates that may stand for an ID, the likeliest first. For 0 those
// are all that are in line.
func Choose(candidates []Candidate, line site.Line, id uint64) []Candidate {
	chosen := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool {
		if id == 0 {
			return c.Standing(line) != site.InLine
		}
		return c.ID != id
	})
	slices.SortStableFunc(chosen, func(a, b Candidate) int { return cmp.Compare(a.Standing(line), b.Standing(line)) })
	return chosen
}

// Durable reports whether the copy is in the durable directory.
func (c Copy) Durable() bool { return c.Holders[0].Volume == Durable }

// Discover lists the checkpoints on some volumes, from the newest. A cache that
// cannot be listed is reported to lost, and counts as empty.
func Discover(ctx context.Context, volumes []Volume, lost func(error)) ([]Candidate, error) {
	var copies []Copy
	for i, v := range volumes {
		holdings, err := v.Survey(ctx)
		if err != nil && (i == Durable || fatal(ctx, err)) {
			return nil, err
		} else if err != nil {
			lost(err)
		}
		for _, h := range holdings {
			at := slices.IndexFunc(copies, func(c Copy) bool { return c.Name == h.Name })
			if at < 0 {
				at, copies = len(copies), append(copies, Copy{Name: h.Name})
			}
			copies[at].Holders = append(copies[at].Holders, Holder{i, h})
		}
	}
	var candidates []Candidate
	for _, c := range copies {
		err := c.readManifest(ctx, volumes)
		switch {
		case err != nil && fatal(ctx, err):
			return nil, err
		case err != nil:
			candidates = append(candidates, Candidate{c.Name.ID, []Copy{c}, cause.Pack(err)})
		case c.Manifest != nil:
			candidates = join(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.ID, a.ID), cmp.Compare(b.time(), a.time()))
	})
	return candidates, nil
}

func (c *Candidate) time() int64 {
	if m := c.Manifest(); m != nil {
		return m.Time
	}
	return 0
}

// readManifest leaves the manifest nil, with no error, if the copy was never committed.
func (c *Copy) readManifest(ctx context.Context, volumes []Volume) (first error) {
	for _, h := range c.Holders {
		if !h.Committed() {
			continue
		}
		m, err := volumes[h.Volume].Manifest(ctx, c.Name)
		if err == nil || errors.Is(err, fault.ErrNewerFormat) || fatal(ctx, err) {
			c.Manifest = m
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

func join(candidates []Candidate, c Copy) []Candidate {
	for i := range candidates {
		if to := &candidates[i]; to.Fault == nil && to.Manifest().SameCheckpoint(c.Manifest) {
			to.Copies = append(to.Copies, c)
			slices.SortStableFunc(to.Copies, func(a, b Copy) int { return site.Newer(a.Manifest, b.Manifest) })
			return candidates
		}
	}
	return append(candidates, Candidate{ID: c.Name.ID, Copies: []Copy{c}})
}

// fatal reports whether err says nothing about the stored bytes, so that there is
// no point in looking for others.
func fatal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, fault.ErrAbandoned) || errors.Is(err, fault.ErrUnavailable)
}
