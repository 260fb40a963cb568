package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Bcast copies the root's buf into every other rank's, which must be as long.
// [Comm.Barrier] gives the rules that all collectives share.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	e, err := rootedElementOf[T](c, "Bcast", root)
	if err != nil {
		return err
	}
	return c.group().Bcast(ctx, layout.Bytes(buf), e.Signature, root)
}

// Ibcast starts a [Bcast]. buf is the operation's until the request has been
// waited for. [Comm.Ibarrier] gives the rules of nonblocking collectives.
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	e, err := rootedElementOf[T](c, "Ibcast", root)
	if err != nil {
		return failedRequest(err)
	}
	return Request{p: c.group().Ibcast(layout.Bytes(buf), e.Signature, root)}
}
