package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func TestDimsAreAsEvenAsCanBe(t *testing.T) {
	for _, c := range []struct {
		size       int
		dims, want []int
	}{
		{6, []int{0, 0}, []int{3, 2}},
		{7, []int{0, 0}, []int{7, 1}},
		{6, []int{0, 3, 0}, []int{2, 3, 1}},
		{72, []int{0, 0}, []int{9, 8}},
		{360, []int{0, 0, 0}, []int{10, 6, 6}},
		{3600, []int{0, 0, 0, 0}, []int{10, 10, 6, 6}},
		{4620, []int{0, 0, 0}, []int{22, 15, 14}},
		{12, make([]int, 6), []int{3, 2, 2, 1, 1, 1}},
		{125, []int{0, 0, 0}, []int{5, 5, 5}},
		{1, []int{0, 0}, []int{1, 1}},
		{math.MaxInt32, []int{0, 0}, []int{math.MaxInt32, 1}},
		{7, []int{0, 3, 0}, nil},
		{6, []int{3, 1}, nil},
		{6, []int{-2, 0}, nil},
		{0, []int{0}, nil},
	} {
		got, err := mpi.Dims(c.size, c.dims)
		if !slices.Equal(got, c.want) || errors.Is(err, mpi.ErrInvalid) != (c.want == nil) {
			t.Errorf("Dims(%d, %v) = %v, %v; want %v", c.size, c.dims, got, err, c.want)
		}
	}
}

// The grid's rows wrap round, and its columns do not:
//
//	0 1 2
//	3 4 5
func TestAGridKnowsItsCoordinatesNeighboursAndRows(t *testing.T) {
	const null = mpi.ProcNull
	mpitest.Run(t, 7, func(ctx context.Context, world *mpi.Comm) error {
		made, err := world.Cart(ctx, []int{2, 3}, []bool{false, true})
		if err != nil || world.Rank() == 6 {
			return errors.Join(err, hasMembers(ctx, made))
		}
		grid, err := made.Dup(ctx)
		if err != nil {
			return err
		}
		me := grid.Rank()
		coords, err := grid.CartCoords(me)
		wrapped, rankErr := grid.CartRank([]int{me / 3, me%3 - 6})
		_, outside := grid.CartRank([]int{2, 0})
		errs := errors.Join(err, rankErr, sameElements(append(coords, wrapped), []int{me / 3, me % 3, me}), failsWith(outside, mpi.ErrInvalid))

		for _, s := range []struct {
			axis, distance int
			sources, dests []int
		}{
			{0, 1, []int{null, null, null, 0, 1, 2}, []int{3, 4, 5, null, null, null}},
			{1, -1, []int{1, 2, 0, 4, 5, 3}, []int{2, 0, 1, 5, 3, 4}},
			{1, math.MaxInt, []int{2, 0, 1, 5, 3, 4}, []int{1, 2, 0, 4, 5, 3}},
			{0, math.MinInt, slices.Repeat([]int{null}, 6), slices.Repeat([]int{null}, 6)},
		} {
			source, dest, err := grid.CartShift(s.axis, s.distance)
			errs = errors.Join(errs, err, sameElements([]int{source, dest}, []int{s.sources[me], s.dests[me]}))
		}

		row, rowErr := grid.CartSub(ctx, []bool{false, true})
		column, columnErr := grid.CartSub(ctx, []bool{true, false})
		dims, periodic, err := row.CartShape()
		return errors.Join(errs, rowErr, columnErr, err, sameElements(dims, []int{3}), sameElements(periodic, []bool{true}),
			hasMembers(ctx, row, me/3*3, me/3*3+1, me/3*3+2), hasMembers(ctx, column, me%3, me%3+3))
	})
}

func TestABadGridIsRefused(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		for _, dims := range [][]int{{3}, {0}, {-1, -2}, {2, math.MaxInt}, {1 + world.Rank()}} {
			if _, err := world.Cart(ctx, dims, nil); !errors.Is(err, mpi.ErrInvalid) {
				return fmt.Errorf("dimensions %v: %w", dims, failsWith(err, mpi.ErrInvalid))
			}
		}
		line, errs := world.Cart(ctx, []int{2}, nil)
		_, periodic := world.Cart(ctx, []int{2}, []bool{true, true})
		_, _, noGrid := world.CartShift(0, 1)
		_, _, axis := line.CartShift(1, 1)
		_, rank := line.CartCoords(2)
		_, coords := line.CartRank(nil)
		_, keep := line.CartSub(ctx, nil)
		for _, err := range []error{periodic, noGrid, axis, rank, coords, keep} {
			errs = errors.Join(errs, failsWith(err, mpi.ErrInvalid))
		}
		return errs
	})
}
