package pml

import (
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// desertedGrace is how long a goroutine may sleep for a message from any source when no other
// member is left. Its own rank could still send one, as a listener's does to make it stop.
const desertedGrace = time.Second

// deserted returns why no other member can send on the communicator, or nil if one can.
func (c *Comm) deserted() error {
	if c.size == 1 || c.exempt || c.e.peers.gone < c.size-1 {
		return nil
	}
	closed := 0
	for rank := range c.size {
		switch p := c.e.peers.byRank[c.member(rank)]; {
		case rank == c.rank:
		case p == nil || p.gone == nil || c.e.replay != nil && c.e.replay.with(p.rank).down:
			return nil
		case !p.fate.failed:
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
func (e *Engine) tickDeserted(step time.Duration) (again bool) {
	if e.comms.wildcards == 0 || e.peers.gone == 0 || e.cut != nil {
		return false
	}
	hopeful := func(token btl.Token) bool {
		o := e.pendingOp(token)
		return o == nil || o.state != statePosted || o.rank != AnySource || o.comm.deserted() == nil
	}
	for _, b := range e.waiters.blocked {
		if b.need == anyOf && slices.ContainsFunc(b.ops, hopeful) {
			continue
		}
		for _, token := range b.ops {
			if hopeful(token) {
				continue
			}
			o := e.pendingOp(token)
			o.extras().deserted += step
			again = true
			if o.deserted >= desertedGrace {
				e.withdraw(o, o.comm.deserted())
			}
		}
	}
	return again
}
