// Package topology has what MPI's graph topologies know and package mpi's do not: the whole of a
// general graph, and the weights of a distributed one.
package topology

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A Graph lists the neighbours of every node, as MPI_Graph_create takes them. It never changes.
type Graph struct {
	// Index has, for each node, where its neighbours end in Edges.
	Index []int
	Edges []int
}

// CountEdges checks the index of a graph, and returns how many edges it stands for.
func CountEdges(index []int) (int, error) {
	edges := 0
	for node, end := range index {
		if end < edges {
			return 0, fault.New(abi.ERR_ARG, "index[%d] is %d, and must be at least %d: it counts the edges of all nodes so far", node, end, edges)
		}
		edges = end
	}
	return edges, nil
}

// Check refuses an edge that leads to no node.
func (g *Graph) Check() error {
	for i, node := range g.Edges {
		if node < 0 || node >= len(g.Index) {
			return fault.New(abi.ERR_RANK, "edges[%d] is %d, and the nodes are from 0 to %d", i, node, len(g.Index)-1)
		}
	}
	return nil
}

// Neighbors returns those of a node.
func (g *Graph) Neighbors(node int) ([]int, error) {
	switch {
	case node < 0 || node >= len(g.Index):
		return nil, fault.New(abi.ERR_RANK, "rank %d is not from 0 to %d", node, len(g.Index)-1)
	case node == 0:
		return g.Edges[:g.Index[0]], nil
	}
	return g.Edges[g.Index[node-1]:g.Index[node]], nil
}
