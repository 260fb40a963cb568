package mpi

import (
	"cmp"

	"github.com/railyard-mpi/railyard/internal/collective/kernel"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// An Op is the operation of a reduction. It combines each element of in into
// the same element of acc, which is as long.
//
// It must be associative, but need not be commutative: acc always comes from
// lower ranks than in. It may be given any stretch of the vectors, even an empty
// one, so it must treat every element alike; but see [Records].
// It must not write to in, keep either slice, or call a collective on the same communicator.
//
// Ranks that give different ones of this package's operations get ErrInvalid. A
// function of the program's own is compared with nothing, even if it calls one of them.
// The ranks' elements must be of one size: [3]float64 does not stand for float64 in a reduction.
type Op[T any] func(acc, in []T)

// A combiner is an Op as a collective.Combiner.
type combiner[T any] Op[T]

// Combine applies op to the memory of elements.
func (op combiner[T]) Combine(acc, in []byte) {
	if n := layout.Count[T](acc); n > 0 {
		op(layout.Slice[T](acc, n), layout.Slice[T](in, n))
	}
}

// Integer is the types that [BitAnd], [BitOr] and [BitXor] take.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Number is the types that [Sum] and [Prod] take.
type Number interface {
	Integer | ~float32 | ~float64 | ~complex64 | ~complex128
}

// apply carries out one of the operations below, and reports whether it could. It cannot for strings.
func apply[T any](op reduction.Op, acc, in []T) bool {
	number := layout.Of[T]().Number
	if number == layout.UnknownFloat {
		number = layout.Uint16 // a collective refuses such a type, and here there is no way to
	}
	k := kernel.For(op, number)
	if k != nil {
		k(layout.Bytes(acc), layout.Bytes(acc), layout.Bytes(in[:len(acc)]))
	}
	return k != nil
}

// Sum is the [Op] that adds. Integers wrap round.
func Sum[T Number](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Sum)
	}
	apply(reduction.Sum, acc, in)
}

// Prod is the [Op] that multiplies.
func Prod[T Number](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Prod)
	}
	apply(reduction.Prod, acc, in)
}

// Min is the [Op] that keeps the least. As with Go's min, a NaN wins.
func Min[T cmp.Ordered](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Min)
	}
	if !apply(reduction.Min, acc, in) {
		for i, x := range in[:len(acc)] {
			acc[i] = min(acc[i], x)
		}
	}
}

// Max is the [Op] that keeps the greatest. As with Go's max, a NaN wins.
func Max[T cmp.Ordered](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Max)
	}
	if !apply(reduction.Max, acc, in) {
		for i, x := range in[:len(acc)] {
			acc[i] = max(acc[i], x)
		}
	}
}

// BitAnd is the [Op] that keeps the bits that are set on every rank.
func BitAnd[T Integer](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.BitAnd)
	}
	apply(reduction.BitAnd, acc, in)
}

// BitOr is the [Op] that keeps the bits that are set on any rank.
func BitOr[T Integer](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.BitOr)
	}
	apply(reduction.BitOr, acc, in)
}

// BitXor is the [Op] that keeps the bits that are set on an odd number of ranks.
func BitXor[T Integer](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.BitXor)
	}
	apply(reduction.BitXor, acc, in)
}

// And is the [Op] that gives true if every rank does.
func And[T ~bool](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.And)
	}
	apply(reduction.And, acc, in)
}

// Or is the [Op] that gives true if any rank does.
func Or[T ~bool](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Or)
	}
	apply(reduction.Or, acc, in)
}

// Xor is the [Op] that gives true if an odd number of ranks do.
func Xor[T ~bool](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Xor)
	}
	apply(reduction.Xor, acc, in)
}

// Located is a value and where it was found, such as a rank or a position.
type Located[T cmp.Ordered] struct {
	Value T
	Index int
}

// MinLoc is the [Op] that keeps the least value and, among equals, the least
// index. As in [Min], a NaN wins.
func MinLoc[T cmp.Ordered](acc, in []Located[T]) {
	if len(acc) == 0 {
		reduction.Answer(reduction.MinLoc)
	}
	locate(reduction.MinLoc, -1, acc, in)
}

// MaxLoc is the [Op] that keeps the greatest value and, among equals, the least
// index. As in [Max], a NaN wins.
func MaxLoc[T cmp.Ordered](acc, in []Located[T]) {
	if len(acc) == 0 {
		reduction.Answer(reduction.MaxLoc)
	}
	locate(reduction.MaxLoc, +1, acc, in)
}

func locate[T cmp.Ordered](op reduction.Op, direction int, acc, in []Located[T]) {
	if apply(op, acc, in) {
		return
	}
	for i, x := range in[:len(acc)] {
		if kernel.Beats(x.Value, x.Index, acc[i].Value, acc[i].Index, direction) {
			acc[i] = x
		}
	}
}
