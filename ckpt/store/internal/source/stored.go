package source

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Place is where a blob is said to lie.
type Place struct {
	Volume    Volume
	Name      format.Name
	Blob      format.Blob
	BlockSize int64
}

func (p Place) read(ctx context.Context, into []byte, offset int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := p.Volume.ReadAt(ctx, p.Name, p.Blob.Path, into, p.Blob.Offset+offset)
	if err != nil && !fatal(ctx, err) {
		return fault.Damaged("%w", err)
	}
	return err
}

func (p Place) block(ctx context.Context, table blob.Table, i int64, into []byte) error {
	err := p.read(ctx, into, i*p.BlockSize)
	if err == nil && !table.Matches(i, into) {
		return fault.Damaged("%v/%s: block %d does not match its checksum", p.Name, p.Blob.Path, i)
	}
	return err
}

func (p Place) table(ctx context.Context) (blob.Table, error) {
	table := blob.Table{Checksum: p.Blob.Checksum, Entries: make([]byte, p.Blob.TableSize(p.BlockSize))}
	err := p.read(ctx, table.Entries, p.Blob.Size)
	if err == nil && table.Sum() != p.Blob.Sum {
		err = fault.Damaged("%v/%s: its checksums do not match the manifest", p.Name, p.Blob.Path)
	}
	return table, err
}

// Check reads the whole blob, and copies it to w as it proves right.
func (p Place) Check(ctx context.Context, w io.Writer) error {
	table, err := p.table(ctx)
	if err != nil {
		return err
	}
	return eachBlock(p.Blob.Size, p.BlockSize, func(i int64, block []byte) error {
		err := p.block(ctx, table, i, block)
		if err == nil {
			_, err = w.Write(block)
		}
		return err
	})
}

// eachBlock calls f with room for each block in turn, until it fails.
func eachBlock(size, blockSize int64, f func(i int64, block []byte) error) error {
	buf := make([]byte, min(size, blockSize))
	for i := range format.Blocks(size, blockSize) {
		if err := f(i, buf[:blob.Length(size, blockSize, i)]); err != nil {
			return err
		}
	}
	return nil
}

// A stored is the contents of a blob, with every place that should have them.
type stored struct {
	blob      format.Blob
	blockSize int64
	node      string // that wrote it
	cached    []Place
	durable   []Place

	table  blob.Table
	looked bool  // for the table
	lost   error // why there is none
}

// load finds the table. If only the stored tables are damaged, the bytes give it again.
func (s *stored) load(ctx context.Context) error {
	if s.looked {
		return s.lost
	}
	var first error
	for _, find := range []func(Place, context.Context) (blob.Table, error){Place.table, Place.resum} {
		for _, p := range s.places() {
			table, err := find(p, ctx)
			if err == nil {
				s.table, s.looked = table, true
				return nil
			} else if fatal(ctx, err) {
				return err
			}
			first = cmp.Or(first, err)
		}
	}
	s.looked, s.lost = true, cmp.Or(first, fault.Damaged("%s, last on node %q, is missing", s.blob.Path, s.node))
	return s.lost
}

func (s *stored) places() []Place {
	return append(s.cached[:len(s.cached):len(s.cached)], s.durable...)
}

func (p Place) resum(ctx context.Context) (blob.Table, error) {
	return sumUp(p.Blob, p.BlockSize, func(i int64, block []byte) error { return p.read(ctx, block, i*p.BlockSize) })
}

// sumUp makes a blob's table from the blocks that fill gives, and fails unless it
// is the table that the manifest vouches for.
func sumUp(b format.Blob, blockSize int64, fill func(i int64, block []byte) error) (table blob.Table, err error) {
	table.Checksum = b.Checksum
	err = eachBlock(b.Size, blockSize, func(i int64, block []byte) error {
		err := fill(i, block)
		table.Add(block)
		return err
	})
	if err == nil && table.Sum() != b.Sum {
		err = fmt.Errorf("%s: %w: it does not match the manifest", b.Path, fault.ErrDamaged)
	}
	return table, err
}

// from reads block i from the first of some places that has it right.
func (s *stored) from(ctx context.Context, places []Place, i int64, into []byte) (first error) {
	if err := s.load(ctx); err != nil {
		return err
	}
	for _, p := range places {
		err := p.block(ctx, s.table, i, into)
		if err == nil || fatal(ctx, err) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return cmp.Or(first, fault.Damaged("%s, last on node %q, is missing", s.blob.Path, s.node))
}
