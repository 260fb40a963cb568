package mpi_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// hasNeighbors checks c's lists, and that messages follow them.
func hasNeighbors(ctx context.Context, c *mpi.Comm, sources, dests []int) error {
	gotSources, gotDests, err := c.Neighbors()
	heard := make([]int, len(sources))
	return errors.Join(err, sameElements(gotSources, sources), sameElements(gotDests, dests),
		mpi.NeighborAlltoall(ctx, c, slices.Repeat([]int{c.Rank()}, len(dests)), heard), sameElements(heard, sources))
}

func TestAGraphKeepsRepeatedEdgesAndLoops(t *testing.T) {
	sources, dests := [][]int{{2, 0}, {0, 2, 0}, {}, {}}, [][]int{{1, 0, 1}, {}, {1, 0}, {}}
	edges := [][]mpi.Edge{{{Source: 0, Dest: 1}}, nil, {{Source: 0, Dest: 0}}, {{Source: 2, Dest: 1}, {Source: 0, Dest: 1}, {Source: 2, Dest: 0}}}
	onRanks(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		from, to := sources[world.Rank()], dests[world.Rank()]
		lent := slices.Clone(from)
		graph, graphErr := world.Graph(ctx, lent, to)
		clear(lent)
		dup, dupErr := graph.Dup(ctx)
		split, splitErr := graph.Split(ctx, 0, 0)
		found, edgesErr := world.GraphFromEdges(ctx, edges[world.Rank()])
		return errors.Join(graphErr, dupErr, splitErr, edgesErr, hasNeighbors(ctx, graph, from, to), hasNeighbors(ctx, dup, from, to),
			hasNeighbors(ctx, found, slices.Sorted(slices.Values(from)), slices.Sorted(slices.Values(to))),
			failsWith(lastOf3(split.Neighbors()), mpi.ErrInvalid), failsWith(lastOf3(world.Neighbors()), mpi.ErrInvalid))
	})
}

func TestTheNeighborsOnAGridAreThoseAlongEachAxis(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		grid, err := world.Cart(ctx, []int{3, 1}, []bool{false, true})
		line, me := []int{mpi.ProcNull, 0, 1, 2, mpi.ProcNull}, world.Rank()
		want := []int{line[me], line[me+2], me, me}
		sources, dests, neighborsErr := grid.Neighbors()
		return errors.Join(err, neighborsErr, sameElements(sources, want), sameElements(dests, want))
	})
}

func TestOneRanksFaultInAGraphIsToldToAll(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		at := func(rank int, list ...int) []int {
			if world.Rank() != rank {
				return nil
			}
			return list
		}
		for _, lists := range [][2][]int{
			{nil, at(0, 1)}, {at(1, 0), nil}, {at(1, 0), at(0, 1, 1)}, {at(0, 1), at(0, 1)}, {at(2, 2), nil},
			{at(1, 3), nil}, {nil, at(2, -1)}, {at(0, mpi.ProcNull), at(0, mpi.ProcNull)},
		} {
			expectCause(t, lastOf2(world.Graph(ctx, lists[0], lists[1])), mpi.ErrInvalid, "Graph")
		}
		edges := []mpi.Edge{{Source: 0, Dest: 1}, {Source: 0, Dest: world.Rank() + 1}}
		expectCause(t, lastOf2(world.GraphFromEdges(ctx, edges)), mpi.ErrInvalid, "GraphFromEdges", "not from 0 to 2")
		empty, err := world.Graph(ctx, nil, nil)
		return errors.Join(err, hasNeighbors(ctx, empty, nil, nil))
	})
}
