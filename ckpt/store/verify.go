package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/internal/location"
)

// A Verdict is what reading every stored byte of a checkpoint has shown.
type Verdict struct {
	ID uint64 `json:"id"`
	// Damage lists the files that are missing or wrong.
	Damage []Damage `json:"damage,omitempty"`
	// Repaired lists those that were, and that Repair has mended.
	Repaired []Damage `json:"repaired,omitempty"`
	// Unusable, if it is not empty, says why no job could restore the checkpoint.
	Unusable string `json:"unusable,omitempty"`
}

// Sound reports whether nothing is wrong.
func (v Verdict) Sound() bool { return len(v.Damage) == 0 && v.Unusable == "" }

// A Damage is a file that is not as it was committed.
type Damage struct {
	Path    string `json:"path"`
	Problem string `json:"problem"`
}

// Verify reads all of one checkpoint, or of All: data, parity and manifests. Damage
// is no error. That there is no checkpoint is one: ErrNoCheckpoint, or ErrDamaged
// if the job has saved some.
func (a Archive) Verify(ctx context.Context, id uint64) (verdicts []Verdict, _ error) {
	v, err := a.look(ctx)
	defer v.close()
	if err != nil {
		return nil, err
	}
	candidates, err := v.pickWithBases(id)
	if err != nil {
		return nil, err
	}
	for _, c := range candidates {
		verdict, _ := v.judge(ctx, c)
		if v.outage != nil {
			return nil, v.outage
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, ctx.Err()
}

// pickWithBases is pickStored, and then the bases that it has left out.
func (v *view) pickWithBases(id uint64) ([]source.Candidate, error) {
	picked, err := v.pickStored(id)
	for _, c := range picked {
		chain, _ := source.ChainOf(c, v.candidates) // its verdict says if that fails
		for _, base := range chain {
			if !slices.ContainsFunc(picked, func(o source.Candidate) bool { return o.Copies[0].Name == base.Copies[0].Name }) {
				picked = append(picked, base)
			}
		}
	}
	return picked, err
}

// A flaw is a Damage, with what mending it takes.
type flaw struct {
	Damage
	copy   int
	site   site.Site
	file   string
	pieces []piece // in the file; none in a manifest
}

func (v *view) judge(ctx context.Context, c source.Candidate) (Verdict, []flaw) {
	verdict := Verdict{ID: c.ID}
	if c.Fault != nil {
		verdict.Unusable = c.Fault.Unpack().Error()
		return verdict, nil
	}
	var total int64
	for _, one := range c.Copies {
		for _, p := range pieces(one.Manifest) {
			total += p.blob.Size
		}
	}
	progress := v.meter(ctx, "verify", c.ID, total)
	var flaws []flaw
	for i, one := range c.Copies {
		for _, f := range v.inspect(ctx, one, progress) {
			f.copy = i
			flaws, verdict.Damage = append(flaws, f), append(verdict.Damage, f.Damage)
		}
	}
	if v.outage != nil {
		return verdict, nil
	}
	var err error
	if len(flaws) > 0 || len(c.Manifest().Bases) > 0 {
		err = v.whole(ctx, c)
	} else {
		err = v.indexed(ctx, c)
	}
	v.noteOutage(err)
	if err != nil {
		verdict.Unusable = err.Error()
	}
	return verdict, flaws
}

// noteOutage keeps the first error that says nothing of the stored bytes. No verdict counts after it.
func (v *view) noteOutage(err error) {
	if v.outage == nil && errors.Is(err, ErrUnavailable) {
		v.outage = err
	}
}

// indexed returns nil if every rank's list of files can be read.
func (v *view) indexed(ctx context.Context, c source.Candidate) error {
	reader := source.NewReader(c, v.volumes)
	var failures fault.ByRank
	for rank := range reader.Manifest.Parts {
		_, err := reader.Index(ctx, rank)
		if errors.Is(err, ErrUnavailable) {
			return err
		}
		failures.Add(rank, err)
	}
	return failures.Err()
}

// inspect checks every file that a copy should have.
func (v *view) inspect(ctx context.Context, c source.Copy, progress io.Writer) (flaws []flaw) {
	note := func(at site.Site, file string, in []piece, err error) {
		v.noteOutage(err)
		if err != nil {
			flaws = append(flaws, flaw{Damage: Damage{at.Path(c.Name, file), err.Error()}, site: at, file: file, pieces: in})
		}
	}
	var (
		files     []string
		piecesIn  = make(map[string][]piece)
		volumesOf = make(map[string][]int)
	)
	for _, p := range pieces(c.Manifest) {
		if piecesIn[p.blob.Path] == nil {
			files = append(files, p.blob.Path)
		}
		piecesIn[p.blob.Path] = append(piecesIn[p.blob.Path], p)
	}
	for _, h := range c.Holders {
		for _, file := range h.Files {
			volumesOf[file] = append(volumesOf[file], h.Volume)
		}
	}
	for _, file := range files {
		in := piecesIn[file]
		if len(volumesOf[file]) == 0 {
			note(v.home(c, in[0].rank), file, in, errors.New("it is missing"))
		}
		for _, volume := range volumesOf[file] {
			if v.outage != nil {
				return nil
			}
			note(v.sites[volume], file, in, v.check(ctx, c, volume, in, progress))
		}
	}
	for _, h := range c.Holders {
		for _, file := range format.ManifestFiles() {
			_, err := v.sites[h.Volume].ReadManifest(c.Name, file)
			note(v.sites[h.Volume], file, nil, err)
		}
	}
	return flaws
}

// check reads the pieces in one file, which must end where they do.
func (v *view) check(ctx context.Context, c source.Copy, volume int, in []piece, progress io.Writer) error {
	var end int64
	for _, p := range in {
		place := source.Place{Volume: v.volumes[volume], Name: c.Name, Blob: p.blob, BlockSize: c.Manifest.BlockSize}
		if err := place.Check(ctx, progress); err != nil {
			return fmt.Errorf("rank %d: %w", p.rank, err)
		}
		end = max(end, p.blob.End(place.BlockSize))
	}
	if v.volumes[volume].ReadAt(ctx, c.Name, in[0].blob.Path, make([]byte, 1), end) == nil {
		return errors.New("it is too long")
	}
	return nil
}

// home returns the site at which a rank wrote its share of a copy.
func (v *view) home(c source.Copy, rank int) site.Site {
	known := v.sites[c.Holders[0].Volume]
	if c.Durable() {
		return known
	}
	return site.Cache(known.FS, location.Join(known.Root, "..", ".."), c.Manifest.Parts[rank].Node, filepath.Base(known.Root))
}
