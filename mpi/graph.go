package mpi

import (
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/inside"
)

// Graph returns a new communicator of c's ranks, in which this one receives from sources and sends
// to dests in [NeighborAlltoall] and its kin. A rank may be listed more than once, and may be the
// caller. Each edge must be given at both its ends, or all ranks get ErrInvalid. It is collective;
// [Comm.Barrier] gives the rules.
func (c *Comm) Graph(ctx context.Context, sources, dests []int) (*Comm, error) {
	const name = "Graph"
	if err := c.checkNeighbors(name, slices.Concat(sources, dests)); err != nil {
		return nil, err
	}
	// One end of each edge adds what the other subtracts.
	balance := []uint64{0}
	for _, source := range sources {
		balance[0] -= digest([]int{source, c.Rank()})
	}
	for _, dest := range dests {
		balance[0] += digest([]int{c.Rank(), dest})
	}
	if err := reduceAll(new(call), name, c, algorithm.Allreduce, balance, balance, Sum).do(ctx); err != nil {
		return nil, err
	}
	if balance[0] != 0 {
		return nil, c.invalid(name, "some rank sends to one that does not list it as a source, or the other way round; GraphFromEdges needs only one end of each edge")
	}
	return c.withGraph(name, slices.Clone(sources), slices.Clone(dests))
}

// An Edge leads from the rank that sends to the rank that receives.
type Edge struct{ Source, Dest int }

// GraphFromEdges is [Comm.Graph] for ranks that do not know all their neighbours. The graph has
// the edges that any rank gives, as often as they are given. A rank's neighbours are in ascending order.
func (c *Comm) GraphFromEdges(ctx context.Context, edges []Edge) (*Comm, error) {
	const name = "GraphFromEdges"
	if err := c.usableIntra(name); err != nil {
		return nil, err
	}
	told := make([][]Edge, c.Size())
	for _, e := range edges {
		if err := c.checkNeighbors(name, []int{e.Source, e.Dest}); err != nil {
			return nil, err
		}
		told[e.Source] = append(told[e.Source], e)
		if e.Dest != e.Source {
			told[e.Dest] = append(told[e.Dest], e)
		}
	}
	own, _, err := AlltoallSlices(ctx, c, told)
	if err != nil {
		return nil, renamed(err, name)
	}
	var sources, dests []int
	for _, e := range own {
		if e.Dest == c.Rank() {
			sources = append(sources, e.Source)
		}
		if e.Source == c.Rank() {
			dests = append(dests, e.Dest)
		}
	}
	slices.Sort(sources)
	slices.Sort(dests)
	if err := c.checkNeighbors(name, slices.Concat(sources, dests)); err != nil {
		return nil, c.abandon(err) // some rank has called another collective
	}
	return c.withGraph(name, sources, dests)
}

func (c *Comm) checkNeighbors(name string, ranks []int) error {
	if err := c.usableIntra(name); err != nil {
		return err
	}
	for _, rank := range ranks {
		if err := c.checkRank(name, "neighbour", rank); err != nil {
			return err
		}
	}
	return nil
}

func (c *Comm) withGraph(name string, sources, dests []int) (*Comm, error) {
	return c.child(name, c.group().NextChild(), allRanks(c.Size()), inside.Topology{Graph: &inside.Graph{Sources: sources, Dests: dests}})
}

// Neighbors returns the ranks that this one receives from and sends to, in the order of their blocks
// in [NeighborAlltoall] and its kin. On a grid both lists have, for each axis, the rank before and
// the rank after, or ProcNull beyond an end.
func (c *Comm) Neighbors() (sources, dests []int, err error) {
	if err := c.usable("Neighbors"); err != nil {
		return nil, nil, err
	}
	g := c.graph()
	if g == nil {
		return nil, nil, c.errNoNeighbors("Neighbors")
	}
	return slices.Clone(g.Sources), slices.Clone(g.Dests), nil
}

func (c *Comm) errNoNeighbors(name string) error {
	return c.invalid(name, "the communicator has no neighbours; make one that has with Cart or Graph")
}

// graph returns this rank's neighbours, or nil if c has neither a grid nor a graph.
func (c *Comm) graph() *algorithm.Graph {
	switch t := c.topology; {
	case t.Graph != nil:
		return &algorithm.Graph{Sources: t.Graph.Sources, Dests: t.Graph.Dests}
	case t.Grid == nil:
		return nil
	}
	var ranks []int
	for axis := range c.grid().Dims {
		before, after := c.grid().shift(c.Rank(), axis, 1)
		ranks = append(ranks, before, after)
	}
	return &algorithm.Graph{Sources: ranks, Dests: ranks, Opposite: true}
}
