package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file has the collectives in which each rank deals only with its neighbours in a topology.

// NeighborAllgather is MPI_Neighbor_allgather.
func (l *Library) NeighborAllgather(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcount int, recvtype abi.Datatype, c *Comm, form Form) error {
	return l.newCollective(&neighborAllgathervPattern, c).amongNeighbors(evenBlocks(sendbuf, sendcount, sendtype), evenBlocks(recvbuf, recvcount, recvtype), form)
}

// NeighborAllgatherv is MPI_Neighbor_allgatherv.
func (l *Library) NeighborAllgatherv(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcounts, displs abi.Ints, recvtype abi.Datatype, c *Comm, form Form) error {
	return l.newCollective(&neighborAllgathervPattern, c).amongNeighbors(evenBlocks(sendbuf, sendcount, sendtype), vBlocks(recvbuf, recvcounts, displs, recvtype), form)
}

// NeighborAlltoall is MPI_Neighbor_alltoall.
func (l *Library) NeighborAlltoall(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcount int, recvtype abi.Datatype, c *Comm, form Form) error {
	return l.newCollective(&neighborAlltoallvPattern, c).amongNeighbors(evenBlocks(sendbuf, sendcount, sendtype), evenBlocks(recvbuf, recvcount, recvtype), form)
}

// NeighborAlltoallv is MPI_Neighbor_alltoallv.
func (l *Library) NeighborAlltoallv(sendbuf abi.Addr, sendcounts, sdispls abi.Ints, sendtype abi.Datatype, recvbuf abi.Addr, recvcounts, rdispls abi.Ints, recvtype abi.Datatype, c *Comm, form Form) error {
	return l.newCollective(&neighborAlltoallvPattern, c).amongNeighbors(vBlocks(sendbuf, sendcounts, sdispls, sendtype), vBlocks(recvbuf, recvcounts, rdispls, recvtype), form)
}

// NeighborAlltoallw is MPI_Neighbor_alltoallw.
func (l *Library) NeighborAlltoallw(sendbuf abi.Addr, sendcounts, sdispls abi.Ints, sendtypes abi.Array[abi.Datatype], recvbuf abi.Addr, recvcounts, rdispls abi.Ints, recvtypes abi.Array[abi.Datatype], c *Comm, form Form) error {
	return l.newCollective(&neighborAlltoallvPattern, c).amongNeighbors(wBlocks(sendbuf, sendcounts, sdispls, sendtypes), wBlocks(recvbuf, recvcounts, rdispls, recvtypes), form)
}

// A neighborhood has the ranks that one receives from and sends to, in the order of their blocks.
type neighborhood struct{ sources, dests []int }

func (c *Comm) findNeighbors() (neighborhood, error) {
	if c.graph.unmatched {
		return neighborhood{}, fault.New(abi.ERR_TOPOLOGY, "a collective needs each edge of the graph to be listed at both its ends")
	}
	sources, dests, err := c.mpi.Neighbors()
	if err != nil {
		return neighborhood{}, fault.New(abi.ERR_TOPOLOGY, "the communicator has no topology")
	}
	return neighborhood{sources, dests}, nil
}

func (x *collective) amongNeighbors(send, recv *blockList, form Form) error {
	n, err := x.comm.neighbors()
	x.fail(err)
	if x.err != nil {
		return x.run(form)
	}
	if x.pattern == &neighborAllgathervPattern {
		x.addBlocks(&x.send, send, min(len(n.dests), 1))
	} else {
		x.addNeighbors(&x.send, send, n.dests)
	}
	x.addNeighbors(&x.recv, recv, n.sources)
	x.checkPairsApart()
	return x.run(form)
}

// addNeighbors adds a block for each neighbour to a side. That of MPI_PROC_NULL is empty, so that the
// program's stays as it is.
func (x *collective) addNeighbors(s *collectiveSide, b *blockList, neighbors []int) {
	x.addBlocks(s, b, len(neighbors))
	if x.err != nil {
		return
	}
	if b.shape == evenShape {
		whole := s.regions[0]
		s.regions = s.regions[:0]
		for i := range neighbors {
			s.add(whole.part(i, len(neighbors)))
		}
	}
	for i, rank := range neighbors {
		if rank == mpi.ProcNull {
			s.regions[i] = region{}
		}
	}
}
