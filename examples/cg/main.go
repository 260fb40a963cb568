// Cg solves a sparse system of equations, Poisson's on a square, by conjugate
// gradients. Each rank holds a block of the matrix's rows. To multiply, it gets the
// elements that it lacks from its neighbours in a graph communicator, and works on
// its interior rows while those travel.
//
//	railyard run -n 4 ./examples/cg
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	maxSide = 1 << 12
	// The solver stops when the residual has shrunk by this factor.
	tolerance = 1e-10
)

func main() {
	side := flag.Int("side", 200, "the number of points along each side of the square")
	flag.Parse()

	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if *side < 1 || *side > maxSide {
			return fmt.Errorf("-side is %d, and must be from 1 to %d", *side, maxSide)
		}
		unknowns := *side * *side
		a, err := newMatrix(ctx, world, unknowns, poisson(*side))
		if err != nil {
			return err
		}
		x, iterations, err := solve(ctx, a, slices.Repeat([]float64{1}, len(a.rows)))
		if err != nil {
			return err
		}
		peak, err := mpi.AllreduceOne(ctx, world, slices.Max(append(x, 0)), mpi.Max)
		if err == nil && world.Rank() == 0 {
			fmt.Printf("%d unknowns, %d iterations, peak %.6g\n", unknowns, iterations, peak)
		}
		return err
	})
}

// poisson returns the rows of the five-point stencil on a square.
func poisson(side int) func(i int) []entry {
	return func(i int) []entry {
		row := []entry{{i, 4}}
		for _, step := range [][2]int{{-1, 0}, {0, -1}, {0, 1}, {1, 0}} {
			y, x := i/side+step[0], i%side+step[1]
			if y >= 0 && y < side && x >= 0 && x < side {
				row = append(row, entry{y*side + x, -1})
			}
		}
		return row
	}
}

// solve returns this rank's block of the x for which a·x is b. The matrix must be
// symmetric and positive definite. Every rank gets the same bits from a sum, so all
// stop at the same iteration. Those bits may differ if the ranks are placed otherwise.
func solve(ctx context.Context, a *matrix, b []float64) (x []float64, iterations int, err error) {
	x = make([]float64, len(b))
	residual, direction, product := slices.Clone(b), slices.Clone(b), make([]float64, len(b))
	square, err := dot(ctx, a.comm, residual, residual)
	if err != nil {
		return nil, 0, err
	}
	for goal := square * tolerance * tolerance; square > goal; iterations++ {
		if iterations > 2*a.size {
			return nil, 0, fmt.Errorf("the residual is still %g after %d iterations", math.Sqrt(square), iterations)
		}
		if err := a.multiply(ctx, product, direction); err != nil {
			return nil, 0, err
		}
		curvature, err := dot(ctx, a.comm, direction, product)
		if err != nil {
			return nil, 0, err
		}
		step := square / curvature
		for i := range x {
			x[i] += step * direction[i]
			residual[i] -= step * product[i]
		}
		next, err := dot(ctx, a.comm, residual, residual)
		if err != nil {
			return nil, 0, err
		}
		for i := range direction {
			direction[i] = residual[i] + next/square*direction[i]
		}
		square = next
	}
	return x, iterations, nil
}

// dot returns the inner product of two vectors, of which each rank gives its blocks.
func dot(ctx context.Context, c *mpi.Comm, u, v []float64) (float64, error) {
	sum := 0.0
	for i := range u {
		sum += u[i] * v[i]
	}
	return mpi.AllreduceOne(ctx, c, sum, mpi.Sum)
}
