package mpi

import "github.com/railyard-mpi/railyard/internal/collective/reduction"

// Records returns op as an operation on records of width elements each, for a record whose length
// is known only at run time, such as an n×n matrix. A collective gives it only whole records, where
// it may cut the vectors of any other [Op] between any two elements.
//
// Every rank must give the same width. Lengths and counts are still in elements, and a collective
// refuses one that is no multiple of the width, as it does a width below 1. Give the collective the
// result itself: a function that calls it is an operation like any other.
func Records[T any](width int, op Op[T]) Op[T] {
	if op == nil {
		return nil
	}
	return reduction.WithWidth(width, op)
}

// setWidth has a reduction take so many elements for one.
func (x *call) setWidth(width int) bool {
	if width == 1 {
		return true
	}
	most := maxAllocation / x.Size
	if width < 1 || width > most {
		return x.refuse("the operation is for records of %d elements, and that must be from 1 to %d", width, most)
	}
	x.width, x.Size = width, x.Size*width
	return true
}

// hasRecords checks that a length is in whole records.
func (x *call) hasRecords(buffer string, length int) bool {
	return x.width <= 1 || length%x.width == 0 ||
		x.refuse("%s has %d elements, and the operation is for records of %d", buffer, length, x.width)
}

// setCounts takes the lengths of the blocks of a reduction, in elements.
func (x *call) setCounts(counts []int) {
	if x.width <= 1 {
		x.Counts = counts
		return
	}
	x.Counts = make([]int, len(counts))
	for i, n := range counts {
		if !x.hasRecords("a block", n) {
			return
		}
		x.Counts[i] = n / x.width
	}
}
