package mpi

import (
	"context"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/inside"
)

// Failed returns the ranks of c that this rank knows to have died, in ascending
// order. It waits for nobody. The list only grows, and every survivor learns of
// every death, but not at the same moment.
func (c *Comm) Failed() []int {
	if !c.exists() {
		return nil
	}
	return c.p.Failed()
}

// AcknowledgeFailed tells c that the program has dealt with the deaths known so
// far, and returns them as [Comm.Failed] would. Receives from AnySource then
// work again until another rank dies, and [Comm.Agree] no longer reports these
// deaths once every rank has acknowledged them. Collectives on c fail all the
// same. It waits for nobody.
func (c *Comm) AcknowledgeFailed() []int {
	if !c.exists() {
		return nil
	}
	acknowledged := c.group().AcknowledgeFailed()
	if c.isInter() {
		return c.p.AcknowledgeFailed()
	}
	return acknowledged
}

// Revoke makes every operation on c, pending or yet to come, fail with
// ErrRevoked on every rank, except [Comm.Agree] and [Comm.Shrink]. It is how a
// rank that has met a failure gets the others out of their waits. One rank's
// call is enough, it waits for nobody, and it cannot be undone. On a nil or
// freed Comm it does nothing.
func (c *Comm) Revoke() {
	if c.live() {
		c.p.Revoke()
	}
}

// Revoked reports whether this rank knows that c has been revoked.
func (c *Comm) Revoked() bool { return c.exists() && c.p.Revoked() }

// Agree returns the bitwise AND of the flags of all ranks that take part. Every
// living rank of c must call it, in the same order as its other calls of Agree
// and [Comm.Shrink]. It works on a revoked communicator, and whoever dies before
// or during it, all the ranks that return get the same flags and the same kind
// of error.
//
// That error is ErrPeerFailed if a rank has died and not all the others had
// acknowledged it, and else ErrPeerClosed if one has left without calling. The
// flags are valid with either. If ctx ends first, c is revoked and this rank's
// flags still count.
func (c *Comm) Agree(ctx context.Context, flags uint64) (uint64, error) {
	agreement, err := c.startAgree(flags, true)
	if err != nil {
		return 0, err
	}
	var agreed uint64
	err = agreement.Flags(ctx, &agreed)
	return agreed, err
}

// Iagree starts a [Comm.Agree] on *flags, which belongs to the request until that has been waited
// for. It then holds the result, if the ranks have reached one. Any number may be outstanding.
// Withdrawing one revokes c.
func (c *Comm) Iagree(flags *uint64) Request {
	const name = "Iagree"
	if flags == nil {
		return failedRequest(c.invalid(name, "the pointer to the flags is nil"))
	}
	agreement, err := c.startAgree(*flags, false)
	if err != nil {
		return failedRequest(renamed(err, name))
	}
	return c.rt.goAs(name, func(ctx context.Context) error { return renamed(agreement.Flags(ctx, flags), name) })
}

func (c *Comm) startAgree(flags uint64, blocks bool) (*collective.Agreement, error) {
	if err := c.usable("Agree"); err != nil {
		return nil, err
	}
	c.rt.replay.forbid("the program calls Agree")
	return c.group().StartAgree(flags, blocks)
}

// Shrink returns a new communicator of the ranks of c that have neither died nor
// closed, in their old order and without c's grid or graph. It is called as [Comm.Agree]
// is, and all the ranks that return get the same members. A rank that dies
// during the call may be one of them; the new communicator then reports it, and
// can be shrunk in turn.
//
// Ranks that were given up for silence, with no proof of their death, may be
// running on beyond a broken network. Unless the ranks that answer outnumber
// them, Shrink fails with ErrUnreachable, so that only one side goes on. If ctx
// ends first, c is revoked, and so is the communicator that the others get.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	agreement, err := c.startShrink(true)
	if err != nil {
		return nil, err
	}
	return c.finishShrink(ctx, agreement)
}

// Ishrink starts a [Comm.Shrink], as [Comm.Iagree] does an Agree. Once the request has been waited
// for, *survivors is the new communicator, or nil if the request has failed.
func (c *Comm) Ishrink(survivors **Comm) Request {
	const name = "Ishrink"
	if survivors == nil {
		return failedRequest(c.invalid(name, "the pointer to the new communicator is nil"))
	}
	*survivors = nil
	agreement, err := c.startShrink(false)
	if err != nil {
		return failedRequest(renamed(err, name))
	}
	return c.rt.goAs(name, func(ctx context.Context) (err error) {
		*survivors, err = c.finishShrink(ctx, agreement)
		return renamed(err, name)
	})
}

func (c *Comm) startShrink(blocks bool) (*collective.Agreement, error) {
	if err := c.usable("Shrink"); err != nil {
		return nil, err
	}
	c.rt.replay.forbid("the program calls Shrink")
	return c.group().StartShrink(blocks)
}

func (c *Comm) finishShrink(ctx context.Context, agreement *collective.Agreement) (*Comm, error) {
	p, err := agreement.Survivors(ctx)
	if err != nil {
		return nil, err
	}
	var t inside.Topology
	if c.isInter() {
		t.Divide = c.survivingFirstGroup(p)
		if t.Divide == 0 || t.Divide == p.Size() {
			p.Remove()
			return nil, c.errorf("Shrink", Undefined, Undefined, fmt.Errorf("%w: no rank of the other group is left", ErrPeerFailed))
		}
	}
	survivors, err := c.rt.wrap(p, t)
	return survivors, renamed(err, "Shrink")
}
