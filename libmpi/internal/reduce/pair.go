package reduce

import (
	"cmp"
	"math/bits"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
)

// This file has MinLoc and MaxLoc. A packed pair has no padding, so no Go struct will do for one.
// As in package mpi a NaN wins, and among equal values the lower index does.

// An ordering compares the numbers that a and b start with. Its result is positive if a lies further
// in the direction -1 or +1, and 0 if the two are equal. A NaN lies furthest in both.
type ordering func(a, b []byte, direction int) int

// pairs has the family of each pair that has been used, under those of its value and its index.
var pairs sync.Map

func pairFamily(b *datatype.Basic) *family {
	value, index := familyOf(b.Value), familyOf(b.Index)
	if value == nil || index == nil || value.order == nil || index.order == nil {
		return nil
	}
	entry, _ := pairs.Load([2]*family{value, index})
	f, found := entry.(*family)
	if !found {
		f = &family{ops: ops{MinLoc: locating(b, value.order, index.order, -1), MaxLoc: locating(b, value.order, index.order, +1)}}
		pairs.Store([2]*family{value, index}, f)
	}
	return f
}

func locating(b *datatype.Basic, values, indexes ordering, direction int) Operation {
	size, indexAt := b.Size, b.Value.Size
	return ofRecords(size, func(acc, in []byte) {
		for ; len(acc) > 0; acc, in = acc[size:], in[size:] {
			order := values(in, acc, direction)
			if order > 0 || order == 0 && indexes(in[indexAt:], acc[indexAt:], -1) > 0 {
				copy(acc[:size], in)
			}
		}
	})
}

func further[T cmp.Ordered](a, b T, direction int) int {
	switch {
	case a > b:
		return direction
	case a < b:
		return -direction
	}
	return cmp.Compare(b, a) // They are equal, or one is a NaN, which Compare puts first.
}

func orderOf[T cmp.Ordered](a, b []byte, direction int) int {
	return further(load[T](a), load[T](b), direction)
}

func orderOfHalves[T interface{ Float32() float32 }](a, b []byte, direction int) int {
	return further(load[T](a).Float32(), load[T](b).Float32(), direction)
}

// A wideKey is a signed integer of 128 bits that sorts as a wide number does, unless that is a NaN.
type wideKey struct {
	low  uint64
	high int64
	nan  bool
}

func orderByKey(keyOf func([]byte) wideKey) ordering {
	return func(a, b []byte, direction int) int {
		x, y := keyOf(a), keyOf(b)
		if x.nan || y.nan {
			return truth[int](x.nan) - truth[int](y.nan)
		}
		return direction * cmp.Or(cmp.Compare(x.high, y.high), cmp.Compare(x.low, y.low))
	}
}

func integerKey(b []byte) wideKey { return wideKey{low: load[uint64](b), high: load[int64](b[8:])} }

func quadKey(b []byte) wideKey { return floatKey(load[uint64](b), load[uint64](b[8:])) }

// longDoubleKey widens x87's format to a quad. Its exponent is the same, and its fraction stores a leading 1.
func longDoubleKey(b []byte) wideKey {
	fraction := load[uint64](b) << 1
	return floatKey(fraction<<48, uint64(load[uint16](b[8:]))<<48|fraction>>16)
}

// floatKey takes the bits of a quad, which are a sign and a magnitude.
func floatKey(low, high uint64) wideKey {
	const sign, infinity = 1 << 63, 0x7fff << 48
	magnitude := high &^ sign
	nan := magnitude > infinity || magnitude == infinity && low != 0
	if high&sign != 0 {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		magnitude = -magnitude - borrow
	}
	return wideKey{low, int64(magnitude), nan}
}
