package reduction_test

import (
	"testing"

	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/mpi"
)

func expect[T any](t *testing.T, f mpi.Op[T], want reduction.Op) {
	t.Helper()
	for range 2 { // the second answer is the remembered one
		if got := reduction.Of(f); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func expectOfIntegers[T mpi.Integer](t *testing.T) {
	expect(t, mpi.Sum[T], reduction.Sum)
	expect(t, mpi.Prod[T], reduction.Prod)
	expect(t, mpi.Min[T], reduction.Min)
	expect(t, mpi.Max[T], reduction.Max)
	expect(t, mpi.BitAnd[T], reduction.BitAnd)
	expect(t, mpi.BitOr[T], reduction.BitOr)
	expect(t, mpi.BitXor[T], reduction.BitXor)
	expect(t, mpi.MinLoc[T], reduction.MinLoc)
	expect(t, mpi.MaxLoc[T], reduction.MaxLoc)
}

type summer[T mpi.Number] struct{ op mpi.Op[T] }

func (summer[T]) builtin() mpi.Op[T] { return mpi.Sum[T] }
func (s summer[T]) sum(acc, in []T)  { s.op(acc, in) }

func TestBuiltinsAreKnownHoweverTheyAreInstantiated(t *testing.T) {
	type count uint16
	expect(t, mpi.Sum[float64], reduction.Sum)
	expect(t, mpi.Max[count], reduction.Max)
	expect(t, mpi.And[bool], reduction.And)
	expect(t, mpi.Or[bool], reduction.Or)
	expect(t, mpi.Xor[bool], reduction.Xor)
	expect(t, summer[complex64]{}.builtin(), reduction.Sum)
	expectOfIntegers[int](t)
	expectOfIntegers[count](t)
}

func Sum[T mpi.Number](acc, in []T) { mpi.Sum(acc, in) }

func wrap[T any](op mpi.Op[T]) mpi.Op[T] { return func(acc, in []T) { op(acc, in) } }

func expectWrappersToBeCustom[T mpi.Integer](t *testing.T) {
	expect(t, Sum[T], reduction.Custom)
	expect(t, func(acc, in []T) { mpi.Max(acc, in) }, reduction.Custom)
	expect(t, func(acc, in []T) { defer mpi.Max(acc, in) }, reduction.Custom)
	expect(t, func(acc, in []T) { acc[0] += in[0] }, reduction.Custom)
	expect(t, summer[T]{mpi.Sum[T]}.sum, reduction.Custom)
}

func TestTheProgramsFunctionsAreCustomWhateverTheyCall(t *testing.T) {
	expect(t, Sum[int], reduction.Custom)
	expect(t, func(acc, in []int) { mpi.Min(acc, in) }, reduction.Custom)
	expect(t, wrap(mpi.Sum[int]), reduction.Custom)
	expect(t, wrap(mpi.Max[int]), reduction.Custom)
	expectWrappersToBeCustom[int](t)
}

func TestAnOrdinaryFunctionIsNotCalled(t *testing.T) {
	expect(t, func(_, _ []int) { t.Error("it was called") }, reduction.Custom)
}

func TestAClosureStaysOnTheStack(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		calls := 0
		reduction.Of(func(_, _ []int) { calls++ })
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
