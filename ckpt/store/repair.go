package store

import (
	"context"
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// Repair is Verify, but first mends in place what it can, from parity and from
// other copies. Each file is replaced whole, and only once it has proved right.
func (a Archive) Repair(ctx context.Context, id uint64) (verdicts []Verdict, err error) {
	err = a.locked(ctx, func() error {
		// One repair can make the next possible: a part, the parity of that part, and
		// the manifests in the directory that had to be made for them.
		const maxPasses = 4
		repaired := make(map[uint64][]Damage)
		for pass, again := 1, true; again; pass++ {
			if verdicts, again, err = a.repairOnce(ctx, id, repaired, pass < maxPasses); err != nil {
				return err
			}
		}
		return nil
	})
	return verdicts, err
}

// repairOnce returns the verdicts from before it mended anything, and whether it did.
func (a Archive) repairOnce(ctx context.Context, id uint64, repaired map[uint64][]Damage, mend bool) (verdicts []Verdict, mended bool, _ error) {
	v, err := a.look(ctx)
	defer v.close()
	if err != nil {
		return nil, false, err
	}
	candidates, err := v.pickWithBases(id)
	if err != nil {
		return nil, false, err
	}
	for _, c := range candidates {
		verdict, flaws := v.judge(ctx, c)
		if v.outage != nil {
			return nil, false, v.outage
		}
		verdict.Repaired = repaired[c.ID]
		verdicts = append(verdicts, verdict)
		if !mend || len(flaws) == 0 {
			continue
		}
		reader := source.NewReader(c, v.volumes)
		for _, f := range flaws {
			if err := v.mend(ctx, c, reader, f); err == nil {
				repaired[c.ID], mended = append(repaired[c.ID], f.Damage), true
			} else if !damage(err) {
				return nil, false, fmt.Errorf("repair %s: %w", f.Path, err)
			}
		}
	}
	return verdicts, mended, ctx.Err()
}

func (v *view) mend(ctx context.Context, c source.Candidate, reader *source.Reader, f flaw) error {
	m := c.Copies[f.copy].Manifest
	if f.pieces == nil {
		return f.site.WriteManifest(m, f.file)
	}
	var total int64
	for _, p := range f.pieces {
		total += p.blob.Size
	}
	progress := v.meter(ctx, "repair", c.ID, total)
	if err := f.site.Make(m.Name()); err != nil {
		return err
	}
	return disk.Replace(f.site.FS, f.Path, func(file disk.File) error {
		disk.Expect(f.site.FS, file, total)
		for _, p := range f.pieces {
			err := copyBlob(ctx, file, p.blob, m.BlockSize, func(w io.Writer) error {
				w = io.MultiWriter(w, progress)
				if p.set < 0 {
					return reader.Stream(ctx, p.rank, w)
				}
				return reader.StreamParity(ctx, f.copy, p.set, p.member, w)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
