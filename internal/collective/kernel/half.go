package kernel

import (
	"math"
	"sync"

	"github.com/x448/float16"

	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// This file has the floats of 16 bits. Their arithmetic is that of float32, which holds each exactly.

// A Half converts one of the two formats. Narrowing rounds to the nearest, and to even between two.
type Half struct {
	Widen  func(uint16) float32
	Narrow func(float32) uint16
	// These do n elements, which is a positive multiple of halfGroup. They are nil without vectors.
	widenLoop  func(dst *float32, src *uint16, n int)
	narrowLoop func(dst *uint16, src *float32, n int)
}

const halfGroup = 8

// The formats.
var (
	Float16 = withHalfVectors(layout.Float16, Half{
		Widen:  func(bits uint16) float32 { return float16.Frombits(bits).Float32() },
		Narrow: func(f float32) uint16 { return float16.Fromfloat32(f).Bits() },
	})
	BFloat16 = withHalfVectors(layout.BFloat16, Half{
		Widen:  func(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) },
		Narrow: roundToBFloat16,
	})
)

func roundToBFloat16(f float32) uint16 {
	const quiet = 0x40
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return uint16(bits>>16) | quiet
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// HalfOf returns the format of such numbers, or nil.
func HalfOf(n layout.Number) *Half {
	switch n {
	case layout.Float16:
		return &Float16
	case layout.BFloat16:
		return &BFloat16
	}
	return nil
}

// WidenAll converts src into dst, which is as long.
func (h *Half) WidenAll(dst []float32, src []uint16) { convert(dst, src, h.widenLoop, h.Widen) }

// NarrowAll converts src into dst, which is as long.
func (h *Half) NarrowAll(dst []uint16, src []float32) { convert(dst, src, h.narrowLoop, h.Narrow) }

func convert[D, S uint16 | float32](dst []D, src []S, loop func(*D, *S, int), one func(S) D) {
	for loop != nil && len(dst) >= halfGroup {
		n := min(len(dst)&^(halfGroup-1), maxRun/4)
		loop(&dst[0], &src[:n][0], n)
		dst, src = dst[n:], src[n:]
	}
	for i := range dst {
		dst[i] = one(src[i])
	}
}

// A strip is what a kernel on halves works in.
type strip struct{ a, b [1024]float32 }

var strips = sync.Pool{New: func() any { return new(strip) }}

// withHalves adds the kernels on halves, which stand on those on float32.
func withHalves(t *table) *table {
	for _, n := range []layout.Number{layout.Float16, layout.BFloat16} {
		h := HalfOf(n)
		for _, op := range []reduction.Op{reduction.Sum, reduction.Prod, reduction.Min, reduction.Max} {
			t[op][n] = h.through(t[op][layout.Float32])
		}
		t[reduction.MinLoc][n], t[reduction.MaxLoc][n] = locate(h.Widen, -1), locate(h.Widen, +1)
	}
	for _, n := range []layout.Number{layout.Float16, layout.BFloat16, layout.UnknownFloat} {
		for _, op := range []reduction.Op{reduction.BitAnd, reduction.BitOr, reduction.BitXor} {
			t[op][n] = t[op][layout.Uint16]
		}
	}
	return t
}

// through returns the kernel that applies one on float32, and rounds each result.
func (h *Half) through(wide Func) Func {
	return func(dst, a, b []byte) {
		s := strips.Get().(*strip)
		defer strips.Put(s)
		for d, x, y := typed[uint16](dst, a, b); len(d) > 0; {
			n := min(len(d), len(s.a))
			h.WidenAll(s.a[:n], x[:n])
			h.WidenAll(s.b[:n], y[:n])
			wide(layout.Bytes(s.a[:n]), layout.Bytes(s.a[:n]), layout.Bytes(s.b[:n]))
			h.NarrowAll(d[:n], s.a[:n])
			d, x, y = d[n:], x[n:], y[n:]
		}
	}
}
