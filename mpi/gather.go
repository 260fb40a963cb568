package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Gather collects the ranks' send, all of one length, in rank order in the
// root's recv, which is Size times as long. The root's send may be any part of
// its recv. The other ranks' recv is ignored, and may be nil.
// [Comm.Barrier] gives the rules that all collectives share.
func Gather[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	e, err := rootedElementOf[T](c, "Gather", root)
	if err != nil {
		return err
	}
	if c.Rank() == root {
		if err := c.checkLength("Gather", "recv", len(recv), c.Size()*len(send)); err != nil {
			return c.abandon(err)
		}
	}
	return c.group().Gather(ctx, layout.Bytes(send), layout.Bytes(recv), e.Signature, root)
}

// Gatherv is [Gather] for lengths that vary: the root's recv[i] receives rank
// i's send, and must be exactly as long. The blocks must not overlap each
// other; [Partition] cuts them from one slice.
func Gatherv[T any](ctx context.Context, c *Comm, send []T, recv [][]T, root int) error {
	e, err := rootedElementOf[T](c, "Gatherv", root)
	if err != nil {
		return err
	}
	if c.Rank() == root {
		if err := checkBlocks(c, "Gatherv", "recv", recv, len(send)); err != nil {
			return c.abandon(err)
		}
	}
	return c.group().Gatherv(ctx, layout.Bytes(send), func(rank int) []byte { return layout.Bytes(recv[rank]) }, e.Signature, root)
}

// Allgather is [Gather] with the result on every rank.
func Allgather[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return allgather(ctx, c, collective.Allgather, send, recv)
}

func allgather[T any](ctx context.Context, c *Comm, k collective.Kind, send, recv []T) error {
	e, err := elementOf[T](c, k.String())
	if err != nil {
		return err
	}
	if err := c.checkLength(k.String(), "recv", len(recv), c.Size()*len(send)); err != nil {
		return err
	}
	own, all := layout.Bytes(send), layout.Bytes(recv)
	return c.group().Allgather(ctx, k, own, func(rank int) []byte { return all[rank*len(own):][:len(own)] }, e.Signature)
}

// Allgatherv is [Gatherv] with the result on every rank.
func Allgatherv[T any](ctx context.Context, c *Comm, send []T, recv [][]T) error {
	e, err := elementOf[T](c, "Allgatherv")
	if err != nil {
		return err
	}
	if err := checkBlocks(c, "Allgatherv", "recv", recv, len(send)); err != nil {
		return err
	}
	return c.group().Allgather(ctx, collective.Allgatherv, layout.Bytes(send), func(rank int) []byte { return layout.Bytes(recv[rank]) }, e.Signature)
}
