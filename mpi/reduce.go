package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Allreduce combines the ranks' send element by element, in rank order, and
// leaves the result in every rank's recv. All the slices have the same length,
// and send may be recv.
//
// How the operands are grouped depends only on the number of ranks and the
// length, so a floating-point result has the same bits on every rank and in
// every run. [Comm.Barrier] gives the rules that all collectives share.
func Allreduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	e, err := checkReduction(c, "Allreduce", send, recv, op)
	if err != nil {
		return err
	}
	return c.group().Allreduce(ctx, layout.Bytes(send), layout.Bytes(recv), e, func(acc, in []byte) { op.combine(acc, in) })
}

// Iallreduce starts an [Allreduce], whose op runs in another goroutine. The
// slices are the operation's until the request has been waited for.
// [Comm.Ibarrier] gives the rules of nonblocking collectives.
func Iallreduce[T any](c *Comm, send, recv []T, op Op[T]) Request {
	e, err := checkReduction(c, "Iallreduce", send, recv, op)
	if err != nil {
		return failedRequest(err)
	}
	return Request{p: c.group().Iallreduce(layout.Bytes(send), layout.Bytes(recv), e, func(acc, in []byte) { op.combine(acc, in) })}
}

// Reduce is [Allreduce] with the result on the root alone. The other ranks'
// recv is ignored, and may be nil.
func Reduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T], root int) error {
	const name = "Reduce"
	e, err := checkReduction(c, name, nil, nil, op)
	if err != nil {
		return err
	}
	if err := c.checkRank(name, "root", root); err != nil {
		return err
	}
	if c.Rank() == root {
		if err := checkPair(c, name, send, recv); err != nil {
			return c.abandon(err)
		}
	}
	return c.group().Reduce(ctx, layout.Bytes(send), layout.Bytes(recv), root, e, func(acc, in []byte) { op.combine(acc, in) })
}

// ReduceScatter reduces as [Allreduce] does, and leaves the i-th of the result's
// equal blocks in rank i's recv. So send is Size times as long as recv, which
// may be any part of it.
func ReduceScatter[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	const name = "ReduceScatter"
	e, err := checkReduction(c, name, nil, nil, op)
	if err != nil {
		return err
	}
	if err := c.checkLength(name, "send", len(send), c.Size()*len(recv)); err != nil {
		return err
	}
	return reduceScatter(ctx, c, send, recv, func(int) int { return len(recv) }, e, op)
}

// ReduceScatterv is [ReduceScatter] with counts[i] elements for rank i. The
// counts are the same on every rank, and add up to the length of send.
func ReduceScatterv[T any](ctx context.Context, c *Comm, send, recv []T, counts []int, op Op[T]) error {
	const name = "ReduceScatterv"
	e, err := checkReduction(c, name, nil, nil, op)
	if err != nil {
		return err
	}
	if err := c.checkLength(name, "counts", len(counts), c.Size()); err != nil {
		return err
	}
	if err := checkCounts(counts, len(send)); err != nil {
		return c.errorf(name, Undefined, Undefined, err)
	}
	if err := c.checkLength(name, "recv", len(recv), counts[c.Rank()]); err != nil {
		return err
	}
	return renamed(reduceScatter(ctx, c, send, recv, func(rank int) int { return counts[rank] }, e, op), name)
}

func reduceScatter[T any](ctx context.Context, c *Comm, send, recv []T, count func(rank int) int, e collective.Element, op Op[T]) error {
	length := func(rank int) int { return len(layout.Bytes(send[:count(rank)])) }
	return c.group().ReduceScatter(ctx, layout.Bytes(send), layout.Bytes(recv), length, e, func(acc, in []byte) { op.combine(acc, in) })
}

// Scan leaves in rank i's recv the reduction of the send of ranks 0 to i. All
// the slices have the same length, and send may be recv.
func Scan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return scan(ctx, c, collective.Scan, send, recv, op)
}

// Exscan is [Scan] over ranks 0 to i-1. It leaves rank 0's recv as it was.
func Exscan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return scan(ctx, c, collective.Exscan, send, recv, op)
}

func scan[T any](ctx context.Context, c *Comm, k collective.Kind, send, recv []T, op Op[T]) error {
	e, err := checkReduction(c, k.String(), send, recv, op)
	if err != nil {
		return err
	}
	return c.group().Scan(ctx, k, layout.Bytes(send), layout.Bytes(recv), e, func(acc, in []byte) { op.combine(acc, in) })
}

// checkReduction checks the arguments of a reduction whose result is as long as
// its operand.
func checkReduction[T any](c *Comm, name string, send, recv []T, op Op[T]) (collective.Element, error) {
	t := layout.Known[T]()
	if t == nil {
		t = layout.Of[T]()
	}
	e := element(t)
	switch {
	case !c.accepts(t):
		return e, c.refusal(name, t, Undefined, Undefined)
	case op == nil:
		return e, c.invalid(name, "the operation is nil")
	}
	e.Op = reduction.Of(op)
	if len(send) == len(recv) && !layout.Overlap(layout.Bytes(send), layout.Bytes(recv)) {
		return e, nil
	}
	return e, checkPair(c, name, send, recv)
}
