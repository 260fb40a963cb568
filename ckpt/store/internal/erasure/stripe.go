// Package erasure protects the parts of ranks with parity that other ranks hold.
//
// One code serves every scheme. A set's members stand in a ring, and each starts
// one stripe in every row: Parity members from there on hold its parity blocks,
// and the next Data members give it a block each. Partner copies are stripes of
// 1+1 blocks, XOR is (n-1)+1, and Reed-Solomon is (n-K)+K.
package erasure

import (
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Cell is one block of a member's part, or of its parity.
type Cell struct {
	Member int // its place in the set
	Parity bool
	Block  int64
}

// A stripe's positions are its parity blocks, and then its data blocks.
type stripe struct {
	set   *format.Set
	row   int64
	first int // the member at position 0
}

// stripeOf returns the stripe that a cell is in, and its position there.
func stripeOf(set *format.Set, c Cell) (s stripe, position int) {
	row, position := c.Block/int64(set.Data), set.Parity+int(c.Block%int64(set.Data))
	if c.Parity {
		row, position = c.Block/int64(set.Parity), int(c.Block%int64(set.Parity))
	}
	return stripe{set, row, (c.Member - position + len(set.Members)) % len(set.Members)}, position
}

func (s stripe) cell(position int) Cell {
	member := (s.first + position) % len(s.set.Members)
	if position < s.set.Parity {
		return Cell{member, true, s.row*int64(s.set.Parity) + int64(position)}
	}
	return Cell{member, false, s.row*int64(s.set.Data) + int64(position-s.set.Parity)}
}

// recipe returns the weight of each data block in the block at a position.
func (s stripe) recipe(position int) []byte {
	weights := make([]byte, s.set.Data)
	if position >= s.set.Parity {
		weights[position-s.set.Parity] = 1
		return weights
	}
	for j := range weights {
		weights[j] = coefficient(position, j)
	}
	return weights
}

// ErrTooFew says that a stripe has lost more blocks than it has parity.
var ErrTooFew = errors.New("too much of its set is lost")

// Rebuild computes a cell from others in its stripe. read returns a cell's
// verified bytes, which may be fewer than a block and are then followed by zeros,
// or false if they are lost.
func Rebuild(set *format.Set, target Cell, into []byte, read func(Cell) ([]byte, bool)) error {
	s, position := stripeOf(set, target)
	var usable []int // data first: it is the cheaper to weigh
	for p := set.Parity + set.Data - 1; p >= 0; p-- {
		if p != position {
			usable = append(usable, p)
		}
	}
attempts:
	for len(usable) >= set.Data {
		rows := make([][]byte, set.Data)
		for i := range rows {
			rows[i] = s.recipe(usable[i])
		}
		clear(into)
		for i, weight := range solve(rows, s.recipe(position)) {
			block, ok := read(s.cell(usable[i]))
			if !ok {
				usable = slices.Delete(usable, i, i+1)
				continue attempts
			}
			addScaled(into, block[:min(len(block), len(into))], weight)
		}
		return nil
	}
	return ErrTooFew
}

// sizes gives the length of every block in a set.
type sizes struct {
	set       *format.Set
	parts     []int64 // by rank
	blockSize int64
}

func (z sizes) part(member int) int64 {
	if m := z.set.Members[member]; !m.Helper {
		return z.parts[m.Rank]
	}
	return 0
}

func (z sizes) data(c Cell) int { return blob.Length(z.part(c.Member), z.blockSize, c.Block) }

func (z sizes) rows() (rows int64) {
	for member := range z.set.Members {
		rows = max(rows, format.Blocks(z.part(member), z.blockSize*int64(z.set.Data)))
	}
	return rows
}

// parity returns the size of a member's parity, which stops where only zeros would follow.
func (z sizes) parity(member int) int64 {
	for block := z.rows()*int64(z.set.Parity) - 1; block >= 0; block-- {
		s, _ := stripeOf(z.set, Cell{member, true, block})
		longest := 0
		for j := range z.set.Data {
			longest = max(longest, z.data(s.cell(z.set.Parity+j)))
		}
		if longest > 0 {
			return block*z.blockSize + int64(longest)
		}
	}
	return 0
}
