package spread

import (
	"slices"
	"testing"
)

func TestNeighboursNameEachOtherAndFormOneTree(t *testing.T) {
	for _, size := range []int{1, 2, Fanout, Fanout + 1, Fanout + 2, 1000} {
		ends := 0
		for rank := range size {
			neighbours := Neighbours(rank, size)
			ends += len(neighbours)
			for _, other := range neighbours {
				if !slices.Contains(Neighbours(other, size), rank) {
					t.Errorf("of %d ranks, %d names %d, but is not named by it", size, rank, other)
				}
			}
			if rank > 0 && slices.Min(neighbours) >= rank {
				t.Errorf("of %d ranks, %d has no way to rank 0", size, rank)
			}
		}
		if ends != 2*(size-1) {
			t.Errorf("%d ranks have %d neighbours in all", size, ends)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add([]byte{1, 'a', 0})
	f.Add([]byte{1, 'a', 0, 0})
	f.Add([]byte{1, 'a', 9, 'b'})
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, list []byte) {
		if cards, err := split(list, 2); err == nil && (len(cards) != 2 || len(cards[0])+len(cards[1])+2 > len(list)) {
			t.Errorf("got %q", cards)
		}
	})
}
