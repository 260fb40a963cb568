// Package strided describes scattered elements of a slice, and copies them to
// and from a packed one.
package strided

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Shape is a sequence of indices, all inside the slice it was checked
// against. The zero Shape is empty.
type Shape struct {
	strips   []strip // none is empty
	len      int
	overlaps bool
}

// A strip is count runs of consecutive elements, whose starts lie stride apart.
type strip struct{ start, count, run, stride int }

// Len returns the number of elements.
func (s *Shape) Len() int { return s.len }

// Overlaps reports whether some index occurs twice.
func (s *Shape) Overlaps() bool { return s.overlaps }

// Contiguous reports whether the shape is one run, and where that starts.
func (s *Shape) Contiguous() (start int, ok bool) {
	if len(s.strips) == 0 {
		return 0, true
	}
	return s.strips[0].start, len(s.strips) == 1 && s.strips[0].count == 1
}

var errTooMany = errors.New("the number of elements overflows an int")

// Vector returns count runs whose starts lie stride apart, in a slice of a length.
func Vector(length, count, run, stride int) (Shape, error) {
	switch {
	case count < 0 || run < 0 || stride < 0:
		return Shape{}, fmt.Errorf("count %d, block length %d and stride %d cannot be negative", count, run, stride)
	case count == 0 || run == 0:
		return Shape{}, nil
	case run > length || stride > 0 && count-1 > (length-run)/stride:
		return Shape{}, fmt.Errorf("%d blocks of %d at a stride of %d do not fit in %d elements", count, run, stride, length)
	case count > math.MaxInt/run:
		return Shape{}, errTooMany
	case stride == run:
		count, run = 1, count*run
	}
	return Shape{[]strip{{0, count, run, stride}}, count * run, count > 1 && stride < run}, nil
}

// Blocks returns the runs with the given starts and lengths, in that order, in
// a slice of a length.
func Blocks(length int, starts, runs []int) (Shape, error) {
	if len(starts) != len(runs) {
		return Shape{}, fmt.Errorf("there are %d offsets and %d lengths", len(starts), len(runs))
	}
	var s Shape
	for i, start := range starts {
		switch run := runs[i]; {
		case start < 0 || run < 0 || start > length || run > length-start:
			return Shape{}, fmt.Errorf("block %d, of %d elements at offset %d, does not fit in %d", i, run, start, length)
		case run > math.MaxInt-s.len:
			return Shape{}, errTooMany
		case run > 0:
			s.strips = append(s.strips, strip{start: start, count: 1, run: run})
			s.len += run
		}
	}
	sorted := slices.SortedFunc(slices.Values(s.strips), func(a, b strip) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(sorted) && !s.overlaps; i++ {
		s.overlaps = sorted[i].start < sorted[i-1].start+sorted[i-1].run
	}
	return s, nil
}

// Box returns the part, with extents sub and its corner at start, of a
// row-major array with extents full that lies in a slice of a length.
func Box(length int, full, sub, start []int) (Shape, error) {
	if len(full) == 0 || len(sub) != len(full) || len(start) != len(full) {
		return Shape{}, fmt.Errorf("sizes, subsizes and starts have %d, %d and %d dimensions, and need the same number, at least 1",
			len(full), len(sub), len(start))
	}
	for d, n := range full {
		if sub[d] < 0 || start[d] < 0 || start[d] > n || sub[d] > n-start[d] {
			return Shape{}, fmt.Errorf("in dimension %d, %d elements from %d do not fit in %d", d, sub[d], start[d], n)
		}
	}
	if slices.Contains(full, 0) {
		return Shape{}, nil
	}
	room := length
	for _, n := range full {
		room /= n
		if room == 0 {
			return Shape{}, fmt.Errorf("an array of sizes %v does not fit in %d elements", full, length)
		}
	}
	if slices.Contains(sub, 0) {
		return Shape{}, nil
	}

	// From the innermost dimension out, each one lengthens the run, or repeats
	// the run, or repeats all the strips so far.
	s := Shape{strips: []strip{{count: 1, run: 1}}, len: 1}
	corner, stride := 0, 1
	for d, n := range slices.Backward(sub) {
		switch first := &s.strips[0]; {
		case n == 1:
		case first.count == 1 && first.run == stride:
			first.run *= n
		case first.count == 1:
			first.count, first.stride = n, stride
		case len(s.strips) == 1 && first.count*first.stride == stride:
			first.count *= n
		default:
			inner := s.strips
			for i := 1; i < n; i++ {
				for _, t := range inner {
					t.start += i * stride
					s.strips = append(s.strips, t)
				}
			}
		}
		s.len *= n
		corner += start[d] * stride
		stride *= full[d]
	}
	for i := range s.strips {
		s.strips[i].start += corner
	}
	return s, nil
}

// Pack copies the shape's elements of whole to packed, until either runs out,
// and returns their number.
func Pack[T any](s *Shape, packed, whole []T) int {
	n := 0
	for _, t := range s.strips {
		for i := 0; i < t.count && n < len(packed); i++ {
			if at := t.start + i*t.stride; t.run == 1 {
				packed[n] = whole[at]
				n++
			} else {
				n += copy(packed[n:], whole[at:at+t.run])
			}
		}
	}
	return n
}

// Unpack is the reverse of Pack.
func Unpack[T any](s *Shape, whole, packed []T) int {
	n := 0
	for _, t := range s.strips {
		for i := 0; i < t.count && n < len(packed); i++ {
			if at := t.start + i*t.stride; t.run == 1 {
				whole[at] = packed[n]
				n++
			} else {
				n += copy(whole[at:at+t.run], packed[n:])
			}
		}
	}
	return n
}
