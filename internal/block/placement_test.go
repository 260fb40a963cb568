package block

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// cellsOf lists a box's cells in an order.
func cellsOf(x Box, order Order) (cells [][]int) {
	for n := range x.Volume() {
		cell := slices.Clone(x.Low)
		for i := range cell {
			d := map[Order]int{ColumnMajor: i, RowMajor: len(cell) - 1 - i}[order]
			cell[d] += n % (x.High[d] - x.Low[d])
			n /= x.High[d] - x.Low[d]
		}
		cells = append(cells, cell)
	}
	return cells
}

func TestAPlacementFindsEveryCell(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var part, holder Box
		for range rapid.IntRange(0, 4).Draw(t, "dimensions") {
			low, size := rapid.IntRange(-2, 2).Draw(t, "low"), rapid.IntRange(0, 3).Draw(t, "size")
			part.Low, part.High = append(part.Low, low), append(part.High, low+size)
			holder.Low = append(holder.Low, low-rapid.IntRange(0, 1).Draw(t, "before"))
			holder.High = append(holder.High, low+size+rapid.IntRange(0, 1).Draw(t, "after"))
		}
		stored, numbered := Order(rapid.Bool().Draw(t, "stored")), Order(rapid.Bool().Draw(t, "numbered"))
		all := cellsOf(holder, stored)
		var want, got []int
		for _, cell := range cellsOf(part, numbered) {
			want = append(want, slices.IndexFunc(all, func(c []int) bool { return slices.Equal(c, cell) }))
		}
		p := Place(part, holder, stored, numbered)
		from := rapid.IntRange(0, len(want)).Draw(t, "from")
		to := rapid.IntRange(from, len(want)).Draw(t, "to")
		for index, length := range p.Runs(from, to) {
			for i := range length {
				got = append(got, index+i)
			}
		}
		if !slices.Equal(got, want[from:to]) {
			t.Fatalf("the runs have %v, want %v", got, want[from:to])
		}
		for index := 0; stored == numbered && index <= len(all); index++ {
			if n, _ := slices.BinarySearch(want, index); p.Before(index) != n {
				t.Fatalf("%d cells are said to lie before %d, among %v", p.Before(index), index, want)
			}
		}
	})
}
