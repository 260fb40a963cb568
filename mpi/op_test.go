package mpi_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// checkOp also repeats the vectors, to reach any path that long ones take.
func checkOp[T any](t *testing.T, name string, op mpi.Op[T], acc, in, want []T) {
	t.Helper()
	for _, times := range []int{1, 41} {
		got := slices.Repeat(acc, times)
		op(got, slices.Repeat(in, times))
		if fmt.Sprint(got) != fmt.Sprint(slices.Repeat(want, times)) { // as text, a NaN equals itself
			t.Errorf("%s(%v, %v) repeated %d times gives %v, want %v", name, acc, in, times, got, want)
		}
	}
}

func TestThePredefinedOperations(t *testing.T) {
	type celsius float64
	nan := math.NaN()
	checkOp(t, "Sum", mpi.Sum, []float64{1, 2}, []float64{0.5, -4}, []float64{1.5, -2})
	checkOp(t, "Sum", mpi.Sum, []float32{1, 2}, []float32{0.5, -4}, []float32{1.5, -2})
	checkOp(t, "Sum", mpi.Sum, []celsius{1, 2}, []celsius{0.5, -4}, []celsius{1.5, -2})
	checkOp(t, "Sum", mpi.Sum, []uint8{200}, []uint8{100}, []uint8{44})
	checkOp(t, "Prod", mpi.Prod, []complex128{1i, 2}, []complex128{1i, 3}, []complex128{-1, 6})
	checkOp(t, "Min", mpi.Min, []float64{1, 5, nan, 1}, []float64{2, 4, 1, nan}, []float64{1, 4, nan, nan})
	checkOp(t, "Max", mpi.Max, []float64{1, 5, nan, 1}, []float64{2, 4, 1, nan}, []float64{2, 5, nan, nan})
	checkOp(t, "BitAnd", mpi.BitAnd, []int{0b1100}, []int{0b1010}, []int{0b1000})
	checkOp(t, "BitOr", mpi.BitOr, []int{0b1100}, []int{0b1010}, []int{0b1110})
	checkOp(t, "BitXor", mpi.BitXor, []int{0b1100}, []int{0b1010}, []int{0b0110})

	p, q := []bool{true, true, false, false}, []bool{true, false, true, false}
	checkOp(t, "And", mpi.And, p, q, []bool{true, false, false, false})
	checkOp(t, "Or", mpi.Or, p, q, []bool{true, true, true, false})
	checkOp(t, "Xor", mpi.Xor, p, q, []bool{false, true, true, false})

	type at = []mpi.Located[float64]
	a, b := at{{1, 7}, {2, 7}, {nan, 7}, {nan, 7}}, at{{2, 3}, {2, 3}, {2, 3}, {nan, 3}}
	for range 2 {
		checkOp(t, "MinLoc", mpi.MinLoc, a, b, at{{1, 7}, {2, 3}, {nan, 7}, {nan, 3}})
		checkOp(t, "MaxLoc", mpi.MaxLoc, a, b, at{{2, 3}, {2, 3}, {nan, 7}, {nan, 3}})
		a, b = b, a
	}
}
