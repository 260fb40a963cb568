package mpi

import (
	"cmp"

	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/mpi/internal/vector"
)

// An Op is the operation of a reduction. It combines each element of in into
// the same element of acc, which is as long.
//
// It must be associative, but need not be commutative: acc always comes from
// lower ranks than in. It may be given any stretch of the vectors, even an empty
// one, so it must treat every element alike. It must not write to in, keep either
// slice, or call a collective on the same communicator.
//
// Ranks that give different ones of this package's operations get ErrInvalid. A
// function of the program's own is compared with nothing, even if it calls one of them.
type Op[T any] func(acc, in []T)

// combine applies op to the memory of elements.
func (op Op[T]) combine(acc, in []byte) {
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

// Sum is the [Op] that adds. Integers wrap round.
func Sum[T Number](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Sum)
	}
	const worthVectors = 32
	if len(acc) >= worthVectors {
		switch numbers := any(acc).(type) {
		case []float64:
			vector.AddFloat64(numbers, any(in).([]float64))
			return
		case []float32:
			vector.AddFloat32(numbers, any(in).([]float32))
			return
		case []int64, []uint64, []int, []uint:
			vector.AddInt64(layout.As[int64](acc), layout.As[int64](in))
			return
		case []int32, []uint32:
			vector.AddInt32(layout.As[int32](acc), layout.As[int32](in))
			return
		}
	}
	for i, x := range in[:len(acc)] {
		acc[i] += x
	}
}

// Prod is the [Op] that multiplies.
func Prod[T Number](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Prod)
	}
	for i, x := range in[:len(acc)] {
		acc[i] *= x
	}
}

// Min is the [Op] that keeps the least. As with Go's min, a NaN wins.
func Min[T cmp.Ordered](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Min)
	}
	for i, x := range in[:len(acc)] {
		acc[i] = min(acc[i], x)
	}
}

// Max is the [Op] that keeps the greatest. As with Go's max, a NaN wins.
func Max[T cmp.Ordered](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Max)
	}
	for i, x := range in[:len(acc)] {
		acc[i] = max(acc[i], x)
	}
}

// BitAnd is the [Op] that keeps the bits that are set on every rank.
func BitAnd[T Integer](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.BitAnd)
	}
	for i, x := range in[:len(acc)] {
		acc[i] &= x
	}
}

// BitOr is the [Op] that keeps the bits that are set on any rank.
func BitOr[T Integer](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.BitOr)
	}
	for i, x := range in[:len(acc)] {
		acc[i] |= x
	}
}

// BitXor is the [Op] that keeps the bits that are set on an odd number of ranks.
func BitXor[T Integer](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.BitXor)
	}
	for i, x := range in[:len(acc)] {
		acc[i] ^= x
	}
}

// And is the [Op] that gives true if every rank does.
func And[T ~bool](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.And)
	}
	for i, x := range in[:len(acc)] {
		acc[i] = acc[i] && x
	}
}

// Or is the [Op] that gives true if any rank does.
func Or[T ~bool](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Or)
	}
	for i, x := range in[:len(acc)] {
		acc[i] = acc[i] || x
	}
}

// Xor is the [Op] that gives true if an odd number of ranks do.
func Xor[T ~bool](acc, in []T) {
	if len(acc) == 0 {
		reduction.Answer(reduction.Xor)
	}
	for i, x := range in[:len(acc)] {
		acc[i] = acc[i] != x
	}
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
	for i, x := range in[:len(acc)] {
		if x.beats(acc[i], -1) {
			acc[i] = x
		}
	}
}

// MaxLoc is the [Op] that keeps the greatest value and, among equals, the least
// index. As in [Max], a NaN wins.
func MaxLoc[T cmp.Ordered](acc, in []Located[T]) {
	if len(acc) == 0 {
		reduction.Answer(reduction.MaxLoc)
	}
	for i, x := range in[:len(acc)] {
		if x.beats(acc[i], +1) {
			acc[i] = x
		}
	}
}

// beats reports whether a lies further than b in the given direction.
func (a Located[T]) beats(b Located[T], direction int) bool {
	order := cmp.Compare(a.Value, b.Value)
	switch {
	case order == 0:
		return a.Index < b.Index
	case a.Value < b.Value || a.Value > b.Value:
		return order == direction
	}
	return order < 0 // one is a NaN, which Compare puts first
}
