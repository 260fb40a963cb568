package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Alltoall cuts send and recv into Size equal blocks. Block j of rank i's send
// becomes block i of rank j's recv. All the slices have the same length, and
// send may be recv. [Comm.Barrier] gives the rules that all collectives share.
func Alltoall[T any](ctx context.Context, c *Comm, send, recv []T) error {
	const name = "Alltoall"
	e, err := elementOf[T](c, name)
	if err != nil {
		return err
	}
	if len(send)%c.Size() != 0 {
		return c.invalid(name, "send has %d elements, which %d ranks cannot share equally", len(send), c.Size())
	}
	if err := checkPair(c, name, send, recv); err != nil {
		return err
	}
	return c.group().Alltoall(ctx, layout.Bytes(send), layout.Bytes(recv), e.Signature)
}

// Alltoallv is [Alltoall] for lengths that vary: rank i's send[j] goes to rank
// j's recv[i], which must be exactly as long. recv[j] may start where send[j]
// does, and must overlap no other block of either list.
func Alltoallv[T any](ctx context.Context, c *Comm, send, recv [][]T) error {
	const name = "Alltoallv"
	e, err := elementOf[T](c, name)
	if err != nil {
		return err
	}
	if len(send) != c.Size() {
		return checkBlocks(c, name, "send", send, 0)
	}
	if err := checkBlocks(c, name, "recv", recv, len(send[c.Rank()])); err != nil {
		return err
	}
	out := func(rank int) []byte { return layout.Bytes(send[rank]) }
	in := func(rank int) []byte { return layout.Bytes(recv[rank]) }
	for rank := range send {
		if err := c.checkOverlap(name, out(rank), in(rank)); err != nil {
			return err
		}
	}
	return c.group().Alltoallv(ctx, out, in, e.Signature)
}
