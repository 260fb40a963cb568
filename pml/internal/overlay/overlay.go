// Package overlay joins the ranks that are still in a job in a tree, along which news of
// the others can pass. It is a binomial tree while all are there.
//
// A rank's parent is the lowest other rank in the smallest aligned block of 2, 4, 8, ...
// ranks that has a lower one. So every rank works the tree out for itself; no rank has more
// neighbours than the job's size has bits; and the removal of one changes nothing but for
// its neighbours.
package overlay

import "github.com/bits-and-blooms/bitset"

// A Tree is one rank's view.
type Tree struct {
	rank, size uint
	removed    bitset.BitSet
}

// New returns a rank's view of the tree of a whole job.
func New(rank, size int) Tree {
	return Tree{rank: uint(rank), size: uint(size), removed: *bitset.New(uint(size))}
}

// Remove takes another rank out of the tree, and reports whether it was there.
func (t *Tree) Remove(rank int) bool {
	if uint(rank) == t.rank || t.removed.Test(uint(rank)) {
		return false
	}
	t.removed.Set(uint(rank))
	return true
}

// Restore undoes Remove.
func (t *Tree) Restore(rank int) { t.removed.Clear(uint(rank)) }

// Neighbours returns the parent and the children, in ascending order. The first is thus the
// parent, or at the root the rank that would be the root without it.
func (t *Tree) Neighbours() (ranks []int) {
	for half := uint(1); half < t.size; half *= 2 {
		block := t.rank &^ (2*half - 1)
		if lowest, _ := t.removed.NextClear(block); lowest < t.rank {
			return append([]int{int(lowest)}, ranks...)
		}
		if child, ok := t.removed.NextClear(block + half); t.rank < block+half && ok && child < min(block+2*half, t.size) {
			ranks = append(ranks, int(child))
		}
	}
	return ranks
}
