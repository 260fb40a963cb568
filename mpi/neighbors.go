package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// NeighborAllgather gives send to each rank that this one sends to, and cuts recv into equal
// blocks for those that it receives from, in the order of [Comm.Neighbors]. The block of a
// ProcNull stays as it was. c must have a grid or a graph, and the slices must not overlap.
//
// Every rank of c calls it, but each waits only for its neighbours.
// [Comm.Barrier] gives the rules that all collectives share.
func NeighborAllgather[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return neighborsEven(new(call), "NeighborAllgather", c, send, recv, true).do(ctx)
}

// IneighborAllgather starts [NeighborAllgather]. [Comm.Ibarrier] gives the rules.
func IneighborAllgather[T any](c *Comm, send, recv []T) Request {
	return neighborsEven(new(call), "IneighborAllgather", c, send, recv, true).start()
}

// NeighborAllgatherInit sets up a persistent [NeighborAllgather]. [Comm.BarrierInit] gives the rules.
func NeighborAllgatherInit[T any](c *Comm, send, recv []T) *Persistent {
	return neighborsEven(new(call), "NeighborAllgatherInit", c, send, recv, true).persistent()
}

// NeighborAlltoall is [NeighborAllgather] with an equal block of send for each rank that
// this one sends to.
func NeighborAlltoall[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return neighborsEven(new(call), "NeighborAlltoall", c, send, recv, false).do(ctx)
}

// IneighborAlltoall starts [NeighborAlltoall]. [Comm.Ibarrier] gives the rules.
func IneighborAlltoall[T any](c *Comm, send, recv []T) Request {
	return neighborsEven(new(call), "IneighborAlltoall", c, send, recv, false).start()
}

// NeighborAlltoallInit sets up a persistent [NeighborAlltoall]. [Comm.BarrierInit] gives the rules.
func NeighborAlltoallInit[T any](c *Comm, send, recv []T) *Persistent {
	return neighborsEven(new(call), "NeighborAlltoallInit", c, send, recv, false).persistent()
}

func neighborsEven[T any](x *call, name string, c *Comm, send, recv []T, whole bool) *call {
	if sources, dests, ok := x.beginNeighbors(name, c, typeOf[T]()); ok {
		x.In, x.Out, x.Whole = layout.Bytes(send), layout.Bytes(recv), whole
		_ = (whole || x.shares("send", len(send), dests)) && x.shares("recv", len(recv), sources) && x.mayShare(x.In, x.Out)
	}
	return x
}

// NeighborAllgatherv is [NeighborAllgather] for lengths that vary. Each block of recv must be
// exactly as long as what comes for it.
func NeighborAllgatherv[T any](ctx context.Context, c *Comm, send []T, recv [][]T) error {
	return neighborAllgatherv(new(call), "NeighborAllgatherv", c, send, recv).do(ctx)
}

// IneighborAllgatherv starts [NeighborAllgatherv]. [Comm.Ibarrier] gives the rules.
func IneighborAllgatherv[T any](c *Comm, send []T, recv [][]T) Request {
	return neighborAllgatherv(new(call), "IneighborAllgatherv", c, send, recv).start()
}

// NeighborAllgathervInit sets up a persistent [NeighborAllgatherv]. [Comm.BarrierInit] gives the rules.
func NeighborAllgathervInit[T any](c *Comm, send []T, recv [][]T) *Persistent {
	return neighborAllgatherv(new(call), "NeighborAllgathervInit", c, send, recv).persistent()
}

func neighborAllgatherv[T any](x *call, name string, c *Comm, send []T, recv [][]T) *call {
	if sources, _, ok := x.beginNeighbors(name, c, typeOf[T]()); ok && x.hasEach("recv", len(recv), sources) {
		x.In, x.Outs, x.Whole = layout.Bytes(send), layout.BlocksOf(recv), true
		for i := 0; i < len(recv) && x.mayShare(x.In, x.Outs.At(i)); {
			i++
		}
	}
	return x
}

// NeighborAlltoallv is [NeighborAlltoall] for lengths that vary. Each block of recv must be
// exactly as long as what comes for it, and must overlap no other block of either list.
func NeighborAlltoallv[T any](ctx context.Context, c *Comm, send, recv [][]T) error {
	return neighborAlltoallv(new(call), "NeighborAlltoallv", c, send, recv).do(ctx)
}

// IneighborAlltoallv starts [NeighborAlltoallv]. [Comm.Ibarrier] gives the rules.
func IneighborAlltoallv[T any](c *Comm, send, recv [][]T) Request {
	return neighborAlltoallv(new(call), "IneighborAlltoallv", c, send, recv).start()
}

// NeighborAlltoallvInit sets up a persistent [NeighborAlltoallv]. [Comm.BarrierInit] gives the rules.
func NeighborAlltoallvInit[T any](c *Comm, send, recv [][]T) *Persistent {
	return neighborAlltoallv(new(call), "NeighborAlltoallvInit", c, send, recv).persistent()
}

func neighborAlltoallv[T any](x *call, name string, c *Comm, send, recv [][]T) *call {
	if sources, dests, ok := x.beginNeighbors(name, c, typeOf[T]()); ok && x.hasEach("send", len(send), dests) && x.hasEach("recv", len(recv), sources) {
		x.Ins, x.Outs = layout.BlocksOf(send), layout.BlocksOf(recv)
		x.checkPairs()
	}
	return x
}

// beginNeighbors is begin for an exchange with neighbours, and returns their numbers.
func (x *call) beginNeighbors(name string, c *Comm, t *layout.Type) (sources, dests int, ok bool) {
	switch {
	case !x.begin(name, c, algorithm.Neighbors, t):
		return 0, 0, false
	case c.topology.Grid != nil:
		return 2 * len(c.grid().Dims), 2 * len(c.grid().Dims), true
	case c.topology.Graph != nil:
		return len(c.topology.Graph.Sources), len(c.topology.Graph.Dests), true
	}
	x.err = c.errNoNeighbors(name)
	return 0, 0, false
}
