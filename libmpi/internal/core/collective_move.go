package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// This file has the collectives that move data among all the ranks without reducing it.

// Barrier is MPI_Barrier.
func (l *Library) Barrier(c *Comm, form Form) error {
	if form.blocking() {
		return c.mpi.Barrier(l.ctx)
	}
	return l.newCollective(&barrierPattern, c).run(form)
}

// Bcast is MPI_Bcast.
func (l *Library) Bcast(buffer abi.Addr, count int, t abi.Datatype, root int, c *Comm, form Form) error {
	x := l.newCollective(&bcastPattern, c)
	isRoot, isPeer := x.setRoot(root)
	switch {
	case isRoot:
		x.send.add(x.region(buffer, count, x.datatype(t)))
	case isPeer:
		x.recv.add(x.region(buffer, count, x.datatype(t)))
	}
	return x.run(form)
}

// Gather is MPI_Gather.
func (l *Library) Gather(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcount int, recvtype abi.Datatype, root int, c *Comm, form Form) error {
	x := l.newCollective(&gatherPattern, c)
	x.gatherTo(root, evenBlocks(sendbuf, sendcount, sendtype), evenBlocks(recvbuf, recvcount, recvtype))
	return x.run(form)
}

// Gatherv is MPI_Gatherv.
func (l *Library) Gatherv(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcounts, displs abi.Ints, recvtype abi.Datatype, root int, c *Comm, form Form) error {
	x := l.newCollective(&gathervPattern, c)
	x.gatherTo(root, evenBlocks(sendbuf, sendcount, sendtype), vBlocks(recvbuf, recvcounts, displs, recvtype))
	return x.run(form)
}

// Scatter is MPI_Scatter.
func (l *Library) Scatter(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcount int, recvtype abi.Datatype, root int, c *Comm, form Form) error {
	x := l.newCollective(&scatterPattern, c)
	x.scatterFrom(root, evenBlocks(sendbuf, sendcount, sendtype), evenBlocks(recvbuf, recvcount, recvtype))
	return x.run(form)
}

// Scatterv is MPI_Scatterv.
func (l *Library) Scatterv(sendbuf abi.Addr, sendcounts, displs abi.Ints, sendtype abi.Datatype, recvbuf abi.Addr, recvcount int, recvtype abi.Datatype, root int, c *Comm, form Form) error {
	x := l.newCollective(&scattervPattern, c)
	x.scatterFrom(root, vBlocks(sendbuf, sendcounts, displs, sendtype), evenBlocks(recvbuf, recvcount, recvtype))
	return x.run(form)
}

// Allgather is MPI_Allgather.
func (l *Library) Allgather(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcount int, recvtype abi.Datatype, c *Comm, form Form) error {
	x := l.newCollective(&allgatherPattern, c)
	x.gatherHere(evenBlocks(sendbuf, sendcount, sendtype), evenBlocks(recvbuf, recvcount, recvtype))
	return x.run(form)
}

// Allgatherv is MPI_Allgatherv.
func (l *Library) Allgatherv(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcounts, displs abi.Ints, recvtype abi.Datatype, c *Comm, form Form) error {
	x := l.newCollective(&allgathervPattern, c)
	x.gatherHere(evenBlocks(sendbuf, sendcount, sendtype), vBlocks(recvbuf, recvcounts, displs, recvtype))
	return x.run(form)
}

// gatherTo describes a gather.
func (x *collective) gatherTo(root int, send, recv *blockList) {
	isRoot, isPeer := x.setRoot(root)
	switch {
	case isRoot && isPeer:
		x.gatherHere(send, recv)
	case isRoot:
		x.addBlocks(&x.recv, recv, x.peers)
	case isPeer:
		x.addBlocks(&x.send, send, 1)
	}
}

// gatherHere describes a rank that sends one block, and receives every peer's.
func (x *collective) gatherHere(send, recv *blockList) {
	x.addBlocks(&x.recv, recv, x.peers)
	if x.inPlace(send.addr) {
		x.send.add(x.ownBlock(&x.recv, recv))
		return
	}
	x.addBlocks(&x.send, send, 1)
	if !x.inter {
		x.checkOwn(x.send.regions[0], x.ownBlock(&x.recv, recv))
	}
}

// scatterFrom describes a scatter.
func (x *collective) scatterFrom(root int, send, recv *blockList) {
	isRoot, isPeer := x.setRoot(root)
	if isRoot {
		x.addBlocks(&x.send, send, x.peers)
	}
	switch {
	case isRoot && x.inPlace(recv.addr):
		x.keepOwnBlock(send)
	case isRoot && isPeer:
		x.addBlocks(&x.recv, recv, 1)
		x.checkOwn(x.ownBlock(&x.send, send), x.recv.regions[0])
	case isPeer:
		x.addBlocks(&x.recv, recv, 1)
	}
}

// keepOwnBlock has the root of a scatter receive its block where that is sent from, which writes nothing.
func (x *collective) keepOwnBlock(send *blockList) {
	size := x.ownBlock(&x.send, send).size()
	x.stage(&x.send)
	switch rank := x.on.Rank(); {
	case x.err != nil:
	case send.shape == evenShape:
		x.recv.blocks = append(x.recv.blocks, x.send.whole()[rank*size:][:size])
	default:
		x.recv.blocks = append(x.recv.blocks, x.send.blocks[rank])
	}
}

// Alltoall is MPI_Alltoall.
func (l *Library) Alltoall(sendbuf abi.Addr, sendcount int, sendtype abi.Datatype, recvbuf abi.Addr, recvcount int, recvtype abi.Datatype, c *Comm, form Form) error {
	return l.newCollective(&alltoallPattern, c).exchange(evenBlocks(sendbuf, sendcount, sendtype), evenBlocks(recvbuf, recvcount, recvtype), form)
}

// Alltoallv is MPI_Alltoallv.
func (l *Library) Alltoallv(sendbuf abi.Addr, sendcounts, sdispls abi.Ints, sendtype abi.Datatype, recvbuf abi.Addr, recvcounts, rdispls abi.Ints, recvtype abi.Datatype, c *Comm, form Form) error {
	return l.newCollective(&alltoallvPattern, c).exchange(vBlocks(sendbuf, sendcounts, sdispls, sendtype), vBlocks(recvbuf, recvcounts, rdispls, recvtype), form)
}

// Alltoallw is MPI_Alltoallw.
func (l *Library) Alltoallw(sendbuf abi.Addr, sendcounts, sdispls abi.Ints, sendtypes abi.Array[abi.Datatype], recvbuf abi.Addr, recvcounts, rdispls abi.Ints, recvtypes abi.Array[abi.Datatype], c *Comm, form Form) error {
	return l.newCollective(&alltoallvPattern, c).exchange(wBlocks(sendbuf, sendcounts, sdispls, sendtypes), wBlocks(recvbuf, recvcounts, rdispls, recvtypes), form)
}

func (x *collective) exchange(send, recv *blockList, form Form) error {
	x.addBlocks(&x.recv, recv, x.peers)
	if x.inPlace(send.addr) {
		x.send.regions = append(x.send.regions, x.recv.regions...)
		return x.run(form)
	}
	x.addBlocks(&x.send, send, x.peers)
	x.checkPairsApart()
	if !x.inter {
		x.checkOwn(x.ownBlock(&x.send, send), x.ownBlock(&x.recv, recv))
	}
	return x.run(form)
}
