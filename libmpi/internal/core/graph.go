package core

import (
	"cmp"
	"errors"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/topology"
	"github.com/railyard-mpi/railyard/mpi"
)

// A graph is a communicator's graph topology, if it has one. Package mpi keeps its grid.
type graph struct {
	general     *topology.Graph
	distributed *topology.Distributed
	// unmatched says that some edge is listed at only one of its ends. Such a graph can be asked about,
	// but package mpi does not have it, and no collective can use it.
	unmatched bool
}

// giveGraph makes a communicator of m's ranks with a graph, whose neighbours all ranks have checked.
func (l *Library) giveGraph(parent *Comm, m *mpi.Comm, sources, dests []int, g graph, out *abi.Comm) error {
	child, err := m.Graph(l.ctx, sources, dests)
	if errors.Is(err, mpi.ErrInvalid) { // every rank has got that
		g.unmatched = true
		child, err = m.Split(l.ctx, 0, 0)
	}
	return l.giveGraphComm(parent, child, g, err, out)
}

// TopoTest is MPI_Topo_test.
func (l *Library) TopoTest(c *Comm, kind abi.Int) error {
	_, _, noGrid := c.mpi.CartShape()
	switch {
	case c.graph.general != nil:
		kind.Set(abi.GRAPH)
	case c.graph.distributed != nil:
		kind.Set(abi.DIST_GRAPH)
	case noGrid == nil:
		kind.Set(abi.CART)
	default:
		kind.Set(abi.UNDEFINED)
	}
	return nil
}

// readGraph reads a graph of some of c's ranks.
func (c *Comm) readGraph(nodes int, index, edges abi.Ints) (*topology.Graph, error) {
	if err := c.checkIntra(); err != nil {
		return nil, err
	}
	if nodes < 0 || nodes > c.mpi.Size() {
		return nil, fault.New(abi.ERR_ARG, "nnodes is %d, and the communicator has %d ranks", nodes, c.mpi.Size())
	}
	ends, err := index.Read(nodes)
	if err != nil {
		return nil, err
	}
	count, err := topology.CountEdges(ends)
	if err != nil {
		return nil, err
	}
	g := &topology.Graph{Index: ends}
	g.Edges, err = edges.Read(count)
	return g, cmp.Or(err, g.Check())
}

func (c *Comm) generalGraph() (*topology.Graph, error) {
	if c.graph.general == nil {
		return nil, fault.New(abi.ERR_TOPOLOGY, "the communicator has no topology from MPI_Graph_create")
	}
	return c.graph.general, nil
}

// writeFirst stores as many of the values as there is room for.
func writeFirst(out abi.Ints, room int, values []int) error {
	if room < 0 {
		return fault.New(abi.ERR_ARG, "an array cannot have room for %d elements", room)
	}
	return out.Write(values[:min(room, len(values))])
}

// GraphCreate is MPI_Graph_create.
func (l *Library) GraphCreate(c *Comm, nodes int, index, edges abi.Ints, _ int, out *abi.Comm) error {
	*out = abi.COMM_NULL
	g, err := c.readGraph(nodes, index, edges)
	if err != nil {
		return err
	}
	color := 0
	if c.mpi.Rank() >= nodes {
		color = mpi.Undefined
	}
	placed, err := c.mpi.Split(l.ctx, color, 0)
	if placed == nil {
		return err
	}
	defer placed.Free()                        //nolint:errcheck // it is new
	neighbors, _ := g.Neighbors(placed.Rank()) // that rank is a node
	return l.giveGraph(c, placed, neighbors, neighbors, graph{general: g}, out)
}

// GraphMap is MPI_Graph_map.
func (l *Library) GraphMap(c *Comm, nodes int, index, edges abi.Ints, rank abi.Int) error {
	_, err := c.readGraph(nodes, index, edges)
	if err == nil {
		rank.Set(c.placeAmong(nodes))
	}
	return err
}

// GraphdimsGet is MPI_Graphdims_get.
func (l *Library) GraphdimsGet(c *Comm, nodes, edges abi.Int) error {
	g, err := c.generalGraph()
	if err != nil {
		return err
	}
	nodes.Set(len(g.Index))
	edges.Set(len(g.Edges))
	return nil
}

// GraphGet is MPI_Graph_get.
func (l *Library) GraphGet(c *Comm, indexRoom, edgesRoom int, index, edges abi.Ints) error {
	g, err := c.generalGraph()
	if err != nil {
		return err
	}
	return cmp.Or(writeFirst(index, indexRoom, g.Index), writeFirst(edges, edgesRoom, g.Edges))
}

func (c *Comm) neighborsOfNode(rank int) ([]int, error) {
	g, err := c.generalGraph()
	if err != nil {
		return nil, err
	}
	return g.Neighbors(rank)
}

// GraphNeighborsCount is MPI_Graph_neighbors_count.
func (l *Library) GraphNeighborsCount(c *Comm, rank int, count abi.Int) error {
	neighbors, err := c.neighborsOfNode(rank)
	if err == nil {
		count.Set(len(neighbors))
	}
	return err
}

// GraphNeighbors is MPI_Graph_neighbors.
func (l *Library) GraphNeighbors(c *Comm, rank, room int, out abi.Ints) error {
	neighbors, err := c.neighborsOfNode(rank)
	if err != nil {
		return err
	}
	return writeFirst(out, room, neighbors)
}
