package strided

import (
	"errors"
	"math"
	"slices"
)

// A Record is a Shape as a checkpoint stores it.
type Record struct {
	// At each of Starts there are Count blocks of Run elements, Stride apart.
	Count, Run, Stride int
	Starts             []int
	// Runs, if there are any, has the length of the one block at each start, in the place of Run.
	Runs []int
}

func (s *Shape) record() *Record {
	r := &Record{Count: s.count, Run: s.run, Stride: s.stride}
	for i := range s.strips() {
		r.Starts = append(r.Starts, s.start(i))
		if s.uneven() {
			r.Runs = append(r.Runs, s.runOf(i))
		}
	}
	return r
}

// Equal reports whether two records, which may be nil, are the same.
func (r *Record) Equal(other *Record) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.Count == other.Count && r.Run == other.Run && r.Stride == other.Stride &&
		slices.Equal(r.Starts, other.Starts) && slices.Equal(r.Runs, other.Runs)
}

var errRecord = errors.New("the blocks of the view do not span its memory")

// shape returns the shape of a record that cannot be trusted, which must span so many elements.
func (r *Record) shape(span int) (s Shape, err error) {
	first := 0
	switch {
	case len(r.Runs) > 0:
		s, first, err = Blocks(span, r.Starts, r.Runs)
	case r.Count == 1:
		s, first, err = Blocks(span, r.Starts, slices.Repeat([]int{r.Run}, len(r.Starts)))
	default:
		s, err = r.strips(span)
	}
	if err == nil && (first != 0 || s.span != span) {
		err = errRecord
	}
	return s, err
}

func (r *Record) strips(span int) (Shape, error) {
	s, err := Vector(span, r.Count, r.Run, r.Stride)
	switch {
	case err != nil:
		return Shape{}, err
	case s.Contiguous() || len(r.Starts) == 0 || r.Starts[0] != 0 || !slices.IsSorted(r.Starts):
		return Shape{}, errRecord
	case len(r.Starts) == 1:
		return s, nil
	case s.len > math.MaxInt/len(r.Starts):
		return Shape{}, errTooMany
	}
	// These are the strips of a box, of which each ends before the next begins.
	for i, start := range r.Starts[1:] {
		if start-r.Starts[i] < s.span || start > span-s.span {
			return Shape{}, errRecord
		}
	}
	s.list = &list{starts: slices.Clone(r.Starts)}
	s.len *= len(r.Starts)
	s.span += r.Starts[len(r.Starts)-1]
	return s, nil
}
