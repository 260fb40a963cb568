package core

import (
	"cmp"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/topology"
	"github.com/railyard-mpi/railyard/mpi"
)

// readNeighbors reads so many ranks of c, and their weights unless those are MPI_UNWEIGHTED.
func (c *Comm) readNeighbors(count int, ranks, weights abi.Ints) (n topology.Neighbors, err error) {
	n.Ranks, err = readList(ranks, count)
	if err == nil && weights.Addr != abi.UNWEIGHTED {
		n.Weights, err = weights.Read(count)
	}
	return n, cmp.Or(err, n.Check(c.mpi.Size()))
}

// refuseTogether returns an error on every rank of c if any of them has one. Each rank gives its own
// part of a distributed graph, so the others could not tell.
func (l *Library) refuseTogether(c *Comm, refusal error) error {
	refuser := -1
	if refusal != nil {
		refuser = c.mpi.Rank()
	}
	refuser, err := mpi.AllreduceOne(l.ctx, c.mpi, refuser, mpi.Max)
	if refusal == nil && err == nil && refuser >= 0 {
		return fault.New(abi.ERR_ARG, "rank %d has given bad arguments", refuser)
	}
	return cmp.Or(refusal, err)
}

// DistGraphCreateAdjacent is MPI_Dist_graph_create_adjacent.
func (l *Library) DistGraphCreateAdjacent(c *Comm, inDegree int, sources, sourceWeights abi.Ints, outDegree int, dests, destWeights abi.Ints, hints abi.Info, _ int, out *abi.Comm) error {
	*out = abi.COMM_NULL
	if err := c.checkIntra(); err != nil {
		return err
	}
	from, fromErr := c.readNeighbors(inDegree, sources, sourceWeights)
	to, toErr := c.readNeighbors(outDegree, dests, destWeights)
	if err := l.refuseTogether(c, cmp.Or(fromErr, toErr, l.ignoreHints(hints))); err != nil {
		return err
	}
	d := &topology.Distributed{Sources: from, Dests: to, Weighted: sourceWeights.Addr != abi.UNWEIGHTED && destWeights.Addr != abi.UNWEIGHTED}
	return l.giveGraph(c, c.mpi, from.Ranks, to.Ranks, graph{distributed: d}, out)
}

// DistGraphCreate is MPI_Dist_graph_create.
func (l *Library) DistGraphCreate(c *Comm, n int, sources, degrees, dests, weights abi.Ints, hints abi.Info, _ int, out *abi.Comm) error {
	*out = abi.COMM_NULL
	if err := c.checkIntra(); err != nil {
		return err
	}
	dealt, refusal := c.dealEdges(n, sources, degrees, dests, weights)
	if err := l.refuseTogether(c, cmp.Or(refusal, l.ignoreHints(hints))); err != nil {
		return err
	}
	edges, _, err := mpi.AlltoallSlices(l.ctx, c.mpi, dealt)
	if err != nil {
		return err
	}
	d := topology.Collect(c.mpi.Rank(), edges, weights.Addr != abi.UNWEIGHTED)
	return l.giveGraph(c, c.mpi, d.Sources.Ranks, d.Dests.Ranks, graph{distributed: d}, out)
}

// dealEdges reads the edges that this rank gives, and returns those that each rank is to hear of.
func (c *Comm) dealEdges(n int, sourceList, degreeList, destList, weights abi.Ints) ([][]topology.Edge, error) {
	sources, sourcesErr := c.readNeighbors(n, sourceList, abi.Ints{Addr: abi.UNWEIGHTED})
	degrees, degreesErr := readList(degreeList, n)
	count, err := topology.CountDests(degrees)
	if err := cmp.Or(sourcesErr, degreesErr, err); err != nil {
		return nil, err
	}
	dests, err := c.readNeighbors(count, destList, weights)
	if err != nil {
		return nil, err
	}
	return topology.Deal(c.mpi.Size(), sources.Ranks, degrees, dests), nil
}

func (c *Comm) distributedGraph() (*topology.Distributed, error) {
	if c.graph.distributed == nil {
		return nil, fault.New(abi.ERR_TOPOLOGY, "the communicator has no distributed graph")
	}
	return c.graph.distributed, nil
}

// DistGraphNeighborsCount is MPI_Dist_graph_neighbors_count.
func (l *Library) DistGraphNeighborsCount(c *Comm, inDegree, outDegree, weighted abi.Int) error {
	d, err := c.distributedGraph()
	if err != nil {
		return err
	}
	inDegree.Set(len(d.Sources.Ranks))
	outDegree.Set(len(d.Dests.Ranks))
	weighted.SetBool(d.Weighted)
	return nil
}

// DistGraphNeighbors is MPI_Dist_graph_neighbors.
func (l *Library) DistGraphNeighbors(c *Comm, inRoom int, sources, sourceWeights abi.Ints, outRoom int, dests, destWeights abi.Ints) error {
	d, err := c.distributedGraph()
	if err != nil {
		return err
	}
	write := func(n topology.Neighbors, room int, ranks, weights abi.Ints) error {
		err := writeFirst(ranks, room, n.Ranks)
		if err != nil || !d.Weighted || weights.Addr == abi.UNWEIGHTED {
			return err
		}
		return writeFirst(weights, room, n.Weights)
	}
	return cmp.Or(write(d.Sources, inRoom, sources, sourceWeights), write(d.Dests, outRoom, dests, destWeights))
}
