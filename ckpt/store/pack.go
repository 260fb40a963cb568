package store

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// A packing is a copy of a checkpoint on its way into containers in the durable directory.
type packing struct {
	to       site.Site
	from     *source.Reader
	manifest format.Manifest
}

// newPacking lays the parts end to end, each in the container that is chosen for it. An object
// has one writer, so in object storage each part has a container to itself.
func newPacking(to site.Site, from *source.Reader, name format.Name, container func(rank int) int) *packing {
	m := *from.Manifest
	m.Token, m.Generation, m.Level, m.Scheme = name.Token, m.Generation+1, 1, string(Single)
	m.Parts, m.Sets = slices.Clone(m.Parts), nil
	if to.FS.Traits().Objects {
		container = func(rank int) int { return rank }
	}
	ends := make(map[int]int64)
	for rank := range m.Parts {
		b, i := &m.Parts[rank].Blob, container(rank)
		b.Path, b.Offset = format.ContainerFile(i), ends[i]
		ends[i] = b.End(m.BlockSize)
	}
	return &packing{to, from, m}
}

// write copies and syncs some parts.
func (p *packing) write(ctx context.Context, ranks []int, progress io.Writer) error {
	parts := p.manifest.Parts
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && parts[ranks[n]].Blob.Path == parts[ranks[0]].Blob.Path {
			n++
		}
		if err := p.fill(ctx, ranks[:n], progress); err != nil {
			return err
		}
		ranks = ranks[n:]
	}
	return nil
}

// fill is write for parts that share a container.
func (p *packing) fill(ctx context.Context, ranks []int, progress io.Writer) error {
	m := &p.manifest
	if err := p.to.Make(m.Name()); err != nil {
		return err
	}
	f, err := p.to.FS.Open(p.to.Path(m.Name(), m.Parts[ranks[0]].Blob.Path), disk.Write)
	if err != nil {
		return err
	}
	disk.Expect(p.to.FS, f, m.Parts[ranks[len(ranks)-1]].Blob.End(m.BlockSize))
	for _, rank := range ranks {
		if err == nil {
			err = copyBlob(ctx, f, m.Parts[rank].Blob, m.BlockSize, func(w io.Writer) error {
				return p.from.Stream(ctx, rank, io.MultiWriter(w, progress))
			})
		}
	}
	return disk.Finish(f, err)
}

// end commits the copy. If there has been a failure, or is one now, it removes it.
func (p *packing) end(failure error) error {
	if failure == nil {
		failure = p.to.Commit(&p.manifest)
		if failure == nil {
			return nil
		}
	}
	return errors.Join(failure, p.to.Remove(p.manifest.Name()))
}

// copyBlob writes what fill gives at b's place in f, and checks that it is b.
func copyBlob(ctx context.Context, f disk.File, b format.Blob, blockSize int64, fill func(io.Writer) error) error {
	w := blob.NewWriter(f, nil, b, blockSize)
	w.Fail(fill(w))
	got, err := w.Finish(ctx)
	if err == nil && (got.Size != b.Size || got.Sum != b.Sum) {
		err = fault.Damaged("%s changed while it was being copied", b.Path)
	}
	return err
}
