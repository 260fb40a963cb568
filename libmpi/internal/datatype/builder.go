package datatype

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// maxDepth bounds the recursion over a layout or a signature. A constructor adds at most
// three levels, or four for each dimension of an array.
const maxDepth = 1 << 18

// A builder has the steps of which every constructor is made. After an overflow their results
// have no data, and finish gives the error.
type builder struct{ arithmetic }

// repeat returns n copies of t, stride bytes apart.
func (b *builder) repeat(t Type, n, stride int) Type {
	if n == 0 {
		return Type{}
	}
	last := b.mul(n-1, stride)
	t.bounds = t.moved(&b.arithmetic, min(last, 0), max(last, 0))
	t.size = b.mul(n, t.size)
	if b.overflow {
		return Type{}
	}
	t.layout = t.layout.repeated(n, stride)
	t.depth++
	return t
}

// block returns n consecutive elements of t, the first at an offset.
func (b *builder) block(t *Type, n, offset int) Type {
	return b.shift(b.repeat(*t, n, t.Extent()), offset)
}

func (b *builder) shift(t Type, offset int) Type {
	t.bounds = t.moved(&b.arithmetic, offset, offset)
	if t.size > 0 {
		t.layout.offset += offset
	}
	return t
}

func (b *builder) resize(t Type, lb, extent int) Type {
	t.lb, t.ub = lb, b.add(lb, extent)
	t.markedLB, t.markedUB = true, true
	return t
}

// join returns the type that has the data of first and then that of second.
func (b *builder) join(first, second Type) Type {
	parts := [...]Type{first, second}
	return b.sequence(len(parts), func(i int) Type { return parts[i] })
}

// sequence returns the type that has the data of n parts, in order.
func (b *builder) sequence(n int, part func(i int) Type) Type {
	var (
		t      Type
		pieces pieceList
		terms  termList
	)
	for i := range n {
		p := part(i)
		t.size = b.add(t.size, p.size)
		if b.overflow {
			return Type{}
		}
		t.include(p.bounds)
		t.align, t.depth = max(t.align, p.align), max(t.depth, p.depth+1)
		pieces.add(p.layout)
		terms.add(&p)
	}
	t.layout, t.signature = pieces.joined(), terms.joined()
	return t
}

func (b *builder) finish(t Type) (*Type, error) {
	b.sub(t.ub, t.lb)
	b.sub(t.trueUB, t.trueLB)
	switch {
	case b.overflow:
		return nil, fault.New(abi.ERR_VALUE_TOO_LARGE, "the size or the bounds of the new datatype do not fit in 64 bits")
	case t.depth > maxDepth:
		return nil, fault.New(abi.ERR_TYPE, "the new datatype has more than %d levels: list its parts in one struct instead", maxDepth)
	}
	return &t, nil
}
