package block

import (
	"iter"
	"slices"
)

// An Order says which dimension varies fastest.
type Order bool

// The orders.
const (
	RowMajor    Order = false // the last, as in Go and C
	ColumnMajor Order = true  // the first, as in Fortran
)

// A Placement says where the cells of a box lie in a slice or a file that holds a larger one.
// It numbers those cells from 0, so that two placements of one box agree on which is which.
type Placement struct {
	first int    // the index of cell 0
	count int    // of the cells
	axes  []axis // from the fastest; there is at least one
}

type axis struct{ length, stride int }

// Place returns the placement of part within holder, which is stored in one order. The cells are
// numbered in an order of their own.
func Place(part, holder Box, stored, numbered Order) Placement {
	if part.Empty() {
		return Placement{}
	}
	p := Placement{count: part.Volume()}
	axes := make([]axis, len(part.Low))
	stride := 1
	for i := range axes {
		d := i
		if stored == RowMajor {
			d = len(axes) - 1 - i
		}
		axes[i] = axis{part.High[d] - part.Low[d], stride}
		p.first += (part.Low[d] - holder.Low[d]) * stride
		stride *= holder.High[d] - holder.Low[d]
	}
	if stored != numbered {
		slices.Reverse(axes)
	}
	// Axes that continue each other become one, so that runs are as long as can be.
	p.axes = []axis{{1, 1}}
	for _, a := range axes {
		switch last := &p.axes[len(p.axes)-1]; {
		case a.length == 1:
		case a.stride == last.length*last.stride:
			last.length *= a.length
		default:
			p.axes = append(p.axes, a)
		}
	}
	return p
}

// Before returns how many of the cells lie before an index. They must be numbered in the order
// in which they are stored.
func (p Placement) Before(index int) (n int) {
	index -= p.first
	within := p.count
	for _, a := range slices.Backward(p.axes) {
		if index <= 0 {
			break
		}
		within /= a.length
		steps := index / a.stride
		if steps >= a.length {
			return n + a.length*within
		}
		n += steps * within
		index -= steps * a.stride
	}
	return n
}

// Runs yields the index and the length of each run of adjacent cells, among those with numbers
// from one up to another.
func (p Placement) Runs(from, to int) iter.Seq2[int, int] {
	return func(yield func(index, length int) bool) {
		if from >= to {
			return
		}
		at := make([]int, len(p.axes))
		index, rest := p.first, from
		for d, a := range p.axes {
			at[d] = rest % a.length
			rest /= a.length
			index += at[d] * a.stride
		}
		for left := to - from; left > 0; {
			length := min(left, p.axes[0].length-at[0])
			if !yield(index, length) {
				return
			}
			left -= length
			index -= at[0]
			at[0] = 0
			for d := 1; d < len(at); d++ {
				at[d]++
				index += p.axes[d].stride
				if at[d] < p.axes[d].length {
					break
				}
				index -= at[d] * p.axes[d].stride
				at[d] = 0
			}
		}
	}
}
