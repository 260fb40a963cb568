package ckpt

import (
	"fmt"
	"iter"
	"slices"
)

// maxDimensions is the most that a block can have.
const maxDimensions = 32

// A Block is one rank's part of a global array of up to 32 dimensions. The ranks'
// blocks must cover the array and not overlap; some may be empty.
//
// The rank holds it in a row-major slice that has Ghost[d] + Size[d] + Ghost[d]
// elements along dimension d. When a checkpoint is restored onto other blocks, a
// ghost cell inside the array gets its owner's value. One outside it gets the value
// saved by the block next to it, or is left alone if that had no such cell.
type Block struct {
	// Global is the size of the whole array.
	Global []int
	// Offset is where the block starts in it, and Size how far it goes, both
	// without the ghost cells.
	Offset, Size []int
	// Ghost is the width of the ghost cells on either side. Nil means none.
	Ghost []int
}

func (b Block) clone() *Block {
	if b.Ghost == nil {
		b.Ghost = make([]int, len(b.Global))
	}
	return &Block{slices.Clone(b.Global), slices.Clone(b.Offset), slices.Clone(b.Size), slices.Clone(b.Ghost)}
}

func (b *Block) equal(o *Block) bool {
	return slices.Equal(b.Global, o.Global) && slices.Equal(b.Offset, o.Offset) && slices.Equal(b.Size, o.Size) && slices.Equal(b.Ghost, o.Ghost)
}

// check returns what is wrong with a block of elements of a given size.
func (b *Block) check(elementSize uint32) error {
	n := len(b.Global)
	if n < 1 || n > maxDimensions || len(b.Offset) != n || len(b.Size) != n || len(b.Ghost) != n {
		return fmt.Errorf("the block %v must have the same number of dimensions throughout, from 1 to %d", *b, maxDimensions)
	}
	room := maxBytes / int(max(elementSize, 1))
	for d, global := range b.Global {
		if min(global, b.Offset[d], b.Size[d], b.Ghost[d]) < 0 || b.Offset[d] > global || b.Size[d] > global-b.Offset[d] {
			return fmt.Errorf("the block %v lies outside its array in dimension %d", *b, d)
		}
		if max(global, b.Ghost[d]) > maxBytes || b.Size[d]+2*b.Ghost[d] > room {
			return fmt.Errorf("the block %v is larger than %d bytes", *b, maxBytes)
		}
		room /= max(b.Size[d]+2*b.Ghost[d], 1)
	}
	return nil
}

// A box is the cells from low up to high, in the coordinates of a global array.
type box struct{ low, high []int }

// grown returns the block's box, with the ghost cells of each side for which take is true.
// atEdge says whether that side lies on the edge of the array.
func (b *Block) grown(take func(atEdge bool) bool) box {
	x := box{slices.Clone(b.Offset), slices.Clone(b.Offset)}
	for d, ghost := range b.Ghost {
		x.high[d] += b.Size[d]
		if take(x.high[d] == b.Global[d]) {
			x.high[d] += ghost
		}
		if take(x.low[d] == 0) {
			x.low[d] -= ghost
		}
	}
	return x
}

// interior is the cells that the block owns.
func (b *Block) interior() box { return b.grown(func(bool) bool { return false }) }

// withGhosts is all the cells that its slice holds.
func (b *Block) withGhosts() box { return b.grown(func(bool) bool { return true }) }

// withOuterGhosts is its own cells, and the ghost cells that lie beyond the array's edges.
func (b *Block) withOuterGhosts() box { return b.grown(func(atEdge bool) bool { return atEdge }) }

func (x box) volume() int {
	n := 1
	for d := range x.low {
		n *= x.high[d] - x.low[d]
	}
	return n
}

func (x box) intersect(y box) box {
	both := box{slices.Clone(x.low), slices.Clone(x.high)}
	for d := range x.low {
		both.low[d] = max(x.low[d], y.low[d])
		both.high[d] = max(both.low[d], min(x.high[d], y.high[d]))
	}
	return both
}

func (x box) empty() bool {
	for d := range x.low {
		if x.low[d] == x.high[d] {
			return true
		}
	}
	return false
}

// index returns the place of a cell in a row-major slice that holds the box.
func (x box) index(cell []int) int {
	i := 0
	for d, at := range cell {
		i = i*(x.high[d]-x.low[d]) + at - x.low[d]
	}
	return i
}

// rows yields the first cell of each run along the last dimension, in order.
func (x box) rows() iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		cell := slices.Clone(x.low)
		for more := !x.empty(); more && yield(cell); {
			more = false
			for d := len(cell) - 2; d >= 0 && !more; d-- {
				cell[d]++
				if cell[d] < x.high[d] {
					more = true
				} else {
					cell[d] = x.low[d]
				}
			}
		}
	}
}
