package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
)

// Barrier returns once every rank of c has called it.
//
// Like every collective it must be called by all ranks of c, in the same order
// as their other collectives on c. Ranks that disagree about the operation, a
// length, a type, a root or a built-in [Op] get ErrInvalid, ErrType or ErrRevoked
// from that call or a later one, or else ErrInvalid from Close. A collective that
// has started and fails, as when its context ends, revokes c so that no rank waits
// for it; the exception is ErrPeerFailed, which all of them get. Two blocking
// collectives at once on one communicator are ErrInvalid.
func (c *Comm) Barrier(ctx context.Context) error {
	return barrier(new(call), "Barrier", c, algorithm.Barrier).do(ctx)
}

// Ibarrier starts a [Comm.Barrier].
//
// A nonblocking collective proceeds in the background, and its slices are its own until
// its request has been waited for. Any number may be outstanding, and a blocking one may
// follow them. They overlap, but all ranks must start them in the same order. Withdrawing
// one, by Cancel or by a wait whose context ends, revokes c. An [Op] of the program's runs
// in the goroutine that waits for the request, or in another if none does.
func (c *Comm) Ibarrier() Request {
	return barrier(new(call), "Ibarrier", c, algorithm.Barrier).start()
}

// BarrierInit sets up a persistent [Comm.Barrier].
//
// Setting a collective up takes no message. Each start is the nonblocking collective, and
// has its place in the order of c's collectives as that would.
func (c *Comm) BarrierInit() *Persistent {
	return barrier(new(call), "BarrierInit", c, algorithm.Barrier).persistent()
}

func barrier(x *call, name string, c *Comm, k algorithm.Kind) *call {
	x.begin(name, c, k, typeOf[byte]())
	return x
}
