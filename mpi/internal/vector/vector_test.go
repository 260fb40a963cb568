package vector

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSumsAreThoseOfThePlainLoop(t *testing.T) {
	t.Run("float64", func(t *testing.T) { checkSums(t, AddFloat64) })
	t.Run("float32", func(t *testing.T) { checkSums(t, AddFloat32) })
	t.Run("int64", func(t *testing.T) { checkSums(t, AddInt64) })
	t.Run("int32", func(t *testing.T) { checkSums(t, AddInt32) })
}

// checkSums adds stretches of every alignment and of lengths round each limit,
// and compares their surroundings too.
func checkSums[T float32 | float64 | int32 | int64](t *testing.T, addSlices func(acc, in []T)) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 1, 3, 4, 5, group - 1, group, group + 1, 5*group + 7, maxRun, 2*maxRun + group + 1} {
		for start := range 9 {
			acc, in := make([]T, start+n+group), make([]T, start+n+group)
			for i := range acc {
				acc[i], in[i] = T(random.Int64())/3, T(random.Int64())
			}
			want := slices.Clone(acc)
			for i := range n {
				want[start+i] += in[1+i]
			}
			addSlices(acc[start:start+n], in[1:])
			if !slices.Equal(acc, want) {
				t.Fatalf("%d elements from index %d: wrong sums, or a write outside them", n, start)
			}
		}
	}
}
