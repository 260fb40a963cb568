package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/inside"
)

// Graph returns a new communicator of c's ranks, in which this one receives from sources and sends
// to dests in [NeighborAlltoall] and its kin. A rank may be listed more than once, and may be the
// caller. Each edge must be given at both its ends, and lead between ranks of c, or all ranks get
// ErrInvalid. It is collective; [Comm.Barrier] gives the rules.
func (c *Comm) Graph(ctx context.Context, sources, dests []int) (*Comm, error) {
	const name = "Graph"
	if err := c.usableIntra(name); err != nil {
		return nil, err
	}
	return c.withGraph(ctx, name, slices.Clone(sources), slices.Clone(dests), nil)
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
	var refusal error
	for _, e := range edges {
		refusal = c.checkNeighbors(name, []int{e.Source, e.Dest})
		if refusal != nil {
			break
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
	return c.withGraph(ctx, name, sources, dests, refusal)
}

func (c *Comm) checkNeighbors(name string, ranks []int) error {
	for _, rank := range ranks {
		if err := c.checkRank(name, "neighbour", rank); err != nil {
			return err
		}
	}
	return nil
}

// withGraph has the ranks check their lists together, since each has its own. refusal, unless it is
// nil, is a fault that this rank has found already.
func (c *Comm) withGraph(ctx context.Context, name string, sources, dests []int, refusal error) (*Comm, error) {
	refusal = cmp.Or(refusal, c.checkNeighbors(name, sources), c.checkNeighbors(name, dests))
	var balance, refusals uint64 // one end of each edge adds what the other subtracts
	for _, source := range sources {
		balance -= digest([]int{source, c.Rank()})
	}
	for _, dest := range dests {
		balance += digest([]int{c.Rank(), dest})
	}
	if refusal != nil {
		refusals = 1
	}
	sums := []uint64{balance, refusals}
	err := reduceAll(new(call), name, c, algorithm.Allreduce, sums, sums, Sum).do(ctx)
	balance, refusals = sums[0], sums[1]
	switch {
	case refusal != nil || err != nil:
		return nil, cmp.Or(refusal, err)
	case refusals > 0:
		return nil, c.invalid(name, "another rank gave a neighbour that is not from 0 to %d", c.Size()-1)
	case balance != 0:
		return nil, c.invalid(name, "some rank sends to one that does not list it as a source, or the other way round; GraphFromEdges needs only one end of each edge")
	}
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
