package reduce

import (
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

	half, bfloat = reals[mpi.Float16](orderOfHalves[mpi.Float16]), reals[mpi.BFloat16](orderOfHalves[mpi.BFloat16])
	floats       = bySize{4: reals[float32](orderOf[float32]), 8: reals[float64](orderOf[float64])}

	// complexes has them under the family of their parts, whose sum serves for theirs.
	complexes = map[*family]*family{
		half:       {ops: ops{Sum: half.ops[Sum], Prod: of(multiplyComplexHalves)}},
		floats[4]:  {ops: ops{Sum: floats[4].ops[Sum], Prod: of(mpi.Prod[complex64])}},
		floats[8]:  {ops: ops{Sum: floats[8].ops[Sum], Prod: of(mpi.Prod[complex128])}},
		longDouble: {ops: ops{Sum: longDouble.ops[Sum], Prod: longDoubleComplexProd}},
		quad:       {ops: ops{Sum: quad.ops[Sum], Prod: quadComplexProd}},
	}

	replace = of(func(acc, in []byte) { copy(acc, in) })
	keep    = of(func(_, _ []byte) {})
)

func (f *family) only(kept ...Op) *family {
	part := new(family)
	for _, op := range kept {
		part.ops[op] = f.ops[op]
	}
	return part
}

func reals[T mpi.Integer | ~float32 | ~float64](order ordering) *family {
	return &family{ops{Sum: of(mpi.Sum[T]), Prod: of(mpi.Prod[T]), Min: of(mpi.Min[T]), Max: of(mpi.Max[T])}, order}
}

func integers[T mpi.Integer]() *family {
	f := reals[T](orderOf[T])
	f.ops[BitAnd], f.ops[BitOr], f.ops[BitXor] = of(mpi.BitAnd[T]), of(mpi.BitOr[T]), of(mpi.BitXor[T])
	f.ops[And], f.ops[Or], f.ops[Xor] = of(and[T]), of(or[T]), of(xor[T])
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
