package collective

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/pml"
)

// A call is the collective that has the turn. The algorithms are its methods,
// and this file is how they talk: every message goes out under the call's
// header, and every message that comes in must have that header and exactly
// the expected length.
type call struct {
	simulated bool // the scheduler is not the host's

	engine     *pml.Engine
	parent     *pml.Comm // the communicator that the user knows
	comm       *pml.Comm // its side for collectives
	rank, size int

	header header
	layout pml.Layout
	// tag is the header with op in it. op is the built-in reduction that this rank
	// gave, or else the first that it has heard of, and opFrom is whose it was.
	tag    int
	op     reduction.Op
	opFrom int

	// awaited tells the watchdog which two peers the call last waited for.
	awaited atomic.Uint64

	posted  []posted
	scratch scratch
	shape   Shape
	// spoiled says that a call has failed, and may have left messages that a
	// later one must not receive.
	spoiled bool
}

// posted is a message under way.
type posted struct {
	request pml.Request
	peer    int
	want    int // the length to be received, or outgoing
}

const outgoing = -1

// ahead returns the rank that is distance places after this one on the ring of
// all ranks, and behind the one as many places before it. The distance is from
// 0 to the size.
func (c *call) ahead(distance int) int {
	if rank := c.rank + distance; rank < c.size {
		return rank
	}
	return c.rank + distance - c.size
}

func (c *call) behind(distance int) int { return c.ahead(c.size - distance) }

func (c *call) await(a, b int) {
	// A load is cheaper than a store, and the peers are often the same.
	if peers := uint64(a)<<32 | uint64(b); c.awaited.Load() != peers {
		c.awaited.Store(peers)
	}
}

func (c *call) awaitedPeers() (a, b int) {
	peers := c.awaited.Load()
	return int(peers >> 32), int(uint32(peers))
}

func (c *call) send(ctx context.Context, buf []byte, dest int) error {
	c.await(dest, dest)
	return c.comm.Send(ctx, buf, c.layout, dest, c.tag, pml.Standard)
}

func (c *call) recv(ctx context.Context, buf []byte, source int) error {
	c.await(source, source)
	status, err := c.comm.Recv(ctx, buf, c.layout, source, pml.AnyTag)
	return c.check(status, err, source, len(buf))
}

func (c *call) exchange(ctx context.Context, out []byte, dest int, in []byte, source int) error {
	c.await(dest, source)
	status, err := c.comm.Sendrecv(ctx, out, c.layout, dest, c.tag, in, c.layout, source, pml.AnyTag)
	if err == nil && c.expected(status, len(in)) {
		return nil
	}
	return c.check(status, err, source, len(in))
}

// expected reports whether a message is in every way like this rank's own.
func (c *call) expected(status pml.Status, length int) bool {
	return status.Tag == c.tag && status.Count == length && status.Signature == c.layout.Signature
}

// check turns the outcome of a receive into an error, unless the message was
// the expected one.
func (c *call) check(status pml.Status, err error, source, want int) error {
	if err == nil && c.expected(status, want) {
		return nil
	}
	truncated := errors.Is(err, pml.ErrTruncated)
	if err != nil && !truncated && !errors.Is(err, pml.ErrType) {
		return err
	}
	theirs, op := splitTag(status.Tag)
	var cause error
	switch {
	case (theirs^c.header)&^lengthMask != 0:
		cause = c.header.differ(source, theirs)
	case truncated:
		cause = fmt.Errorf("%w: rank %d sent more than the %d bytes that this rank expected: %w", pml.ErrInvalid, source, want, pml.ErrTruncated)
	case err != nil:
		return err
	case status.Count != want:
		cause = fmt.Errorf("%w: rank %d sent %d bytes where this rank expected %d", pml.ErrInvalid, source, status.Count, want)
	case theirs != c.header:
		cause = c.header.differ(source, theirs)
	default:
		cause = c.compareOp(op, status.Signature, source)
	}
	if cause == nil {
		return nil
	}
	return &pml.Error{Peer: source, Err: cause}
}

// postSend and postRecv start messages, which settle must then finish.
func (c *call) postSend(buf []byte, dest int) {
	c.posted = append(c.posted, posted{c.comm.Isend(buf, c.layout, dest, c.tag, pml.Standard), dest, outgoing})
}

func (c *call) postRecv(buf []byte, source int) {
	c.posted = append(c.posted, posted{c.comm.Irecv(buf, c.layout, source, pml.AnyTag), source, len(buf)})
}

// pace settles the posted messages once there are maxPosted of them.
func (c *call) pace(ctx context.Context) error {
	if len(c.posted) < maxPosted {
		return nil
	}
	return c.settle(ctx)
}

// settle waits for every posted message, also after an error, so that none
// outlives the call and touches its buffers.
func (c *call) settle(ctx context.Context) error {
	var first error
	for _, p := range c.posted {
		c.await(p.peer, p.peer)
		status, err := p.request.Wait(ctx)
		if p.want != outgoing {
			err = c.check(status, err, p.peer, p.want)
		}
		if err != nil && first == nil {
			first = err
			c.release(err)
		}
	}
	c.posted = c.posted[:0]
	return first
}

// release frees whoever waits for this rank's part in the call, which has
// failed with err. A death does that by itself.
func (c *call) release(err error) {
	if !errors.Is(err, pml.ErrPeerFailed) {
		c.parent.Revoke()
	}
}
