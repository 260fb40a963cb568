package reduce

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/mpi"
)

func scalar(kind datatype.Kind, size int) *datatype.Basic {
	return &datatype.Basic{Kind: kind, Size: size}
}

var (
	floatTypes = []*datatype.Basic{
		scalar(datatype.Half, 2), scalar(datatype.BFloat, 2), scalar(datatype.Float, 4), scalar(datatype.Float, 8),
		scalar(datatype.CLongDouble(), 16), scalar(datatype.Quad, 16),
	}
	int32Type = scalar(datatype.Signed, 4)
)

// encode packs numbers of a type. A complex number or a pair takes two.
func encode(b *datatype.Basic, values ...float64) (packed []byte) {
	for i, v := range values {
		switch {
		case b.Kind == datatype.Pair && i%2 == 1:
			packed = append(packed, encode(b.Index, v)...)
		case b.Value != nil:
			packed = append(packed, encode(b.Value, v)...)
		default:
			low, high := bitsOf(b, v)
			packed = append(packed, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high)[:b.Size]...)
		}
	}
	return packed
}

func bitsOf(b *datatype.Basic, v float64) (low, high uint64) {
	double := math.Float64bits(v)
	sign, exponent, fraction := double>>63, double>>52&0x7ff-1023+16383, double&(1<<52-1)
	if math.IsNaN(v) {
		exponent = 0x7fff
	}
	switch {
	case v == 0:
		return 0, 0
	case b.Kind == datatype.Half:
		return uint64(mpi.NewFloat16(float32(v))), 0
	case b.Kind == datatype.BFloat:
		return uint64(mpi.NewBFloat16(float32(v))), 0
	case b.Kind == datatype.Float && b.Size == 4:
		return uint64(math.Float32bits(float32(v))), 0
	case b.Kind == datatype.Float:
		return double, 0
	case b.Kind == datatype.LongDouble:
		return 1<<63 | fraction<<11, sign<<15 | exponent
	case b.Kind == datatype.Quad:
		return fraction << 60, sign<<63 | exponent<<48 | fraction>>4
	}
	return uint64(int64(v)), uint64(int64(v) >> 63)
}

// check repeats the operands so that the vector loops run, and puts them at odd addresses.
func check(t *testing.T, op Op, b *datatype.Basic, acc, in, want []float64) {
	t.Helper()
	operation, defined := For(op, b)
	if !defined {
		t.Fatalf("%v is not defined on %+v", op, b)
	}
	misaligned := func(values []float64) []byte {
		return append([]byte{0}, encode(b, slices.Repeat(values, 33)...)...)[1:]
	}
	got := misaligned(acc)
	operation.Combine(got, misaligned(in))
	if !bytes.Equal(got, misaligned(want)) {
		t.Errorf("%v of %v and %v as %+v is %x, want %x", op, acc, in, b, got[:len(got)/33], encode(b, want...))
	}
}

type v = []float64

func TestIntegers(t *testing.T) {
	for _, size := range []int{1, 2, 4, 8, 16} {
		for _, kind := range []datatype.Kind{datatype.Signed, datatype.Unsigned, datatype.Logical} {
			b, acc, in := scalar(kind, size), v{6, 0, -2, 0, 4}, v{3, 5, 1, 0, 0}
			if kind == datatype.Unsigned && size == 16 {
				continue
			}
			check(t, And, b, acc, in, v{1, 0, 1, 0, 0})
			check(t, Or, b, acc, in, v{1, 1, 1, 0, 1})
			check(t, Xor, b, acc, in, v{0, 1, 0, 0, 1})
			if kind == datatype.Logical {
				continue
			}
			check(t, Sum, b, acc, in, v{9, 5, -1, 0, 4})
			check(t, Prod, b, acc, in, v{18, 0, -2, 0, 0})
			check(t, BitAnd, b, acc, in, v{2, 0, 0, 0, 0})
			check(t, BitOr, b, acc, in, v{7, 5, -1, 0, 4})
			check(t, BitXor, b, acc, in, v{5, 5, -1, 0, 4})
			less, greater := -2.0, 1.0
			if kind == datatype.Unsigned {
				less, greater = greater, less
			}
			check(t, Min, b, acc, in, v{3, 0, less, 0, 0})
			check(t, Max, b, acc, in, v{6, 5, greater, 0, 4})
		}
	}
}

