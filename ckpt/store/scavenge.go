package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/internal/location"
)

// A Salvage is the outcome of Scavenge.
type Salvage struct {
	// ID is the newest checkpoint that is now whole in the durable directory.
	ID uint64 `json:"id"`
	// Copied is false if it was there already.
	Copied bool `json:"copied"`
	// Rebuilt lists the ranks whose files had to be rebuilt from redundancy.
	Rebuilt []int `json:"rebuilt,omitempty"`
	// Pinned lists the other checkpoints that were copied, because they are pinned.
	Pinned []uint64 `json:"pinned,omitempty"`
	// Bad lists the newer checkpoints that are marked so.
	Bad []uint64 `json:"bad,omitempty"`
	// Skipped says why each other newer one, or pinned one, could not be put together.
	Skipped []string `json:"skipped,omitempty"`
}

// staging is where the durable directory collects what is too little to use yet.
// It is laid out as a cache is.
const staging = "scavenged"

// Scavenge copies the newest checkpoint that the caches of a dead job can give to
// the durable directory, rebuilding what is missing. It passes over those that are marked bad,
// and also copies those that are pinned. It leaves the caches as they are.
//
// Where each node sees only its own cache, call it on one node after another. A
// call that finds too little of a checkpoint keeps that in the durable directory,
// and the first call that then has enough finishes the work.
func (a Archive) Scavenge(ctx context.Context) (result Salvage, err error) {
	if len(a.Caches) == 0 {
		return result, fault.Invalid("there is no cache to scavenge")
	}
	err = a.locked(ctx, func() error {
		fsys, staged := a.durable().FS, location.Join(a.Dir, staging)
		if _, err := fsys.List(staged); err == nil {
			a.Caches = append(slices.Clone(a.Caches), staged)
		} else if errors.Is(err, ErrUnavailable) {
			return err
		}
		v, err := a.look(ctx)
		defer v.close()
		if err == nil {
			result, err = v.scavenge(ctx, staged)
		}
		if err == nil && len(result.Skipped) == 0 {
			err = fsys.RemoveAll(staged)
		}
		return err
	})
	return result, err
}

func (v *view) scavenge(ctx context.Context, staged string) (result Salvage, _ error) {
	candidates, err := v.pick(All)
	if err != nil {
		return result, err
	}
	for _, c := range candidates {
		if v.marks.Bad.Has(c.ID) {
			result.Bad = append(result.Bad, c.ID)
			continue
		}
		err := v.salvage(ctx, c, &result)
		if err == nil {
			result.ID = c.ID
			err = v.salvagePinned(ctx, staged, &result)
			return result, err
		}
		if err = fmt.Errorf("checkpoint %d: %w", c.ID, err); !damage(err) {
			return result, err
		}
		result.Skipped = append(result.Skipped, err.Error())
		if err := v.stage(ctx, c, staged); err != nil {
			return result, err
		}
	}
	if len(result.Skipped) == 0 {
		return result, fmt.Errorf("no checkpoint is usable: %w", markedBad(result.Bad[0], v.Dir))
	}
	return result, fault.Damaged("no checkpoint is whole yet; what was found is kept in %s:\n%s", staged, strings.Join(result.Skipped, "\n"))
}

// salvagePinned does as much for each pinned checkpoint that only the caches have.
func (v *view) salvagePinned(ctx context.Context, staged string, result *Salvage) error {
	for _, c := range v.candidates {
		tried := c.ID >= result.ID && c.Standing(v.line) == site.InLine && !v.marks.Bad.Has(c.ID)
		if tried || c.Durable() || !v.marks.Pinned.Has(c.ID) || v.line.Precedes(c.ID) {
			continue
		}
		err := v.salvage(ctx, c, new(Salvage))
		if damage(err) {
			result.Skipped = append(result.Skipped, fmt.Sprintf("pinned checkpoint %d: %v", c.ID, err))
			err = v.stage(ctx, c, staged)
		} else if err == nil {
			result.Pinned = append(result.Pinned, c.ID)
		}
		if err != nil {
			return fmt.Errorf("pinned checkpoint %d: %w", c.ID, err)
		}
	}
	return nil
}

// salvage sees to it that the durable directory alone has the checkpoint whole, with its bases.
func (v *view) salvage(ctx context.Context, c source.Candidate, result *Salvage) error {
	chain, err := source.ChainOf(c, v.candidates)
	if err != nil {
		return err
	}
	var lacking source.Chain // from the full checkpoint on
	for _, one := range slices.Backward(chain) {
		durable := one
		durable.Copies = slices.DeleteFunc(slices.Clone(one.Copies), func(c source.Copy) bool { return !c.Durable() })
		if len(durable.Copies) > 0 {
			if err := v.readThrough(ctx, durable); err == nil {
				continue
			} else if !damage(err) {
				return err
			}
		}
		// Reading it through first names every rank that is lost, and writes nothing in vain.
		if err := v.readThrough(ctx, one); err != nil {
			return inBase(c, one, err)
		}
		lacking = append(lacking, one)
	}
	for _, one := range lacking {
		if err := v.pack(ctx, one, result); err != nil {
			return err
		}
	}
	return nil
}

// pack makes a durable copy of one checkpoint.
func (v *view) pack(ctx context.Context, c source.Candidate, result *Salvage) error {
	reader, m := source.NewReader(c, v.volumes), c.Manifest()
	p := newPacking(v.durable(), reader, format.Name{ID: c.ID, Token: rand.Uint64()}, func(int) int { return 0 })
	ranks := dealt(len(m.Parts), 0, 1)
	if err := p.end(p.write(ctx, ranks, v.meter(ctx, "scavenge", c.ID, m.Size()))); err != nil {
		return err
	}
	result.Copied = true
	result.Rebuilt = slices.DeleteFunc(ranks, func(rank int) bool { return !reader.Rebuilt(rank) && !slices.Contains(result.Rebuilt, rank) })
	return nil
}

// stage copies what the caches hold of a checkpoint, as it is: a damaged file may
// still have blocks that are needed.
func (v *view) stage(ctx context.Context, c source.Candidate, staged string) error {
	for _, one := range c.Copies {
		for _, h := range one.Holders {
			from := v.sites[h.Volume]
			node, job := filepath.Split(from.Root)
			to := site.Site{FS: v.durable().FS, Root: location.Join(staged, filepath.Base(node), job)}
			if h.Volume == source.Durable || to == from {
				continue
			}
			if err := to.Make(one.Name); err != nil {
				return err
			}
			for _, file := range h.Files {
				if err := v.copyFile(ctx, c.ID, from.FS, from.Path(one.Name, file), to.Path(one.Name, file)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// copyFile copies from a cache to the durable directory. It takes a file that cannot be opened
// for one that is lost.
func (v *view) copyFile(ctx context.Context, id uint64, cache disk.FS, from, to string) error {
	fsys := v.durable().FS
	in, err := cache.Open(from, disk.Read)
	if err != nil {
		return nil
	}
	defer in.Close()
	return disk.Replace(fsys, to, func(out disk.File) error {
		size, sizing := in.Size()
		disk.Expect(fsys, out, size)
		w := io.MultiWriter(io.NewOffsetWriter(out, 0), v.meter(ctx, "scavenge", id, size))
		_, err := io.CopyBuffer(w, io.NewSectionReader(in, 0, size), make([]byte, v.medium.orDefault().blockSize))
		return errors.Join(sizing, err)
	})
}
