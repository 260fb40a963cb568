package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Scatter deals the root's send out in equal blocks, the i-th into rank i's
// recv. So send is Size times as long as recv, which on the root may be any
// part of it. The other ranks' send is ignored, and may be nil.
// [Comm.Barrier] gives the rules that all collectives share.
func Scatter[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	e, err := rootedElementOf[T](c, "Scatter", root)
	if err != nil {
		return err
	}
	if c.Rank() == root {
		if err := c.checkLength("Scatter", "send", len(send), c.Size()*len(recv)); err != nil {
			return c.abandon(err)
		}
	}
	return c.group().Scatter(ctx, layout.Bytes(send), layout.Bytes(recv), e.Signature, root)
}

// Scatterv is [Scatter] for lengths that vary: the root's send[i] goes to rank
// i's recv, which must be exactly as long.
func Scatterv[T any](ctx context.Context, c *Comm, send [][]T, recv []T, root int) error {
	e, err := rootedElementOf[T](c, "Scatterv", root)
	if err != nil {
		return err
	}
	if c.Rank() == root {
		if err := checkBlocks(c, "Scatterv", "send", send, len(recv)); err != nil {
			return c.abandon(err)
		}
	}
	return c.group().Scatterv(ctx, func(rank int) []byte { return layout.Bytes(send[rank]) }, layout.Bytes(recv), e.Signature, root)
}
