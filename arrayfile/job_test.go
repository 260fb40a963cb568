package arrayfile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// job runs body on each rank. The helpers here panic, which fails the test and ends the other ranks.
func job(t *testing.T, ranks int, body func(ctx context.Context, c *mpi.Comm)) {
	t.Helper()
	mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) error {
		body(ctx, c)
		return nil
	}, mpitest.Options(mpi.WithLogLevel(slog.LevelError)))
}

func must(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

func get[T any](v T, err error) T {
	must(err)
	return v
}

func equal[T any](what string, want, got T) {
	if diff := cmp.Diff(want, got); diff != "" {
		panic(fmt.Sprintf("%s (-want +got):\n%s", what, diff))
	}
}

func fails(err, cause error, text string) {
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), text) {
		panic(fmt.Sprintf("got the error %v; want %v, with %q", err, cause, text))
	}
}

func namesIn(dir string) (names []string) {
	for _, e := range get(os.ReadDir(dir)) {
		names = append(names, e.Name())
	}
	return names
}

// small is the host's disk with chunks of a few bytes, so that a small array takes many rounds.
func small(chunk int) disk { return disk{chunk, host.open} }

// blockOf divides an array among a grid of ranks, as evenly as can be.
func blockOf(rank int, global, grid []int, ghost int) Block {
	n := len(global)
	b := Block{Global: global, Offset: make([]int, n), Size: make([]int, n), Ghost: make([]int, n)}
	for d := n - 1; d >= 0; d-- {
		at := rank % grid[d]
		rank /= grid[d]
		b.Offset[d], b.Ghost[d] = global[d]*at/grid[d], ghost
		b.Size[d] = global[d]*(at+1)/grid[d] - b.Offset[d]
	}
	return b
}

// cellsOf returns a block's slice. Each cell has the value for its index in the array, but for the
// ghost cells beyond the edges, and unless inner is set the other ghost cells, which have that for -1.
func cellsOf[T any](b Block, inner bool, value func(index int) T) []T {
	cells := []T{}
	var fill func(d, index int, known bool)
	fill = func(d, index int, known bool) {
		if d == len(b.Global) {
			if !known {
				index = -1
			}
			cells = append(cells, value(index))
			return
		}
		for i := b.Offset[d] - b.Ghost[d]; i < b.Offset[d]+b.Size[d]+b.Ghost[d]; i++ {
			own := i >= b.Offset[d] && i < b.Offset[d]+b.Size[d]
			fill(d+1, index*b.Global[d]+i, known && (own || inner && i >= 0 && i < b.Global[d]))
		}
	}
	fill(0, 0, true)
	return cells
}

func asInt32(index int) int32 { return int32(index) }

func blank[T any](b Block, value func(int) T) []T {
	return cellsOf(b, false, func(int) T { return value(-1) })
}

// whole returns all the cells of an array.
func whole[T any](global []int, value func(int) T) []T {
	return cellsOf(Block{Global: global, Offset: make([]int, len(global)), Size: global, Ghost: make([]int, len(global))}, false, value)
}
