package overlay

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheRanksThatAreLeftAlwaysFormOneTree(t *testing.T) {
	for size := 1; size <= 70; size++ {
		trees := make(map[int]*Tree)
		for rank := range size {
			trees[rank] = new(New(rank, size))
		}
		for _, leaver := range rand.New(rand.NewPCG(1, uint64(size))).Perm(size) {
			roots, before := 0, make(map[int][]int)
			for rank, tree := range trees {
				neighbours := tree.Neighbours()
				before[rank] = neighbours
				if len(neighbours) == 0 || neighbours[0] > rank {
					roots++
				}
				if !slices.IsSorted(neighbours) || len(neighbours) > bits.Len(uint(size)) || len(neighbours) > 1 && neighbours[1] < rank {
					t.Fatalf("of %d ranks, %d has the neighbours %v", size, rank, neighbours)
				}
				for _, other := range neighbours {
					if trees[other] == nil || !slices.Contains(trees[other].Neighbours(), rank) {
						t.Fatalf("of %d ranks, %d has the neighbour %d, but not the reverse", size, rank, other)
					}
				}
			}
			if roots != 1 {
				t.Fatalf("%d of %d ranks have %d roots", len(trees), size, roots)
			}
			delete(trees, leaver)
			for rank, tree := range trees {
				tree.Remove(leaver)
				if !slices.Contains(before[rank], leaver) && !slices.Equal(before[rank], tree.Neighbours()) {
					t.Fatalf("of %d ranks, %d has new neighbours, though %d was not one", size, rank, leaver)
				}
			}
		}
	}
}
