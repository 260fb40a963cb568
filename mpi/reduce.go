package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/kernel"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Allreduce combines the ranks' send element by element, and leaves the result in
// every rank's recv. All the slices have the same length, and send may be recv. An
// [Op] of the program's gets its operands in rank order.
//
// How the operands are grouped depends only on the number of ranks, the length and
// which ranks share a node. So a floating-point result has the same bits on every
// rank and in every run, and under [WithReproducible] on any nodes.
// [Comm.Barrier] gives the rules that all collectives share.
func Allreduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduceAll(new(call), "Allreduce", c, algorithm.Allreduce, send, recv, op).do(ctx)
}

// Iallreduce starts [Allreduce]. [Comm.Ibarrier] gives the rules.
func Iallreduce[T any](c *Comm, send, recv []T, op Op[T]) Request {
	return reduceAll(new(call), "Iallreduce", c, algorithm.Allreduce, send, recv, op).start()
}

// AllreduceInit sets up a persistent [Allreduce]. [Comm.BarrierInit] gives the rules.
func AllreduceInit[T any](c *Comm, send, recv []T, op Op[T]) *Persistent {
	return reduceAll(new(call), "AllreduceInit", c, algorithm.Allreduce, send, recv, op).persistent()
}

// AllreduceOne is [Allreduce] for one element, and returns the result.
func AllreduceOne[T any](ctx context.Context, c *Comm, v T, op Op[T]) (result T, err error) {
	const name = "AllreduceOne"
	t := typeOf[T]()
	if !c.accepts(t) {
		return result, c.refusal(name, t, Undefined, Undefined)
	}
	room, err := private.Staging(c.rt.engine).Plain(2 * int(t.Size)) // v itself would be moved to the heap
	if err != nil {
		return result, c.abandon(c.errorf(name, Undefined, Undefined, err))
	}
	defer room.Release()
	pair := layout.Slice[T](room.Bytes, 2)
	pair[0] = v
	if err := reduceAll(new(call), name, c, algorithm.Allreduce, pair[:1], pair[1:], op).do(ctx); err != nil {
		return result, err
	}
	return pair[1], nil
}

// Scan leaves in rank i's recv the reduction of the send of ranks 0 to i. All
// the slices have the same length, and send may be recv.
func Scan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduceAll(new(call), "Scan", c, algorithm.Scan, send, recv, op).do(ctx)
}

// Iscan starts [Scan]. [Comm.Ibarrier] gives the rules.
func Iscan[T any](c *Comm, send, recv []T, op Op[T]) Request {
	return reduceAll(new(call), "Iscan", c, algorithm.Scan, send, recv, op).start()
}

// ScanInit sets up a persistent [Scan]. [Comm.BarrierInit] gives the rules.
func ScanInit[T any](c *Comm, send, recv []T, op Op[T]) *Persistent {
	return reduceAll(new(call), "ScanInit", c, algorithm.Scan, send, recv, op).persistent()
}

// Exscan is [Scan] over ranks 0 to i-1. Rank 0's recv is ignored, and may be nil.
func Exscan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduceAll(new(call), "Exscan", c, algorithm.Exscan, send, recv, op).do(ctx)
}

// Iexscan starts [Exscan]. [Comm.Ibarrier] gives the rules.
func Iexscan[T any](c *Comm, send, recv []T, op Op[T]) Request {
	return reduceAll(new(call), "Iexscan", c, algorithm.Exscan, send, recv, op).start()
}

// ExscanInit sets up a persistent [Exscan]. [Comm.BarrierInit] gives the rules.
func ExscanInit[T any](c *Comm, send, recv []T, op Op[T]) *Persistent {
	return reduceAll(new(call), "ExscanInit", c, algorithm.Exscan, send, recv, op).persistent()
}

// reduceAll describes a reduction that gives every rank a result as long as its operand.
func reduceAll[T any](x *call, name string, c *Comm, k algorithm.Kind, send, recv []T, op Op[T]) *call {
	if !beginReduction(x, name, c, k, op) || !x.hasRecords("send", len(send)) {
		return x
	}
	x.In = layout.Bytes(send)
	switch {
	case k != algorithm.Allreduce && c.isInter():
		x.err = c.usableIntra(name)
	case k != algorithm.Exscan || c.Rank() > 0:
		x.Out = layout.Bytes(recv)
		_ = x.hasLength("recv", len(recv), len(send)) && x.mayShare(x.In, x.Out)
	}
	return x
}

// Reduce is [Allreduce] with the result on the root alone. The other ranks'
// recv is ignored, and may be nil.
func Reduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T], root int) error {
	return reduce(new(call), "Reduce", c, send, recv, op, root).do(ctx)
}

