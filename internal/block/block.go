// Package block has the geometry of an array that is divided among ranks, for checkpoints and
// for files of results.
package block

import (
	"fmt"
	"math/big"
	"slices"
)

// Limits on a block.
const (
	MaxDimensions = 32
	MaxBytes      = 1 << 48
)

// A Block is one rank's part of a global array. Packages ckpt and arrayfile export it, so it has
// no methods: those are Geometry's.
type Block struct {
	// Global is the size of the whole array.
	Global []int
	// Offset is where the block starts in it, and Size how far it goes, both
	// without the ghost cells.
	Offset, Size []int
	// Ghost is the width of the ghost cells on either side. Nil means none.
	Ghost []int
}

// A Geometry is a Block that has its Ghost, with what can be asked of it. The names of its
// fields are stored.
type Geometry Block

// GeometryOf returns a copy of a program's block. Check must accept it before any other use.
func GeometryOf(b Block) *Geometry {
	if b.Ghost == nil {
		b.Ghost = make([]int, len(b.Global))
	}
	return &Geometry{slices.Clone(b.Global), slices.Clone(b.Offset), slices.Clone(b.Size), slices.Clone(b.Ghost)}
}

// Stretch returns the block of so many elements, from an offset in a list of a given length.
func Stretch(length, offset, size int) *Geometry {
	return GeometryOf(Block{Global: []int{length}, Offset: []int{offset}, Size: []int{size}})
}

// Equal reports whether two blocks are the same.
func (b *Geometry) Equal(o *Geometry) bool {
	return slices.Equal(b.Global, o.Global) && slices.Equal(b.Offset, o.Offset) && slices.Equal(b.Size, o.Size) && slices.Equal(b.Ghost, o.Ghost)
}

// Check returns what is wrong with a block of elements of a given size.
func (b *Geometry) Check(elementSize uint32) error {
	n := len(b.Global)
	if n < 1 || n > MaxDimensions || len(b.Offset) != n || len(b.Size) != n || len(b.Ghost) != n {
		return fmt.Errorf("the block %v must have the same number of dimensions throughout, from 1 to %d", *b, MaxDimensions)
	}
	room := MaxBytes / int(max(elementSize, 1))
	for d, global := range b.Global {
		if min(global, b.Offset[d], b.Size[d], b.Ghost[d]) < 0 || b.Offset[d] > global || b.Size[d] > global-b.Offset[d] {
			return fmt.Errorf("the block %v lies outside its array in dimension %d", *b, d)
		}
		if max(global, b.Ghost[d]) > MaxBytes || b.Size[d]+2*b.Ghost[d] > room {
			return fmt.Errorf("the block %v is larger than %d bytes", *b, MaxBytes)
		}
		room /= max(b.Size[d]+2*b.Ghost[d], 1)
	}
	return nil
}

// CheckCover compares one rank's block with those of all ranks, among which nil stands for
// none. If no rank finds fault, the blocks make up their array.
func CheckCover(own int, all []*Geometry) error {
	b := all[own]
	interior := b.Interior()
	missing := Cells(b.Global)
	for rank, other := range all {
		switch {
		case other == nil:
		case !slices.Equal(other.Global, b.Global):
			return fmt.Errorf("the array has the size %v here, and %v on rank %d", b.Global, other.Global, rank)
		case rank != own && !interior.Intersect(other.Interior()).Empty():
			return fmt.Errorf("its block, of size %v at %v, overlaps that of rank %d, of size %v at %v", b.Size, b.Offset, rank, other.Size, other.Offset)
		default:
			missing.Sub(missing, Cells(other.Size))
		}
	}
	if missing.Sign() > 0 {
		return fmt.Errorf("the blocks leave out %v cells of the array, which has the size %v", missing, b.Global)
	}
	return nil
}

// Cells returns how many cells an array of a given size has.
func Cells(size []int) *big.Int {
	n := big.NewInt(1)
	for _, length := range size {
		n.Mul(n, big.NewInt(int64(length)))
	}
	return n
}

// grown returns the block's box, with the ghost cells of each side for which take is true.
// atEdge says whether that side lies on the edge of the array.
func (b *Geometry) grown(take func(atEdge bool) bool) Box {
	x := Box{slices.Clone(b.Offset), slices.Clone(b.Offset)}
	for d, ghost := range b.Ghost {
		x.High[d] += b.Size[d]
		if take(x.High[d] == b.Global[d]) {
			x.High[d] += ghost
		}
		if take(x.Low[d] == 0) {
			x.Low[d] -= ghost
		}
	}
	return x
}

// Interior is the cells that the block owns.
func (b *Geometry) Interior() Box { return b.grown(func(bool) bool { return false }) }

// WithGhosts is all the cells that its slice holds.
func (b *Geometry) WithGhosts() Box { return b.grown(func(bool) bool { return true }) }

// WithOuterGhosts is its own cells, and the ghost cells that lie beyond the array's edges.
func (b *Geometry) WithOuterGhosts() Box { return b.grown(func(atEdge bool) bool { return atEdge }) }
