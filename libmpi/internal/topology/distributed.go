package topology

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// Distributed is one rank's part of a distributed graph. It never changes.
type Distributed struct {
	Sources, Dests Neighbors
	Weighted       bool
}

// Neighbors are the ranks at the other ends of some edges.
type Neighbors struct {
	Ranks []int
	// Weights has that of each edge. It means nothing unless the graph is weighted.
	Weights []int
}

// Check refuses a negative weight, and a neighbour that is not among so many ranks.
func (n Neighbors) Check(ranks int) error {
	for _, rank := range n.Ranks {
		if rank < 0 || rank >= ranks {
			return fault.New(abi.ERR_RANK, "the neighbour %d is not a rank from 0 to %d", rank, ranks-1)
		}
	}
	for _, weight := range n.Weights {
		if weight < 0 {
			return fault.New(abi.ERR_ARG, "the weight %d is negative", weight)
		}
	}
	return nil
}

func (n *Neighbors) add(rank, weight int32) {
	n.Ranks, n.Weights = append(n.Ranks, int(rank)), append(n.Weights, int(weight))
}

// An Edge is what a rank tells the ranks at its two ends.
type Edge struct{ Source, Dest, Weight int32 }

// CountDests checks the degrees of some sources, and returns their sum.
func CountDests(degrees []int) (int, error) {
	dests := 0
	for i, degree := range degrees {
		if degree < 0 {
			return 0, fault.New(abi.ERR_ARG, "degrees[%d] is %d, which is negative", i, degree)
		}
		dests += degree
	}
	return dests, nil
}

// Deal returns, for each of so many ranks, the edges that begin or end there. Source i has edges to
// the next degrees[i] of dests. All must have been checked.
func Deal(ranks int, sources, degrees []int, dests Neighbors) [][]Edge {
	dealt, next := make([][]Edge, ranks), 0
	for i, source := range sources {
		for range degrees[i] {
			e := Edge{Source: int32(source), Dest: int32(dests.Ranks[next])}
			if dests.Weights != nil {
				e.Weight = int32(dests.Weights[next])
			}
			next++
			dealt[e.Source] = append(dealt[e.Source], e)
			if e.Dest != e.Source {
				dealt[e.Dest] = append(dealt[e.Dest], e)
			}
		}
	}
	return dealt
}

// Collect returns a rank's part of the graph, given the edges that all have dealt it. Both ends of
// several edges between two ranks list them in the same order.
func Collect(rank int, edges []Edge, weighted bool) *Distributed {
	d := &Distributed{Weighted: weighted}
	for _, e := range edges {
		if int(e.Dest) == rank {
			d.Sources.add(e.Source, e.Weight)
		}
		if int(e.Source) == rank {
			d.Dests.add(e.Dest, e.Weight)
		}
	}
	return d
}