// Ireduce starts [Reduce]. [Comm.Ibarrier] gives the rules.
func Ireduce[T any](c *Comm, send, recv []T, op Op[T], root int) Request {
	return reduce(new(call), "Ireduce", c, send, recv, op, root).start()
}

// ReduceInit sets up a persistent [Reduce]. [Comm.BarrierInit] gives the rules.
func ReduceInit[T any](c *Comm, send, recv []T, op Op[T], root int) *Persistent {
	return reduce(new(call), "ReduceInit", c, send, recv, op, root).persistent()
}

func reduce[T any](x *call, name string, c *Comm, send, recv []T, op Op[T], root int) *call {
	if !beginReduction(x, name, c, algorithm.Reduce, op) || !x.setRoot(root) || !x.hasRecords("send", len(send)) {
		return x
	}
	x.In = layout.Bytes(send)
	if x.atRoot() {
		x.Out = layout.Bytes(recv)
		x.fatal = !c.isInter() && (!x.hasLength("recv", len(recv), len(send)) || !x.mayShare(x.In, x.Out))
	}
	return x
}

// ReduceScatter reduces as [Allreduce] does, and leaves the i-th of the result's
// equal blocks in rank i's recv. So send is Size times as long as recv, which
// may be any part of it.
func ReduceScatter[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduceScatter(new(call), "ReduceScatter", c, send, recv, op).do(ctx)
}

// IreduceScatter starts [ReduceScatter]. [Comm.Ibarrier] gives the rules.
func IreduceScatter[T any](c *Comm, send, recv []T, op Op[T]) Request {
	return reduceScatter(new(call), "IreduceScatter", c, send, recv, op).start()
}

// ReduceScatterInit sets up a persistent [ReduceScatter]. [Comm.BarrierInit] gives the rules.
func ReduceScatterInit[T any](c *Comm, send, recv []T, op Op[T]) *Persistent {
	return reduceScatter(new(call), "ReduceScatterInit", c, send, recv, op).persistent()
}

func reduceScatter[T any](x *call, name string, c *Comm, send, recv []T, op Op[T]) *call {
	if beginReduction(x, name, c, algorithm.ReduceScatter, op) && x.hasRecords("recv", len(recv)) && x.hasLength("send", len(send), c.Size()*len(recv)) {
		x.In, x.Out = layout.Bytes(send), layout.Bytes(recv)
	}
	return x
}

// ReduceScatterv is [ReduceScatter] with counts[i] elements for rank i. The
// counts are the same on every rank, and add up to the length of send.
func ReduceScatterv[T any](ctx context.Context, c *Comm, send, recv []T, counts []int, op Op[T]) error {
	return reduceScatterv(new(call), "ReduceScatterv", c, send, recv, counts, op).do(ctx)
}

// IreduceScatterv starts [ReduceScatterv]. [Comm.Ibarrier] gives the rules.
func IreduceScatterv[T any](c *Comm, send, recv []T, counts []int, op Op[T]) Request {
	return reduceScatterv(new(call), "IreduceScatterv", c, send, recv, counts, op).start()
}

// ReduceScattervInit sets up a persistent [ReduceScatterv]. [Comm.BarrierInit] gives the rules.
func ReduceScattervInit[T any](c *Comm, send, recv []T, counts []int, op Op[T]) *Persistent {
	return reduceScatterv(new(call), "ReduceScattervInit", c, send, recv, counts, op).persistent()
}

func reduceScatterv[T any](x *call, name string, c *Comm, send, recv []T, counts []int, op Op[T]) *call {
	if !beginReduction(x, name, c, algorithm.ReduceScatter, op) || !x.hasLength("counts", len(counts), c.Size()) {
		return x
	}
	if err := checkCounts(counts, len(send)); err != nil {
		x.err = c.errorf(name, Undefined, Undefined, err)
	} else if x.hasLength("recv", len(recv), counts[c.Rank()]) {
		x.In, x.Out = layout.Bytes(send), layout.Bytes(recv)
		x.setCounts(counts)
	}
	return x
}

// beginReduction is call.begin for a collective that reduces.
func beginReduction[T any](x *call, name string, c *Comm, k algorithm.Kind, op Op[T]) bool {
	t := typeOf[T]()
	switch {
	case !x.begin(name, c, k, t):
		return false
	case op == nil:
		return x.refuse("the operation is nil")
	}
	x.Op = reduction.Of(op)
	x.Kernel = kernel.For(x.Op, t.Number)
	switch {
	case x.Op == reduction.Custom:
		x.Combiner = combiner[T](op)
		return x.setWidth(reduction.Width(op))
	case x.Kernel == nil:
		return x.refuse("%v would take the elements for integers, and the name of their type says that they are floats; "+
			"give it a method Float32, or use Float16 or BFloat16", x.Op)
	case t.Number >= layout.Float16:
		x.reduceHalves(t.Number)
	}
	return true
}
