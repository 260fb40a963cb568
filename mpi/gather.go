package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Gather collects the ranks' send, all of one length, in rank order in the
// root's recv, which is Size times as long. The root's send may be any part of
// its recv. The other ranks' recv is ignored, and may be nil.
// [Comm.Barrier] gives the rules that all collectives share.
func Gather[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	return gather(new(call), "Gather", c, send, recv, root).do(ctx)
}

// Igather starts [Gather]. [Comm.Ibarrier] gives the rules.
func Igather[T any](c *Comm, send, recv []T, root int) Request {
	return gather(new(call), "Igather", c, send, recv, root).start()
}

// GatherInit sets up a persistent [Gather]. [Comm.BarrierInit] gives the rules.
func GatherInit[T any](c *Comm, send, recv []T, root int) *Persistent {
	return gather(new(call), "GatherInit", c, send, recv, root).persistent()
}

func gather[T any](x *call, name string, c *Comm, send, recv []T, root int) *call {
	if !x.begin(name, c, algorithm.Gather, typeOf[T]()) || !x.setRoot(root) {
		return x
	}
	x.In = layout.Bytes(send)
	if x.atRoot() {
		x.Out = layout.Bytes(recv)
		x.fatal = !x.hasBlocks("recv", len(recv), len(send))
	}
	return x
}

// Gatherv is [Gather] for lengths that vary: the root's recv[i] receives rank
// i's send, and must be exactly as long. The blocks must not overlap each
// other; [Partition] cuts them from one slice.
func Gatherv[T any](ctx context.Context, c *Comm, send []T, recv [][]T, root int) error {
	return gatherv(new(call), "Gatherv", c, send, recv, root).do(ctx)
}

// Igatherv starts [Gatherv]. [Comm.Ibarrier] gives the rules.
func Igatherv[T any](c *Comm, send []T, recv [][]T, root int) Request {
	return gatherv(new(call), "Igatherv", c, send, recv, root).start()
}

// GathervInit sets up a persistent [Gatherv]. [Comm.BarrierInit] gives the rules.
func GathervInit[T any](c *Comm, send []T, recv [][]T, root int) *Persistent {
	return gatherv(new(call), "GathervInit", c, send, recv, root).persistent()
}

func gatherv[T any](x *call, name string, c *Comm, send []T, recv [][]T, root int) *call {
	if !x.begin(name, c, algorithm.Gatherv, typeOf[T]()) || !x.setRoot(root) {
		return x
	}
	x.In = layout.Bytes(send)
	if x.atRoot() {
		x.Outs = layout.BlocksOf(recv)
		x.fatal = !x.hasList("recv", len(recv), len(send), func(i int) int { return len(recv[i]) })
	}
	return x
}

// Allgather is [Gather] with the result on every rank.
func Allgather[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return allgather(new(call), "Allgather", c, algorithm.Allgather, send, recv).do(ctx)
}

// Iallgather starts [Allgather]. [Comm.Ibarrier] gives the rules.
func Iallgather[T any](c *Comm, send, recv []T) Request {
	return allgather(new(call), "Iallgather", c, algorithm.Allgather, send, recv).start()
}

// AllgatherInit sets up a persistent [Allgather]. [Comm.BarrierInit] gives the rules.
func AllgatherInit[T any](c *Comm, send, recv []T) *Persistent {
	return allgather(new(call), "AllgatherInit", c, algorithm.Allgather, send, recv).persistent()
}

func allgather[T any](x *call, name string, c *Comm, k algorithm.Kind, send, recv []T) *call {
	if x.begin(name, c, k, typeOf[T]()) && x.hasBlocks("recv", len(recv), len(send)) {
		x.In, x.Out = layout.Bytes(send), layout.Bytes(recv)
	}
	return x
}

// Allgatherv is [Gatherv] with the result on every rank.
func Allgatherv[T any](ctx context.Context, c *Comm, send []T, recv [][]T) error {
	return allgatherv(new(call), "Allgatherv", c, send, recv).do(ctx)
}

// Iallgatherv starts [Allgatherv]. [Comm.Ibarrier] gives the rules.
func Iallgatherv[T any](c *Comm, send []T, recv [][]T) Request {
	return allgatherv(new(call), "Iallgatherv", c, send, recv).start()
}

// AllgathervInit sets up a persistent [Allgatherv]. [Comm.BarrierInit] gives the rules.
func AllgathervInit[T any](c *Comm, send []T, recv [][]T) *Persistent {
	return allgatherv(new(call), "AllgathervInit", c, send, recv).persistent()
}

func allgatherv[T any](x *call, name string, c *Comm, send []T, recv [][]T) *call {
	if x.begin(name, c, algorithm.Allgatherv, typeOf[T]()) && x.hasList("recv", len(recv), len(send), func(i int) int { return len(recv[i]) }) {
		x.In, x.Outs = layout.Bytes(send), layout.BlocksOf(recv)
	}
	return x
}
