package kernel

import (
	"cmp"

	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	ordered interface{ integer | float32 | float64 }
)

// portable returns the kernels that are plain loops.
func portable() *table {
	t := new(table)
	setIntegers[int8](t, layout.Int8)
	setIntegers[int16](t, layout.Int16)
	setIntegers[int32](t, layout.Int32)
	setIntegers[int64](t, layout.Int64)
	setIntegers[uint8](t, layout.Uint8)
	setIntegers[uint16](t, layout.Uint16)
	setIntegers[uint32](t, layout.Uint32)
	setIntegers[uint64](t, layout.Uint64)
	setOrdered[float32](t, layout.Float32)
	setOrdered[float64](t, layout.Float64)
	t[reduction.Sum][layout.Complex64], t[reduction.Prod][layout.Complex64] = sum[float32], complexProd[float32]
	t[reduction.Sum][layout.Complex128], t[reduction.Prod][layout.Complex128] = sum[float64], complexProd[float64]
	t[reduction.And][layout.Bool], t[reduction.Or][layout.Bool], t[reduction.Xor][layout.Bool] = and[uint8], or[uint8], xor[uint8]
	return t
}

func setOrdered[T ordered](t *table, n layout.Number) {
	t[reduction.Sum][n], t[reduction.Prod][n] = sum[T], prod[T]
	t[reduction.Min][n], t[reduction.Max][n] = least[T], greatest[T]
	same := func(v T) T { return v }
	t[reduction.MinLoc][n], t[reduction.MaxLoc][n] = locate(same, -1), locate(same, +1)
}

func setIntegers[T integer](t *table, n layout.Number) {
	setOrdered[T](t, n)
	t[reduction.BitAnd][n], t[reduction.BitOr][n], t[reduction.BitXor][n] = and[T], or[T], xor[T]
}

// typed returns a kernel's arguments as elements.
func typed[T any](dst, a, b []byte) (_, _, _ []T) {
	d := layout.As[T](dst)
	return d, layout.As[T](a)[:len(d)], layout.As[T](b)[:len(d)]
}

func sum[T ordered](dst, a, b []byte) {
	d, x, y := typed[T](dst, a, b)
	for i := range d {
		d[i] = x[i] + y[i]
	}
}

func prod[T ordered](dst, a, b []byte) {
	d, x, y := typed[T](dst, a, b)
	for i := range d {
		d[i] = x[i] * y[i]
	}
}

// complexProd multiplies in float64, as Go does. It rounds each product, so that no processor fuses
// it with the sum.
func complexProd[T float32 | float64](dst, a, b []byte) {
	d, x, y := typed[[2]T](dst, a, b)
	for i := range d {
		p, q, r, s := float64(x[i][0]), float64(x[i][1]), float64(y[i][0]), float64(y[i][1])
		d[i] = [2]T{T(float64(p*r) - float64(q*s)), T(float64(p*s) + float64(q*r))}
	}
}

func least[T ordered](dst, a, b []byte) {
	d, x, y := typed[T](dst, a, b)
	for i := range d {
		d[i] = min(x[i], y[i])
	}
}

func greatest[T ordered](dst, a, b []byte) {
	d, x, y := typed[T](dst, a, b)
	for i := range d {
		d[i] = max(x[i], y[i])
	}
}

func and[T integer](dst, a, b []byte) {
	d, x, y := typed[T](dst, a, b)
	for i := range d {
		d[i] = x[i] & y[i]
	}
}

func or[T integer](dst, a, b []byte) {
	d, x, y := typed[T](dst, a, b)
	for i := range d {
		d[i] = x[i] | y[i]
	}
}

func xor[T integer](dst, a, b []byte) {
	d, x, y := typed[T](dst, a, b)
	for i := range d {
		d[i] = x[i] ^ y[i]
	}
}

type located[T any] struct {
	value T
	index int
}

// locate returns the kernel that keeps the value whose key lies furthest in a direction.
func locate[T, K ordered](key func(T) K, direction int) Func {
	return func(dst, a, b []byte) {
		d, x, y := typed[located[T]](dst, a, b)
		for i := range d {
			if Beats(key(y[i].value), y[i].index, key(x[i].value), x[i].index, direction) {
				d[i] = y[i]
			} else {
				d[i] = x[i]
			}
		}
	}
}

// Beats reports whether a, at index i, lies further than b, at j, in the direction -1 or +1. A NaN
// lies furthest in both, and among equals the lower index wins.
func Beats[T cmp.Ordered](a T, i int, b T, j int, direction int) bool {
	order := cmp.Compare(a, b)
	switch {
	case order == 0:
		return i < j
	case a < b || a > b:
		return order == direction
	}
	return order < 0 // one is a NaN, which Compare puts first
}
