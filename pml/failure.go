package pml

import "fmt"

// This file tells the program which members of a communicator have failed.

func (g *group) noteFailure(p *peer) {
	if rank := g.rankOf(p.rank); rank != Undefined {
		g.failed.Set(uint(rank))
		g.lastFailure = p.gone
		g.acknowledged = min(g.acknowledged, g.failed.Count()-1) // a replaced rank can die twice
		if c := &g.planes[planeCollective]; c.broken == nil {
			c.broken = p.gone
		}
	}
}

// Failed returns the members that are known to have failed, in order.
func (c *Comm) Failed() []int {
	return c.failures(func(p *peer) bool {
		p.fate.told = true
		return true
	}, false)
}

// Suspected returns those of Failed that were given up without proof of death.
func (c *Comm) Suspected() []int {
	return c.failures(func(p *peer) bool { return !p.fate.proof && p.fate.before == nil }, false)
}

// AcknowledgeFailed returns what Failed does. Receives from AnySource, which
// fail while the communicator has a death that is not acknowledged, then work
// again.
func (c *Comm) AcknowledgeFailed() []int {
	return c.failures(func(p *peer) bool {
		p.fate.told = true
		return true
	}, true)
}

func (c *Comm) failures(keep func(*peer) bool, acknowledge bool) (ranks []int) {
	c.e.lock()
	defer c.e.unlock()
	for rank := range c.failed.EachSet() {
		if keep(c.e.peers.byRank[c.member(int(rank))]) {
			ranks = append(ranks, int(rank))
		}
	}
	if acknowledge {
		c.acknowledged = c.failed.Count()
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
