package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Bcast copies the root's buf into every other rank's, which must be as long.
// [Comm.Barrier] gives the rules that all collectives share.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	return bcast(new(call), "Bcast", c, buf, root).do(ctx)
}

// Ibcast starts [Bcast]. [Comm.Ibarrier] gives the rules.
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	return bcast(new(call), "Ibcast", c, buf, root).start()
}

// BcastInit sets up a persistent [Bcast]. [Comm.BarrierInit] gives the rules.
func BcastInit[T any](c *Comm, buf []T, root int) *Persistent {
	return bcast(new(call), "BcastInit", c, buf, root).persistent()
}

func bcast[T any](x *call, name string, c *Comm, buf []T, root int) *call {
	if x.begin(name, c, algorithm.Bcast, typeOf[T]()) && x.setRoot(root) {
		x.Out = layout.Bytes(buf)
	}
	return x
}
