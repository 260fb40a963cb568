//go:build (amd64 || arm64) && !race

package kernel

import (
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

func vectorLoops() (loops []vectorLoop) {
	if !hasVectors {
		return nil
	}
	add := func(op reduction.Op, loop func(dst, a, b *byte, n int), numbers ...layout.Number) {
		loops = append(loops, vectorLoop{op, numbers, loop})
	}
	add(reduction.Sum, add8, layout.Int8, layout.Uint8)
	add(reduction.Sum, add16, layout.Int16, layout.Uint16)
	add(reduction.Sum, add32, layout.Int32, layout.Uint32)
	add(reduction.Sum, add64, layout.Int64, layout.Uint64)
	add(reduction.Sum, addFloat32, layout.Float32, layout.Complex64)
	add(reduction.Sum, addFloat64, layout.Float64, layout.Complex128)
	add(reduction.Prod, multiply8, layout.Int8, layout.Uint8)
	add(reduction.Prod, multiply16, layout.Int16, layout.Uint16)
	add(reduction.Prod, multiply32, layout.Int32, layout.Uint32)
	add(reduction.Prod, multiply64, layout.Int64, layout.Uint64)
	add(reduction.Prod, multiplyFloat32, layout.Float32)
	add(reduction.Prod, multiplyComplex64, layout.Complex64)
	add(reduction.Prod, multiplyFloat64, layout.Float64)
	add(reduction.Prod, multiplyComplex128, layout.Complex128)
	add(reduction.Min, minInt8, layout.Int8)
	add(reduction.Min, minUint8, layout.Uint8)
	add(reduction.Min, minInt16, layout.Int16)
	add(reduction.Min, minUint16, layout.Uint16)
	add(reduction.Min, minInt32, layout.Int32)
	add(reduction.Min, minUint32, layout.Uint32)
	add(reduction.Min, minInt64, layout.Int64)
	add(reduction.Min, minUint64, layout.Uint64)
	add(reduction.Min, minFloat32, layout.Float32)
	add(reduction.Min, minFloat64, layout.Float64)
	add(reduction.Max, maxInt8, layout.Int8)
	add(reduction.Max, maxUint8, layout.Uint8)
	add(reduction.Max, maxInt16, layout.Int16)
	add(reduction.Max, maxUint16, layout.Uint16)
	add(reduction.Max, maxInt32, layout.Int32)
	add(reduction.Max, maxUint32, layout.Uint32)
	add(reduction.Max, maxInt64, layout.Int64)
	add(reduction.Max, maxUint64, layout.Uint64)
	add(reduction.Max, maxFloat32, layout.Float32)
	add(reduction.Max, maxFloat64, layout.Float64)

	integers := []layout.Number{layout.Int8, layout.Int16, layout.Int32, layout.Int64, layout.Uint8, layout.Uint16, layout.Uint32, layout.Uint64}
	add(reduction.BitAnd, andBits, integers...)
	add(reduction.BitOr, orBits, integers...)
	add(reduction.BitXor, xorBits, integers...)
	add(reduction.And, andBits, layout.Bool)
	add(reduction.Or, orBits, layout.Bool)
	add(reduction.Xor, xorBits, layout.Bool)

	// The loops for locations keep the least of keys. Flipping bits turns an order round, or makes
	// it that of signed numbers.
	const sign = 1 << 63
	for i, number := range integers {
		shift, flip := uint64(64-8<<(i%4)), uint64(i/4)*sign
		add(reduction.MinLoc, func(dst, a, b *byte, n int) { locateIntegers(dst, a, b, n, flip, shift) }, number)
		add(reduction.MaxLoc, func(dst, a, b *byte, n int) { locateIntegers(dst, a, b, n, ^flip, shift) }, number)
	}
	for op, flip := range map[reduction.Op]uint64{reduction.MinLoc: 0, reduction.MaxLoc: sign} {
		add(op, func(dst, a, b *byte, n int) { locateFloat32(dst, a, b, n, flip>>32) }, layout.Float32)
		add(op, func(dst, a, b *byte, n int) { locateFloat64(dst, a, b, n, flip) }, layout.Float64)
	}
	return loops
}

func withHalfVectors(n layout.Number, h Half) Half {
	switch {
	case !hasVectors:
	case n == layout.Float16:
		h.widenLoop, h.narrowLoop = widenFloat16, narrowFloat16
	default:
		h.widenLoop, h.narrowLoop = widenBFloat16, narrowBFloat16
	}
	return h
}

func add8(dst, a, b *byte, n int)
func multiply8(dst, a, b *byte, n int)
func minInt8(dst, a, b *byte, n int)
func maxInt8(dst, a, b *byte, n int)
func minUint8(dst, a, b *byte, n int)
func maxUint8(dst, a, b *byte, n int)
func add16(dst, a, b *byte, n int)
func multiply16(dst, a, b *byte, n int)
func minInt16(dst, a, b *byte, n int)
func maxInt16(dst, a, b *byte, n int)
func minUint16(dst, a, b *byte, n int)
func maxUint16(dst, a, b *byte, n int)
func add32(dst, a, b *byte, n int)
func multiply32(dst, a, b *byte, n int)
func minInt32(dst, a, b *byte, n int)
func maxInt32(dst, a, b *byte, n int)
func minUint32(dst, a, b *byte, n int)
func maxUint32(dst, a, b *byte, n int)
func add64(dst, a, b *byte, n int)
func multiply64(dst, a, b *byte, n int)
func minInt64(dst, a, b *byte, n int)
func maxInt64(dst, a, b *byte, n int)
func minUint64(dst, a, b *byte, n int)
func maxUint64(dst, a, b *byte, n int)
func addFloat32(dst, a, b *byte, n int)
func multiplyFloat32(dst, a, b *byte, n int)
func minFloat32(dst, a, b *byte, n int)
func maxFloat32(dst, a, b *byte, n int)
func multiplyComplex64(dst, a, b *byte, n int)
func addFloat64(dst, a, b *byte, n int)
func multiplyFloat64(dst, a, b *byte, n int)
func minFloat64(dst, a, b *byte, n int)
func maxFloat64(dst, a, b *byte, n int)
func multiplyComplex128(dst, a, b *byte, n int)
func andBits(dst, a, b *byte, n int)
func orBits(dst, a, b *byte, n int)
func xorBits(dst, a, b *byte, n int)

func locateIntegers(dst, a, b *byte, n int, flip, shift uint64)
func locateFloat32(dst, a, b *byte, n int, flip uint64)
func locateFloat64(dst, a, b *byte, n int, flip uint64)

func widenFloat16(dst *float32, src *uint16, n int)
func widenBFloat16(dst *float32, src *uint16, n int)
func narrowFloat16(dst *uint16, src *float32, n int)
func narrowBFloat16(dst *uint16, src *float32, n int)
