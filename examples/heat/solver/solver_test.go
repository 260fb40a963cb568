package solver_test

import (
	"context"
	"math"
	"testing"

	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/mpi"
)

func solve(t *testing.T, ranks int, cfg solver.Config) (result solver.Result, err error) {
	t.Helper()
	err = mpi.RunLocal(t.Context(), ranks, func(ctx context.Context, world *mpi.Comm) error {
		r, err := solver.Solve(ctx, world, cfg)
		if world.Rank() == 0 {
			result = r
		}
		return err
	})
	return result, err
}

func TestTheGridIsBitIdenticalForAnyNumberOfRanks(t *testing.T) {
	for _, size := range []int{1, 5, 23} {
		cfg := solver.Config{Size: size, Tolerance: 1e-9, MaxIterations: 1000}
		want, err := solve(t, 1, cfg)
		if err != nil || !want.Converged {
			t.Fatalf("size %d on one rank: converged %v, %v", size, want.Converged, err)
		}
		for _, ranks := range []int{2, 3, 4, 7} {
			got, err := solve(t, ranks, cfg)
			if err != nil || got.Digest() != want.Digest() || got.Iterations != want.Iterations {
				t.Errorf("size %d on %d ranks: digest %s after %d iterations, %v; want %s after %d",
					size, ranks, got.Digest(), got.Iterations, err, want.Digest(), want.Iterations)
			}
		}
	}
}

// By symmetry, each edge of a square gives a quarter of its temperature to the
// centre. With three cells a side, the cold cell of the top edge takes a further
// 1/16 of the hot spot's.
func TestTheCentreHasTheExactTemperature(t *testing.T) {
	result, err := solve(t, 2, solver.Config{Size: 3, Tolerance: 1e-14, MaxIterations: 1000})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := result.Grid[4], 0.5/4+1.0/4-1.0/16; math.Abs(got-want) > 1e-12 {
		t.Errorf("the centre is at %v, want %v", got, want)
	}
}

func TestTheSolverStopsAtItsLimit(t *testing.T) {
	result, err := solve(t, 2, solver.Config{Size: 20, MaxIterations: 13})
	if err != nil || result.Converged || result.Iterations != 13 || result.Residual == 0 {
		t.Errorf("got %d iterations, residual %v, converged %v, %v", result.Iterations, result.Residual, result.Converged, err)
	}
}

func TestABadProblemIsRefused(t *testing.T) {
	for _, cfg := range []solver.Config{
		{Size: 0, MaxIterations: 1},
		{Size: solver.MaxSize + 1, MaxIterations: 1},
		{Size: 4, MaxIterations: 0},
		{Size: 4, MaxIterations: 1, Tolerance: -1},
		{Size: 4, MaxIterations: 1, Tolerance: math.NaN()},
	} {
		if _, err := solve(t, 1, cfg); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
}
