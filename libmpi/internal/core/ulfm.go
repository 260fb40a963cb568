package core

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/group"
	"github.com/railyard-mpi/railyard/mpi"
)

// failures is what the program has been told of the deaths in a communicator.
type failures struct {
	mu sync.Mutex
	// dead has ranks of the world. It only grows at its end, so each answer begins with the one before.
	dead         []int
	acknowledged int // how many of the first
}

// learnDeaths brings c.failures, which must be locked, up to date. It covers both groups of an
// intercommunicator.
func (c *Comm) learnDeaths() {
	known := group.New(c.failures.dead)
	for _, member := range c.mpi.Runtime().World().Failed() {
		if !known.Has(member) && (c.group().Has(member) || c.remoteGroup().Has(member)) {
			c.failures.dead = append(c.failures.dead, member)
		}
	}
}

// acknowledge acknowledges the first n deaths, and returns how many have been in all.
func (c *Comm) acknowledge(n int) int {
	f := &c.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	c.learnDeaths()
	// While one death is left, calls fail as if none were acknowledged. So package mpi hears only of all.
	if n > 0 && n >= len(f.dead) {
		c.mpi.AcknowledgeFailed()
		c.learnDeaths() // it may have known of one more
		n = len(f.dead)
	}
	f.acknowledged = max(f.acknowledged, n)
	return f.acknowledged
}

// CommGetFailed is MPIX_Comm_get_failed.
func (l *Library) CommGetFailed(c *Comm, out *abi.Group) error {
	c.failures.mu.Lock()
	defer c.failures.mu.Unlock()
	c.learnDeaths()
	return l.newGroup(group.New(slices.Clone(c.failures.dead)), out)
}

// CommAckFailed is MPIX_Comm_ack_failed.
func (l *Library) CommAckFailed(c *Comm, n int, acknowledged abi.Int) error {
	if n < 0 {
		return fault.New(abi.ERR_ARG, "num_to_ack is %d, which is negative", n)
	}
	acknowledged.Set(c.acknowledge(n))
	return nil
}

// CommFailureAck is MPIX_Comm_failure_ack.
func (l *Library) CommFailureAck(c *Comm) error {
	c.acknowledge(math.MaxInt)
	return nil
}

// CommFailureGetAcked is MPIX_Comm_failure_get_acked.
func (l *Library) CommFailureGetAcked(c *Comm, out *abi.Group) error {
	c.failures.mu.Lock()
	defer c.failures.mu.Unlock()
	return l.newGroup(group.New(slices.Clone(c.failures.dead[:c.failures.acknowledged])), out)
}

// CommRevoke is MPIX_Comm_revoke.
func (l *Library) CommRevoke(c *Comm) error {
	c.mpi.Revoke()
	return nil
}

// CommIsRevoked is MPIX_Comm_is_revoked.
func (l *Library) CommIsRevoked(c *Comm, flag abi.Int) error {
	flag.SetBool(c.mpi.Revoked())
	return nil
}

// CommShrink is MPIX_Comm_shrink.
func (l *Library) CommShrink(c *Comm, out *abi.Comm) error {
	m, err := c.mpi.Shrink(l.ctx)
	return l.giveComm(c, m, err, out)
}

// CommIshrink is MPIX_Comm_ishrink. The program gets its handle at once, since out may not outlast
// the call. Until the request has succeeded, the communicator has no ranks.
func (l *Library) CommIshrink(c *Comm, out *abi.Comm, request *abi.Request) error {
	var (
		shrunk    *Comm
		survivors *mpi.Comm
	)
	*out = abi.COMM_NULL
	return l.submit(nonblocking(request), c, steps{
		onStart: func() (_ mpi.Request, err error) {
			shrunk, err = l.addComm(c, nil)
			if err != nil {
				return mpi.Request{}, err
			}
			*out = shrunk.handle
			return c.mpi.Ishrink(&survivors), nil
		},
		onFinish: func(err error) error {
			shrunk.mpi = survivors
			return err
		},
	})
}

// CommAgree is MPIX_Comm_agree.
func (l *Library) CommAgree(c *Comm, flag abi.Int) error {
	flags, err := c.mpi.Agree(l.ctx, c.vote(flag))
	return c.tellAgreed(flags, err, flag)
}

// CommIagree is MPIX_Comm_iagree.
func (l *Library) CommIagree(c *Comm, flag abi.Int, request *abi.Request) error {
	flags := c.vote(flag)
	return l.submit(nonblocking(request), c, steps{
		onStart:  func() (mpi.Request, error) { return c.mpi.Iagree(&flags), nil },
		onFinish: func(err error) error { return c.tellAgreed(flags, err, flag) },
	})
}

// On an intercommunicator each group gets the AND of the other's flags, and package mpi combines those
// of both. So each group votes in its own half of the 64 bits.

// halves returns the shifts of this group's half and of the one that it reads.
func (c *Comm) halves() (own, other int) {
	switch {
	case !c.isInter():
		return 0, 0
	case c.mpi.WorldRank(0) < c.mpi.RemoteWorldRank(0):
		return 0, 32
	}
	return 32, 0
}

func (c *Comm) vote(flag abi.Int) uint64 {
	own, _ := c.halves()
	return ^(uint64(^uint32(flag.Get())) << own)
}

// tellAgreed stores the outcome of an agreement, if it has reached one, and returns its error.
func (c *Comm) tellAgreed(flags uint64, err error, flag abi.Int) error {
	if err == nil || errors.Is(err, mpi.ErrPeerFailed) || errors.Is(err, mpi.ErrPeerClosed) {
		_, other := c.halves()
		flag.Set(int(int32(flags >> other)))
	}
	return err
}
