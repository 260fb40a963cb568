package main

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// relax solves a system serially, and by another method: that of Gauss and Seidel.
func relax(row func(int) []entry, b []float64) []float64 {
	x := make([]float64, len(b))
	for range 500 {
		for i := range x {
			miss := b[i]
			for _, e := range row(i) {
				miss -= e.value * x[e.column]
			}
			x[i] += miss / 4
		}
	}
	return x
}

func TestTheSolutionIsTheSerialOne(t *testing.T) {
	for name, c := range map[string]struct{ side, ranks int }{
		"one rank":                  {7, 1},
		"two ranks":                 {7, 2},
		"uneven blocks":             {7, 3},
		"blocks shorter than a row": {5, 9},
		"ranks without rows":        {2, 6},
		"one unknown":               {1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			b := make([]float64, c.side*c.side)
			for i := range b {
				b[i] = math.Sin(float64(i + 1))
			}
			blocks := make([][]float64, c.ranks)
			err := mpi.RunLocal(t.Context(), c.ranks, func(ctx context.Context, world *mpi.Comm) error {
				a, err := newMatrix(ctx, world, len(b), poisson(c.side))
				if err != nil {
					return err
				}
				first := []int{0}
				if err := mpi.Exscan(ctx, world, []int{len(a.rows)}, first, mpi.Sum); err != nil {
					return err
				}
				blocks[world.Rank()], _, err = solve(ctx, a, b[first[0]:][:len(a.rows)])
				return err
			})
			got, want := slices.Concat(blocks...), relax(poisson(c.side), b)
			if err != nil || !slices.EqualFunc(got, want, func(u, v float64) bool { return math.Abs(u-v) < 1e-8 }) {
				t.Errorf("got %v and the error %v, want %v", got, err, want)
			}
		})
	}
}
