package core

import (
	"math"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
)

// This file has the collectives that reduce.

// Allreduce is MPI_Allreduce.
func (l *Library) Allreduce(sendbuf, recvbuf abi.Addr, count int, t *Datatype, op *Op, c *Comm, form Form) error {
	x := l.newReduction(reduce.Allreduce, c)
	x.addOperandAndResult(sendbuf, count, recvbuf, count, t)
	return x.reduce(op, t, count, form)
}

// Reduce is MPI_Reduce.
func (l *Library) Reduce(sendbuf, recvbuf abi.Addr, count int, datatype abi.Datatype, operation abi.Op, root int, c *Comm, form Form) error {
	x := l.newReduction(reduce.Reduce, c)
	isRoot, isPeer := x.setRoot(root)
	if !isRoot && !isPeer {
		x.operation = reduce.Nothing()
		return x.run(form)
	}
	t := x.datatype(datatype)
	op, err := l.lookupOp(operation)
	x.fail(err)
	switch {
	case !isRoot:
		x.send.add(x.region(sendbuf, count, t))
	case !isPeer:
		x.recv.add(x.region(recvbuf, count, t))
	default:
		x.addOperandAndResult(sendbuf, count, recvbuf, count, t)
	}
	return x.reduce(op, t, count, form)
}

// ReduceScatterBlock is MPI_Reduce_scatter_block.
func (l *Library) ReduceScatterBlock(sendbuf, recvbuf abi.Addr, recvcount int, t *Datatype, op *Op, c *Comm, form Form) error {
	x := l.newReduction(reduce.ReduceScatter, c)
	total := x.times(c.mpi.Size(), recvcount)
	x.addOperandAndResult(sendbuf, total, recvbuf, recvcount, t)
	return x.reduce(op, t, total, form)
}

// ReduceScatter is MPI_Reduce_scatter.
func (l *Library) ReduceScatter(sendbuf, recvbuf abi.Addr, recvcounts abi.Ints, t *Datatype, op *Op, c *Comm, form Form) error {
	x := l.newReduction(reduce.ReduceScatterv, c)
	x.fail(recvcounts.Check(c.mpi.Size()))
	if x.err != nil {
		return x.run(form)
	}
	total := 0
	for rank := range c.mpi.Size() {
		count := recvcounts.At(rank).Get()
		if count < 0 || count > math.MaxInt-total {
			x.fail(fault.New(abi.ERR_COUNT, "recvcounts[%d] is %d, which is negative or makes their sum overflow", rank, count))
		}
		x.counts, total = append(x.counts, count), total+count
	}
	x.addOperandAndResult(sendbuf, total, recvbuf, x.counts[c.mpi.Rank()], t)
	return x.reduce(op, t, total, form)
}

// Scan is MPI_Scan.
func (l *Library) Scan(sendbuf, recvbuf abi.Addr, count int, t *Datatype, op *Op, c *Comm, form Form) error {
	x := l.newScan(reduce.Scan, c)
	x.addOperandAndResult(sendbuf, count, recvbuf, count, t)
	return x.reduce(op, t, count, form)
}

// Exscan is MPI_Exscan. Rank 0 gets no result.
func (l *Library) Exscan(sendbuf, recvbuf abi.Addr, count int, t *Datatype, op *Op, c *Comm, form Form) error {
	x := l.newScan(reduce.Exscan, c)
	switch {
	case c.mpi.Rank() > 0 || sendbuf == recvbuf:
		x.addOperandAndResult(sendbuf, count, recvbuf, count, t)
	case x.inPlace(sendbuf):
		x.send.add(x.region(recvbuf, count, t))
	default:
		x.send.add(x.region(sendbuf, count, t))
	}
	return x.reduce(op, t, count, form)
}

func (l *Library) newReduction(kind reduce.Collective, c *Comm) *collective {
	x := l.newCollective(nil, c)
	x.reduction = kind
	return x
}

func (l *Library) newScan(kind reduce.Collective, c *Comm) *collective {
	x := l.newReduction(kind, c)
	if x.inter {
		x.fail(fault.New(abi.ERR_COMM, "a scan takes no intercommunicator"))
	}
	return x
}

func (x *collective) addOperandAndResult(sendbuf abi.Addr, sendcount int, recvbuf abi.Addr, recvcount int, t *Datatype) {
	result := x.region(recvbuf, recvcount, t)
	x.recv.add(result)
	if x.inPlace(sendbuf) {
		x.send.add(x.region(recvbuf, sendcount, t))
		return
	}
	operand := x.region(sendbuf, sendcount, t)
	x.send.add(operand)
	x.checkApart(operand, result)
}

// reduce runs a reduction of count elements whose buffers have been described.
func (x *collective) reduce(op *Op, t *Datatype, count int, form Form) error {
	if x.err == nil {
		x.err = x.bind(op, t, count)
	}
	for i := 0; i < len(x.counts) && x.err == nil; i++ {
		x.counts[i] = x.counts[i] * t.Size() / x.operation.Unit()
	}
	return x.run(form)
}
