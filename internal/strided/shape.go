// Package strided describes scattered elements of a slice, and copies them to and from a
// packed run of bytes.
//
// A [Shape] says where the elements lie, and a [View] lays a shape over memory. The loops in
// kernel.go use unsafe, so that they check no bounds. That is safe because a Shape can only be
// made with all its blocks inside its span, a View only over memory that covers that span, and
// the memory holds no pointers.
package strided

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Shape is a sequence of blocks of consecutive elements. Its indices count from the lowest of
// them. It never changes, and the zero Shape is empty.
//
// A strip is count blocks of run elements, whose starts lie stride apart. A Shape is one strip,
// or the same strip at each start of a list, or else a list of blocks that differ in length.
type Shape struct {
	count, run, stride int
	list               *list // nil for one strip
	len, span          int
	overlaps           bool
}

type list struct {
	starts []int
	// ends has the number of elements up to the end of each block. It is nil for strips.
	ends []int
}

// Len returns the number of elements.
func (s *Shape) Len() int { return s.len }

// Span returns the highest index plus one.
func (s *Shape) Span() int { return s.span }

// Contiguous reports whether the shape is its whole span, in order.
func (s *Shape) Contiguous() bool { return s.list == nil && s.count <= 1 }

// All yields the start and the length of each block.
func (s *Shape) All(yield func(start, run int) bool) {
	for i := range s.strips() {
		for j := range s.count {
			if !yield(s.start(i)+j*s.stride, s.runOf(i)) {
				return
			}
		}
	}
}

func (s *Shape) strips() int {
	if s.list == nil {
		return 1
	}
	return len(s.list.starts)
}

func (s *Shape) start(strip int) int {
	if s.list == nil {
		return 0
	}
	return s.list.starts[strip]
}

func (s *Shape) uneven() bool { return s.list != nil && s.list.ends != nil }

func (s *Shape) runOf(strip int) int {
	switch {
	case !s.uneven():
		return s.run
	case strip == 0:
		return s.list.ends[0]
	}
	return s.list.ends[strip] - s.list.ends[strip-1]
}

// whole returns the shape of n consecutive elements.
func whole(n int) Shape { return Shape{count: min(n, 1), run: n, len: n, span: n} }

var errTooMany = errors.New("the number of elements overflows an int")

// Vector returns count blocks whose starts lie stride apart, at the start of a slice of a length.
func Vector(length, count, run, stride int) (Shape, error) {
	switch {
	case count < 0 || run < 0 || stride < 0:
		return Shape{}, fmt.Errorf("count %d, block length %d and stride %d cannot be negative", count, run, stride)
	case count == 0 || run == 0:
		return Shape{}, nil
	case run > length || stride > 0 && count-1 > (length-run)/stride:
		return Shape{}, fmt.Errorf("%d blocks of %d at a stride of %d do not fit in %d elements", count, run, stride, length)
	case run > 1 && count > math.MaxInt/run:
		return Shape{}, errTooMany
	case stride == run || count == 1:
		return whole(count * run), nil
	}
	return Shape{count: count, run: run, stride: stride, len: count * run, span: (count-1)*stride + run, overlaps: stride < run}, nil
}

// Blocks returns the blocks with the given starts and lengths, in that order, in a slice of a
// length. If runs is nil, each is one element. first is where the shape begins in the slice.
func Blocks(length int, starts, runs []int) (s Shape, first int, err error) {
	if runs != nil && len(starts) != len(runs) {
		return Shape{}, 0, fmt.Errorf("there are %d offsets and %d lengths", len(starts), len(runs))
	}
	type block struct{ start, end int }
	blocks, total := make([]block, 0, len(starts)), 0
	even, joined := true, true
	for i, start := range starts {
		run := 1
		if runs != nil {
			run = runs[i]
		}
		switch {
		case start < 0 || run < 0 || start > length || run > length-start:
			return Shape{}, 0, fmt.Errorf("block %d, of %d elements at offset %d, does not fit in %d", i, run, start, length)
		case run > math.MaxInt-total:
			return Shape{}, 0, errTooMany
		case run == 0:
			continue
		case total > 0:
			last := blocks[len(blocks)-1]
			even, joined = even && run == last.end-last.start, joined && start == last.end
		}
		blocks = append(blocks, block{start, start + run})
		total += run
	}
	switch {
	case total == 0:
		return Shape{}, 0, nil
	case joined:
		return whole(total), blocks[0].start, nil
	}

	byStart := func(a, b block) int { return cmp.Compare(a.start, b.start) }
	first = slices.MinFunc(blocks, byStart).start
	s = Shape{count: 1, list: &list{starts: make([]int, len(blocks))}}
	if even {
		s.run = total / len(blocks)
	} else {
		s.list.ends = make([]int, len(blocks))
	}
	for i, b := range blocks {
		s.len += b.end - b.start
		s.list.starts[i] = b.start - first
		if !even {
			s.list.ends[i] = s.len
		}
	}
	slices.SortFunc(blocks, byStart)
	for _, b := range blocks {
		s.overlaps = s.overlaps || b.start-first < s.span
		s.span = max(s.span, b.end-first)
	}
	return s, first, nil
}

// Box returns the part, with extents sub and its corner at start, of a row-major array with
// extents full that lies in a slice of a length. first is where the shape begins in the slice.
func Box(length int, full, sub, start []int) (s Shape, first int, err error) {
	if err := checkBox(length, full, sub, start); err != nil || slices.Contains(sub, 0) {
		return Shape{}, 0, err
	}

	// From the innermost dimension out, each one lengthens the block, or repeats the block, or
	// repeats all the strips so far.
	s = whole(1)
	stride := 1
	for d, n := range slices.Backward(sub) {
		switch {
		case n == 1:
		case s.count == 1 && s.run == stride:
			s.run *= n
		case s.count == 1:
			s.count, s.stride = n, stride
		case s.list == nil && s.count*s.stride == stride:
			s.count *= n
		default:
			starts := make([]int, 0, n*s.strips())
			for i := range n {
				for j := range s.strips() {
					starts = append(starts, i*stride+s.start(j))
				}
			}
			s.list = &list{starts: starts}
		}
		s.len *= n
		s.span += (n - 1) * stride
		first += start[d] * stride
		stride *= full[d]
	}
	return s, first, nil
}

func checkBox(length int, full, sub, start []int) error {
	if len(full) == 0 || len(sub) != len(full) || len(start) != len(full) {
		return fmt.Errorf("sizes, subsizes and starts have %d, %d and %d dimensions, and need the same number, at least 1",
			len(full), len(sub), len(start))
	}
	for d, n := range full {
		if sub[d] < 0 || start[d] < 0 || start[d] > n || sub[d] > n-start[d] {
			return fmt.Errorf("in dimension %d, %d elements from %d do not fit in %d", d, sub[d], start[d], n)
		}
	}
	if slices.Contains(full, 0) {
		return nil
	}
	room := length
	for _, n := range full {
		room /= n
		if room == 0 {
			// The clone lets the caller's sizes stay on its stack.
			return fmt.Errorf("an array of sizes %v does not fit in %d elements", slices.Clone(full), length)
		}
	}
	return nil
}
