package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective"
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
	if err := c.usable("Barrier"); err != nil {
		return err
	}
	return c.group().Barrier(ctx, collective.Barrier)
}

// Ibarrier starts a [Comm.Barrier], which proceeds in the background.
//
// Any number of nonblocking collectives may be outstanding, and a blocking one
// may follow them; they run in the order in which they were started. Withdrawing
// one, by Cancel or by a wait whose context ends, revokes c.
func (c *Comm) Ibarrier() Request {
	if err := c.usable("Ibarrier"); err != nil {
		return failedRequest(err)
	}
	return Request{p: c.group().Ibarrier()}
}