func TestRealAndComplexNumbers(t *testing.T) {
	for _, b := range floatTypes {
		acc, in := v{1.5, -2, 3, 1}, v{2, 0.5, -1, 4}
		check(t, Sum, b, acc, in, v{3.5, -1.5, 2, 5})
		check(t, Prod, b, acc, in, v{3, -1, -3, 4})
		check(t, Min, b, acc, in, v{1.5, -2, -1, 1})
		check(t, Max, b, acc, in, v{2, 0.5, 3, 4})
		if b.Kind != datatype.BFloat {
			z := &datatype.Basic{Kind: datatype.Complex, Size: 2 * b.Size, Value: b}
			check(t, Sum, z, acc, in, v{3.5, -1.5, 2, 5})
			check(t, Prod, z, acc, in, v{4, -3.25, -7, 11})
		}
	}
}

func TestWideNumbersKeepMoreBitsThanADouble(t *testing.T) {
	for _, b := range floatTypes[4:] {
		sum, _ := For(Sum, b)
		got := encode(b, 1<<60)
		sum.Combine(got, encode(b, 1))
		sum.Combine(got, encode(b, -1<<60))
		if !bytes.Equal(got, encode(b, 1)) {
			t.Errorf("2^60 + 1 - 2^60 as %+v is %x", b, got)
		}
	}
}

func TestPairs(t *testing.T) {
	nan := math.NaN()
	integerTypes := []*datatype.Basic{scalar(datatype.Signed, 1), scalar(datatype.Signed, 2), int32Type, scalar(datatype.Signed, 8), scalar(datatype.Signed, 16)}
	var all []*datatype.Basic
	for _, value := range slices.Concat(integerTypes, floatTypes) {
		for _, index := range append(integerTypes, scalar(datatype.Unsigned, 8), value) {
			all = append(all, &datatype.Basic{Kind: datatype.Pair, Size: value.Size + index.Size, Value: value, Index: index})
		}
	}
	for _, b := range all {
		acc, in, least, greatest := v{-1, 7, 2, 7, -5, 1}, v{2, 3, 2, 3, -6, 2}, v{-1, 7, 2, 3, -6, 2}, v{2, 3, 2, 3, -5, 1}
		if b.Value.Kind != datatype.Signed {
			acc, in = append(acc, nan, 7, nan, 7), append(in, 2, 3, nan, 3)
			least, greatest = append(least, nan, 7, nan, 3), append(greatest, nan, 7, nan, 3)
		}
		for range 2 {
			check(t, MinLoc, b, acc, in, least)
			check(t, MaxLoc, b, acc, in, greatest)
			acc, in = in, acc
		}
	}
}

func TestReplaceAndNoOpTakeAnyType(t *testing.T) {
	check(t, Replace, int32Type, v{1}, v{2}, v{2})
	check(t, NoOp, int32Type, v{1}, v{2}, v{1})
	if _, defined := For(Replace, nil); !defined {
		t.Error("MPI_REPLACE is not defined on a mixture of types")
	}
}

func TestAnOperationIsDefinedOnlyOnItsTypes(t *testing.T) {
	for op, b := range map[Op]*datatype.Basic{
		User: int32Type, Sum: nil, Prod: scalar(datatype.Logical, 4), Max: scalar(datatype.Byte, 1), And: floatTypes[3], BitOr: floatTypes[4],
		Min: {Kind: datatype.Complex, Size: 16, Value: floatTypes[3]}, MinLoc: int32Type,
	} {
		if _, defined := For(op, b); defined {
			t.Errorf("%v is defined on %+v", op, b)
		}
	}
}
