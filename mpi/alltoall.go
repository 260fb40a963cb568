package mpi

import (
	"context"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// Alltoall cuts send and recv into Size equal blocks. Block j of rank i's send
// becomes block i of rank j's recv. All the slices have the same length, and
// send may be recv. [Comm.Barrier] gives the rules that all collectives share.
func Alltoall[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return alltoall(new(call), "Alltoall", c, send, recv).do(ctx)
}

// Ialltoall starts [Alltoall]. [Comm.Ibarrier] gives the rules.
func Ialltoall[T any](c *Comm, send, recv []T) Request {
	return alltoall(new(call), "Ialltoall", c, send, recv).start()
}

// AlltoallInit sets up a persistent [Alltoall]. [Comm.BarrierInit] gives the rules.
func AlltoallInit[T any](c *Comm, send, recv []T) *Persistent {
	return alltoall(new(call), "AlltoallInit", c, send, recv).persistent()
}

func alltoall[T any](x *call, name string, c *Comm, send, recv []T) *call {
	if !x.begin(name, c, algorithm.Alltoall, typeOf[T]()) || !x.shares("send", len(send), c.peers()) {
		return x
	}
	x.In, x.Out = layout.Bytes(send), layout.Bytes(recv)
	_ = x.hasBlocks("recv", len(recv), len(send)/c.peers()) && x.mayShare(x.In, x.Out)
	return x
}

// Alltoallv is [Alltoall] for lengths that vary: rank i's send[j] goes to rank
// j's recv[i], which must be exactly as long. recv[j] may start where send[j]
// does, and must overlap no other block of either list.
func Alltoallv[T any](ctx context.Context, c *Comm, send, recv [][]T) error {
	return alltoallv(new(call), "Alltoallv", c, send, recv).do(ctx)
}

// Ialltoallv starts [Alltoallv]. [Comm.Ibarrier] gives the rules.
func Ialltoallv[T any](c *Comm, send, recv [][]T) Request {
	return alltoallv(new(call), "Ialltoallv", c, send, recv).start()
}

// AlltoallvInit sets up a persistent [Alltoallv]. [Comm.BarrierInit] gives the rules.
func AlltoallvInit[T any](c *Comm, send, recv [][]T) *Persistent {
	return alltoallv(new(call), "AlltoallvInit", c, send, recv).persistent()
}

func alltoallv[T any](x *call, name string, c *Comm, send, recv [][]T) *call {
	if x.begin(name, c, algorithm.Alltoallv, typeOf[T]()) && x.hasEach("send", len(send), c.peers()) &&
		x.hasList("recv", len(recv), len(send[min(c.Rank(), len(send)-1)]), func(i int) int { return len(recv[i]) }) {
		x.Ins, x.Outs = layout.BlocksOf(send), layout.BlocksOf(recv)
		x.checkPairs()
	}
	return x
}

// AlltoallSlices is [Alltoallv] for ranks that do not know how much is coming. It returns the blocks
// that were sent to this rank, one after another, and their lengths. It costs two collectives. A
// rank that has no memory for them gets syscall.ENOMEM, and revokes c.
func AlltoallSlices[T any](ctx context.Context, c *Comm, send [][]T) (recv []T, counts []int, err error) {
	const name = "AlltoallSlices"
	if x := new(call); !x.begin(name, c, algorithm.Alltoallv, typeOf[T]()) || !x.hasEach("send", len(send), c.peers()) {
		return nil, nil, x.err
	}
	own, counts := make([]int, len(send)), make([]int, len(send))
	for i, block := range send {
		own[i] = len(block)
	}
	if err := alltoall(new(call), name, c, own, counts).do(ctx); err != nil {
		return nil, nil, err
	}
	total, limit := 0, maxAllocation/max(int(typeOf[T]().Size), 1)
	for rank, n := range counts {
		if n < 0 || n > limit-total {
			return nil, nil, c.abandon(c.invalid(name, "with the %d elements that rank %d announced, more than %d bytes would come", n, rank, maxAllocation))
		}
		total += n
	}
	if recv, err = memory.Make[T](total); err != nil {
		return nil, nil, c.abandon(c.errorf(name, Undefined, Undefined, fmt.Errorf("making room for %d elements: %w", total, err)))
	}
	blocks, _ := Partition(recv, counts)
	if err := alltoallv(new(call), name, c, send, blocks).do(ctx); err != nil {
		return nil, nil, err
	}
	return recv, counts, nil
}
