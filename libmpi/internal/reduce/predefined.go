package reduce

import (
	"cmp"

	"github.com/railyard-mpi/railyard/mpi"
)

// bySize has families under the sizes of their types.
type bySize [17]*family

// The families of the predefined types. Package mpi's own operations serve wherever Go has the type,
// since a collective runs those with vector instructions, and checks that the ranks agree on them.
var (
	signed   = bySize{1: integers[int8](), 2: integers[int16](), 4: integers[int32](), 8: integers[int64](), 16: wideIntegers}
	unsigned = bySize{1: integers[uint8](), 2: integers[uint16](), 4: integers[uint32](), 8: integers[uint64]()}
	logical  = bySize{
		1: unsigned[1].only(And, Or, Xor), 2: signed[2].only(And, Or, Xor), 4: signed[4].only(And, Or, Xor),
		8: signed[8].only(And, Or, Xor), 16: signed[16].only(And, Or, Xor),
	}
	plainBytes = unsigned[1].only(BitAnd, BitOr, BitXor)

	half, bfloat = reals[mpi.Float16](), reals[mpi.BFloat16]()
	floats       = bySize{4: reals[float32](), 8: reals[float64]()}

	// complexes has them under the family of their parts, whose sum serves for theirs.
	complexes = map[*family]*family{
		half:       {Sum: half[Sum], Prod: of(multiplyComplexHalves)},
		floats[4]:  {Sum: floats[4][Sum], Prod: of(mpi.Prod[complex64])},
		floats[8]:  {Sum: floats[8][Sum], Prod: of(mpi.Prod[complex128])},
		longDouble: {Sum: longDouble[Sum], Prod: longDoubleComplexProd},
		quad:       {Sum: quad[Sum], Prod: quadComplexProd},
	}

	// pairs has them under the families of the value and the index.
	pairs = map[[2]*family]*family{
		{signed[2], signed[4]}:  locations[int16, int32](),
		{signed[4], signed[4]}:  locations[int32, int32](),
		{signed[8], signed[4]}:  locations[int64, int32](),
		{floats[4], signed[4]}:  locations[float32, int32](),
		{floats[8], signed[4]}:  locations[float64, int32](),
		{floats[4], floats[4]}:  locations[float32, float32](),
		{floats[8], floats[8]}:  locations[float64, float64](),
		{longDouble, signed[4]}: longDoubleLocations,
		{quad, signed[4]}:       quadLocations,
	}

	replace = of(func(acc, in []byte) { copy(acc, in) })
	keep    = of(func(_, _ []byte) {})
)

func (f *family) only(ops ...Op) *family {
	part := new(family)
	for _, op := range ops {
		part[op] = f[op]
	}
	return part
}

func reals[T mpi.Integer | ~float32 | ~float64]() *family {
	return &family{Sum: of(mpi.Sum[T]), Prod: of(mpi.Prod[T]), Min: of(mpi.Min[T]), Max: of(mpi.Max[T])}
}

func integers[T mpi.Integer]() *family {
	f := reals[T]()
	f[BitAnd], f[BitOr], f[BitXor] = of(mpi.BitAnd[T]), of(mpi.BitOr[T]), of(mpi.BitXor[T])
	f[And], f[Or], f[Xor] = of(and[T]), of(or[T]), of(xor[T])
	return f
}

// The logical operations take anything but 0 for true, and give 1 for it.

func and[T mpi.Integer](acc, in []T) {
	for i, x := range in[:len(acc)] {
		acc[i] = truth[T](acc[i] != 0 && x != 0)
	}
}

func or[T mpi.Integer](acc, in []T) {
	for i, x := range in[:len(acc)] {
		acc[i] = truth[T](acc[i]|x != 0)
	}
}

func xor[T mpi.Integer](acc, in []T) {
	for i, x := range in[:len(acc)] {
		acc[i] = truth[T]((acc[i] != 0) != (x != 0))
	}
}

func truth[T mpi.Integer](b bool) T {
	if b {
		return 1
	}
	return 0
}

func multiplyComplexHalves(acc, in [][2]mpi.Float16) {
	widen := func(z [2]mpi.Float16) complex64 { return complex(z[0].Float32(), z[1].Float32()) }
	for i := range acc {
		z := widen(acc[i]) * widen(in[i])
		acc[i] = [2]mpi.Float16{mpi.NewFloat16(real(z)), mpi.NewFloat16(imag(z))}
	}
}

// locations returns the family of a packed pair. No Go struct will do for that, since it has no
// padding. As in package mpi a NaN wins, and among equal values the lower index does.
func locations[V, I cmp.Ordered]() *family {
	indexAt := sizeOf[V]()
	size := indexAt + sizeOf[I]()
	keeping := func(direction int) Operation {
		return ofRecords(size, func(acc, in []byte) {
			for ; len(acc) > 0; acc, in = acc[size:], in[size:] {
				held, offered := load[V](acc), load[V](in)
				order := cmp.Compare(offered, held)
				switch {
				case order == 0:
					order = cmp.Compare(load[I](acc[indexAt:]), load[I](in[indexAt:]))
				case offered < held || offered > held:
					order *= direction
				default: // One is a NaN, which Compare puts first.
					order = -order
				}
				if order > 0 {
					copy(acc[:size], in)
				}
			}
		})
	}
	return &family{MinLoc: keeping(-1), MaxLoc: keeping(+1)}
}
