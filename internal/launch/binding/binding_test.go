package binding

import (
	"fmt"
	"testing"
)

func TestDealCPUs(t *testing.T) {
	cpus := []int{0, 4, 1, 5, 2, 6, 3, 7}
	for _, c := range []struct {
		ranks, turn int
		want        string
	}{
		{2, 1, "[[0 4 1 5] [2 6 3 7]]"},
		{3, 0, "[[0 4] [1 5] [2 6]]"},
		{3, 2, "[[2 6] [3 7] [0 4]]"},
		{8, 3, "[[0] [4] [1] [5] [2] [6] [3] [7]]"},
	} {
		if got := fmt.Sprint(dealCPUs(cpus, c.ranks, c.turn)); got != c.want {
			t.Errorf("%d ranks, turn %d: got %s, want %s", c.ranks, c.turn, got, c.want)
		}
	}
}
