package launch

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/launch/binding"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

func TestRanksAreBoundFromBeforeTheyStart(t *testing.T) {
	cpus := binding.Allowed()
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
