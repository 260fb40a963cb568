package pml

import (
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is what a communicator does about members that have gone: it tells the program,
// lets it revoke, and ends the waits that nobody is left to satisfy.

func (g *group) noteFailure(p *peer) {
	if rank := g.rankOf(p.rank); rank != Undefined {
		g.failed.Set(uint(rank))
		g.lastFailure = p.gone()
		g.acknowledged = min(g.acknowledged, g.failed.Count()-1) // a replaced rank can die twice
		if c := &g.planes[planeCollective]; c.broken == nil {
			c.breakWith(p.gone())
		}
	}
}

// Failed returns the members that are known to have failed, in order.
func (c *Comm) Failed() []int {
	c.e.lock()
	defer c.e.unlock()
	return c.tellFailed()
}

// AcknowledgeFailed returns what Failed does. Receives from AnySource, which
// fail while the communicator has a death that is not acknowledged, then work
// again.
func (c *Comm) AcknowledgeFailed() []int {
	c.e.lock()
	defer c.e.unlock()
	c.acknowledged = c.failed.Count()
	return c.tellFailed()
}

func (c *Comm) tellFailed() (ranks []int) {
	for rank := range c.failed.EachSet() {
		c.e.peers.byRank[c.member(int(rank))].told = true
		ranks = append(ranks, int(rank))
	}
	return ranks
}

// unacknowledgedFailure returns the error for a wildcard, which might be waiting
// for a member that has died.
func (c *Comm) unacknowledgedFailure() error {
	if c.exempt || c.acknowledged == c.failed.Count() {
		return nil
	}
	return fmt.Errorf("%w; acknowledge the deaths of the members %v to go on receiving from any source", c.lastFailure, &c.failed)
}

// Revoke ends the communicator and its Collective for every member: operations
// that have not committed fail with ErrRevoked, as do all later ones. It returns
// at once, and reaches every living member even if this rank then dies, provided
// that it has reached one.
func (c *Comm) Revoke() {
	e := c.e
	e.enter()
	defer e.unlock()
	if !e.closer.ended {
		c.revoke()
		e.sendDue()
	}
}

// Revoked reports whether this rank knows the communicator to be revoked.
func (c *Comm) Revoked() bool {
	c.e.lock()
	defer c.e.unlock()
	return c.revoked
}

func (g *group) revoke() {
	if g.revoked {
		return
	}
	e := g.program().e
	g.revoked = true
	g.onRevoke()
	e.comms.revocations++
	if g.added {
		g.spreadRevocation()
	}
	for i := range g.planes {
		if c := &g.planes[i]; !c.exempt {
			if !e.closer.begun {
				c.breakWith(ErrRevoked)
			}
			c.discardUnexpected(wire.RefusedRevoked)
		}
	}
	// A send that has been announced is refused when its receiver hears.
	for _, o := range e.ops.All() {
		if (o.is(opstate.Queued) || o.is(opstate.Posted) || o.awaitsLock()) && o.comm.group == g && !o.comm.exempt {
			o.Withdraw(ErrRevoked)
		}
	}
	for _, follower := range g.followers {
		if !follower.removed {
			follower.revoke()
		}
	}
}

// spreadRevocation tells every member that this rank is in contact with, and the
// first living one at each power of two around the ring of members. Each does
// the same when it first hears, so the news takes a logarithmic number of steps
// and of connections.
func (g *group) spreadRevocation() {
	e := g.program().e
	told := map[int]bool{e.rank(): true}
	tell := func(p *peer) {
		if !told[p.rank] {
			told[p.rank] = true
			p.conn.Queue(wire.Revoke{Comm: uint64(g.program().id)}.Encode())
		}
	}
	for _, p := range e.peers.used {
		if p.conn.Contacted() && g.rankOf(p.rank) != Undefined {
			tell(p)
		}
	}
	for step := 1; step <= g.size; step *= 2 {
		for i := step; i <= g.size; i++ { // as far as this rank's own place, which may be a peer's
			if p := e.peers.get(g.member((g.rank + i) % g.size)); p.gone() == nil {
				tell(p)
				break
			}
		}
	}
}

// spreadAround spreads again the revocations that a peer which has gone may have
// failed to pass on.
func (t *commTable) spreadAround(p *peer) {
	if t.revocations == 0 {
		return
	}
	for _, c := range t.sorted() {
		if c == c.program() && c.added && c.revoked && !c.removed && c.rankOf(p.rank) != Undefined {
			c.spreadRevocation()
		}
	}
}

// desertedGrace is how long a goroutine may sleep for a message from any source when no other
// member is left. Its own rank could still send one, as a listener's does to make it stop.
const desertedGrace = time.Second

// deserted returns why no other member can send on the communicator, or nil if one can.
func (c *Comm) deserted() error {
	self := c.rankOf(c.e.rank())
	if c.size == 1 && self == 0 || c.exempt || c.e.job.Gone() < c.size-1 {
		return nil
	}
	closed := 0
	for rank := range c.size {
		switch p := c.e.peers.byRank[c.member(rank)]; {
		case rank == self:
		case p == nil || p.gone() == nil || p.awaitsReplacement():
			return nil
		case !p.member.Failed():
			closed++
		}
	}
	if closed == 0 {
		return fmt.Errorf("%w: every other member has failed, so none can send", ErrUnreachable)
	}
	return fmt.Errorf("%w: every other member has left the job, so none can send", ErrPeerClosed)
}

// tickDeserted fails the receives and probes from any source for which a goroutine would sleep
// for ever. A program that tests, or selects, may have other ways out, and is left to them.
func (t *commTable) tickDeserted(step time.Duration) (again bool) {
	e := t.e
	if t.wildcards == 0 || e.job.Gone() == 0 || e.draining() {
		return false
	}
	hopeful := func(token btl.Token) bool {
		o := e.pendingOp(token)
		return o == nil || !o.is(opstate.Posted) || o.rank != AnySource || o.comm.deserted() == nil
	}
	for _, b := range e.waiters.log.Blocked() {
		if b.Any && slices.ContainsFunc(b.Ops, hopeful) {
			continue
		}
		for _, token := range b.Ops {
			if hopeful(token) {
				continue
			}
			o := e.pendingOp(token)
			o.extras().deserted += step
			again = true
			if o.deserted >= desertedGrace {
				o.Withdraw(o.comm.deserted())
			}
		}
	}
	return again
}
