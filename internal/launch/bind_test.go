package launch

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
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

func TestRanksAreBoundFromBeforeTheyStart(t *testing.T) {
	cpus := allowedCPUs()
	if runtime.GOOS != "linux" || len(cpus) < 2 {
		testenv.Unavailable(t, "binding needs Linux and two CPUs")
	}
	var own []string
	for _, cpu := range cpus {
		own = append(own, fmt.Sprintf("1 [%d]", cpu))
	}
	all := []string{fmt.Sprint(len(cpus), cpus)}

	c := playing(len(cpus), "cpus")
	launch(t, c).prints(t, slices.Repeat(all, c.Ranks)...)
	c.Bind = true
	launch(t, c).prints(t, own...)
	c.Ranks++
	launch(t, c).prints(t, slices.Repeat(all, c.Ranks)...)
}
