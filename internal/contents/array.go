package contents

import (
	"bufio"
	"context"
	"io"
	"math/big"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/npy"
)

const (
	// chunkSize is how many bytes of an array are put together at a time.
	chunkSize = 16 << 20
	// readSize is the most that is read ahead in a rank's file.
	readSize = 1 << 20
)

// A part is one rank's cells of an array. Its placements count bytes, as if they were a last
// dimension, so that no element is too large for a chunk.
type part struct {
	file           *store.File
	inArray, saved block.Placement
}

// writeArray writes the variable as .npy, so many bytes at a time.
func (v *Variable) writeArray(ctx context.Context, c *store.Checkpoint, w io.Writer, chunk int) error {
	element := npy.Opaque(v.Size)
	if s := v.element(); s != nil {
		element = npy.TypeOfShape(s)
	}
	header, err := npy.Encode(element, v.Shape())
	if err != nil {
		return err
	}
	parts, size, err := v.openParts(ctx, c)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	chunk = min(chunk, size)
	a := assembler{parts: parts, chunk: make([]byte, chunk), piece: make([]byte, chunk), ahead: bufio.NewReaderSize(nil, readSize)}
	for from := 0; from < size; from += chunk {
		data, err := a.assemble(from, min(from+chunk, size))
		if err != nil {
			return err
		}
		element.ClearPadding(data, from) // a checkpoint has there whatever the memory had
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// blocks returns the block of each item that has a share in the array.
func (v *Variable) blocks() (blocks []*block.Geometry) {
	switch v.Kind {
	case Plain:
		return []*block.Geometry{block.Stretch(1, 0, 1)}
	case Slice:
		return []*block.Geometry{block.Stretch(v.Items[0].Length, 0, v.Items[0].Length)}
	}
	shape, offset := v.Shape(), 0
	for _, it := range v.Items {
		if v.Kind == List {
			it.Block = block.Stretch(shape[0], offset, it.Length)
			offset += it.Length
		}
		blocks = append(blocks, it.Block)
	}
	return blocks
}

// openParts returns the parts, and the size of their array in bytes.
func (v *Variable) openParts(ctx context.Context, c *store.Checkpoint) (parts []part, size int, _ error) {
	blocks := v.blocks()
	global, bytes := blocks[0].Global, []int{v.Size}
	array := block.Whole(global).Extend(bytes)
	cells := new(big.Int)
	for i, b := range blocks {
		it := &v.Items[i]
		if !slices.Equal(b.Global, global) {
			return nil, 0, damagedf("the array has the size %v on rank %d, and %v on rank %d", global, v.Items[0].Rank, b.Global, it.Rank)
		}
		f, err := it.open(ctx, c)
		if err != nil {
			return nil, 0, err
		}
		own, holder := b.Interior().Extend(bytes), b.WithGhosts().Extend(bytes)
		if f.Size != int64(holder.Volume()) {
			return nil, 0, damagedf("the file of rank %d has %d bytes, and the journal calls for %d", it.Holder, f.Size, holder.Volume())
		}
		cells.Add(cells, block.Cells(b.Size))
		parts = append(parts, part{f, block.Place(own, array, block.RowMajor, block.RowMajor), block.Place(own, holder, block.RowMajor, block.RowMajor)})
	}
	if cells.Cmp(block.Cells(global)) != 0 {
		return nil, 0, damagedf("the ranks' blocks have %v cells, and an array of %v has %v: --rank gives one block", cells, global, block.Cells(global))
	}
	return parts, array.Volume(), nil
}

// An assembler puts an array together, one chunk after another.
type assembler struct {
	parts        []part
	chunk, piece []byte
	ahead        *bufio.Reader
	filled       bitset.BitSet // the bytes of the chunk that an odd number of parts have
}

// assemble returns the bytes of the array from one offset up to another.
func (a *assembler) assemble(from, to int) ([]byte, error) {
	a.filled.ClearAll()
	count := 0
	for _, p := range a.parts {
		first, last := p.inArray.Before(from), p.inArray.Before(to)
		piece := a.piece[:last-first]
		if err := a.read(p, first, piece); err != nil {
			return nil, err
		}
		count += len(piece)
		for index, n := range p.inArray.Runs(first, last) {
			piece = piece[copy(a.chunk[index-from:], piece[:n]):]
			a.filled.FlipRange(uint(index-from), uint(index-from+n))
		}
	}
	if count != to-from || int(a.filled.Count()) != count {
		return nil, damagedf("the ranks' blocks overlap, and leave a gap: --rank gives one block")
	}
	return a.chunk[:to-from], nil
}

// read fills piece with a part's bytes from a number on, passing over its ghost cells.
func (a *assembler) read(p part, first int, piece []byte) error {
	if len(piece) == 0 {
		return nil
	}
	end := 0
	for index := range p.saved.Runs(first+len(piece)-1, first+len(piece)) {
		end = index + 1
	}
	at := -1 // how far the file has been read
	for index, n := range p.saved.Runs(first, first+len(piece)) {
		if at < 0 || index-at > a.ahead.Buffered() {
			a.ahead.Reset(io.NewSectionReader(p.file, int64(index), int64(end-index)))
		} else {
			_, _ = a.ahead.Discard(index - at) // it has them
		}
		if _, err := io.ReadFull(a.ahead, piece[:n]); err != nil {
			return err
		}
		piece, at = piece[n:], index+n
	}
	return nil
}
