package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Scatter deals the root's send out in equal blocks, the i-th into rank i's
// recv. So send is Size times as long as recv, which on the root may be any
// part of it. The other ranks' send is ignored, and may be nil.
// [Comm.Barrier] gives the rules that all collectives share.
func Scatter[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	return scatter(new(call), "Scatter", c, send, recv, root).do(ctx)
}

// Iscatter starts [Scatter]. [Comm.Ibarrier] gives the rules.
func Iscatter[T any](c *Comm, send, recv []T, root int) Request {
	return scatter(new(call), "Iscatter", c, send, recv, root).start()
}

// ScatterInit sets up a persistent [Scatter]. [Comm.BarrierInit] gives the rules.
func ScatterInit[T any](c *Comm, send, recv []T, root int) *Persistent {
	return scatter(new(call), "ScatterInit", c, send, recv, root).persistent()
}

func scatter[T any](x *call, name string, c *Comm, send, recv []T, root int) *call {
	if !x.begin(name, c, algorithm.Scatter, typeOf[T]()) || !x.setRoot(root) {
		return x
	}
	x.Out = layout.Bytes(recv)
	if x.atRoot() {
		x.In = layout.Bytes(send)
		x.fatal = !x.hasBlocks("send", len(send), len(recv))
	}
	return x
}

// Scatterv is [Scatter] for lengths that vary: the root's send[i] goes to rank
// i's recv, which must be exactly as long.
func Scatterv[T any](ctx context.Context, c *Comm, send [][]T, recv []T, root int) error {
	return scatterv(new(call), "Scatterv", c, send, recv, root).do(ctx)
}

// Iscatterv starts [Scatterv]. [Comm.Ibarrier] gives the rules.
func Iscatterv[T any](c *Comm, send [][]T, recv []T, root int) Request {
	return scatterv(new(call), "Iscatterv", c, send, recv, root).start()
}

// ScattervInit sets up a persistent [Scatterv]. [Comm.BarrierInit] gives the rules.
func ScattervInit[T any](c *Comm, send [][]T, recv []T, root int) *Persistent {
	return scatterv(new(call), "ScattervInit", c, send, recv, root).persistent()
}

func scatterv[T any](x *call, name string, c *Comm, send [][]T, recv []T, root int) *call {
	if !x.begin(name, c, algorithm.Scatterv, typeOf[T]()) || !x.setRoot(root) {
		return x
	}
	x.Out = layout.Bytes(recv)
	if x.atRoot() {
		x.Ins = layout.BlocksOf(send)
		x.fatal = !x.hasList("send", len(send), len(recv), func(i int) int { return len(send[i]) })
	}
	return x
}
