package block

import (
	"iter"
	"slices"
)

// A Box is the cells from Low up to High, in the coordinates of a global array.
type Box struct{ Low, High []int }

// Whole returns the box of all the cells of an array.
func Whole(size []int) Box { return Box{make([]int, len(size)), slices.Clone(size)} }

// Volume returns the number of its cells.
func (x Box) Volume() int {
	n := 1
	for d := range x.Low {
		n *= x.High[d] - x.Low[d]
	}
	return n
}

// Intersect returns the cells that are in both boxes.
func (x Box) Intersect(y Box) Box {
	both := Box{slices.Clone(x.Low), slices.Clone(x.High)}
	for d := range x.Low {
		both.Low[d] = max(x.Low[d], y.Low[d])
		both.High[d] = max(both.Low[d], min(x.High[d], y.High[d]))
	}
	return both
}

// Empty reports whether it has no cells.
func (x Box) Empty() bool {
	for d := range x.Low {
		if x.Low[d] == x.High[d] {
			return true
		}
	}
	return false
}

// Extend returns the box with further dimensions, of which it has all the cells.
func (x Box) Extend(size []int) Box {
	more := Whole(size)
	return Box{slices.Concat(x.Low, more.Low), slices.Concat(x.High, more.High)}
}

// Index returns the place of a cell in a row-major slice that holds the box.
func (x Box) Index(cell []int) int {
	i := 0
	for d, at := range cell {
		i = i*(x.High[d]-x.Low[d]) + at - x.Low[d]
	}
	return i
}

// Rows yields the first cell of each run along the last dimension, in order.
func (x Box) Rows() iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		cell := slices.Clone(x.Low)
		for more := !x.Empty(); more && yield(cell); {
			more = false
			for d := len(cell) - 2; d >= 0 && !more; d-- {
				cell[d]++
				if cell[d] < x.High[d] {
					more = true
				} else {
					cell[d] = x.Low[d]
				}
			}
		}
	}
}
