package mpi_test

import (
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// shapes returns every descending list of count factors of n, none above limit.
func shapes(n, count, limit int) (all [][]int) {
	if count == 0 && n == 1 {
		return [][]int{nil}
	}
	for factor := 1; factor <= limit && count > 0; factor++ {
		if n%factor == 0 {
			for _, rest := range shapes(n/factor, count-1, factor) {
				all = append(all, append([]int{factor}, rest...))
			}
		}
	}
	return all
}

func TestNoShapeIsMoreEvenThanThatOfDims(t *testing.T) {
	for size := 1; size <= 800; size++ {
		for count := 1; count <= 5; count++ {
			got, err := mpi.Dims(size, make([]int, count))
			all := shapes(size, count, size)
			better := func(s []int) bool { return s[0]-s[count-1] < got[0]-got[count-1] }
			if !slices.ContainsFunc(all, func(s []int) bool { return slices.Equal(s, got) }) || slices.ContainsFunc(all, better) {
				t.Fatalf("%d ranks get %v of the shapes %v: %v", size, got, all, err)
			}
		}
	}
}

func TestDimsCopesWithManyFactors(t *testing.T) {
	for _, size := range []int{2095133040, 1 << 30, 1816214400, 1 << 20 * 2039} {
		for _, count := range []int{3, 7, 12, 40} {
			dims, err := mpi.Dims(size, make([]int, count))
			product := 1
			for _, n := range dims {
				product *= n
			}
			if err != nil || len(dims) != count || product != size {
				t.Errorf("%d ranks get %v: %v", size, dims, err)
			}
		}
	}
}
