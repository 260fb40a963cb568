package pml

import "errors"

var errRevocation = errors.New("a communicator has been revoked")

// Revoke ends the communicator and its Collective for every member: operations
// that have not committed fail with ErrRevoked, as do all later ones. It returns
// at once, and reaches every living member even if this rank then dies, provided
// that it has reached one.
func (c *Comm) Revoke() {
	e := c.e
	e.enter()
	defer e.unlock()
	if !e.closer.ended {
		e.revoke(c.group)
		e.sendDue()
	}
}

// Revoked reports whether this rank knows the communicator to be revoked.
func (c *Comm) Revoked() bool {
	c.e.lock()
	defer c.e.unlock()
	return c.revoked
}

func (e *Engine) revocationArrived(id CommID) {
	if c := e.comms.named(e, id); c != nil {
		e.revoke(c.group)
	}
}

func (e *Engine) revoke(g *group) {
	if g.revoked {
		return
	}
	g.revoked = true
	if e.replay != nil && g.added && !g.unlogged {
		e.replay.forbid(errRevocation, false)
	}
	e.comms.revocations++
	if g.added {
		e.spreadRevocation(g)
	}
	for i := range g.planes {
		if c := &g.planes[i]; !c.exempt {
			if !e.closer.begun {
				c.broken = ErrRevoked
			}
			e.discardUnexpected(c, refusedRevoked)
		}
	}
	// A send that has been announced is refused when its receiver hears.
	for _, o := range e.ops.all {
		if (o.state == stateQueued || o.state == statePosted) && o.comm.group == g && !o.comm.exempt {
			e.withdraw(o, ErrRevoked)
		}
	}
}

// spreadRevocation tells every member that this rank is in contact with, and the
// first living one at each power of two around the ring of members. Each does
// the same when it first hears, so the news takes a logarithmic number of steps
// and of connections.
func (e *Engine) spreadRevocation(g *group) {
	told := map[int]bool{e.cfg.Rails.Rank: true}
	tell := func(p *peer) {
		if !told[p.rank] {
			told[p.rank] = true
			e.tell(p, kindRevoke).putU64(atComm, uint64(g.planes[planeProgram].id))
		}
	}
	for _, p := range e.peers.used {
		if p.contacted && g.rankOf(p.rank) != Undefined {
			tell(p)
		}
	}
	for step := 1; step < g.size; step *= 2 {
		for i := step; i < g.size; i++ {
			if p := e.peer(g.member((g.rank + i) % g.size)); p.gone == nil {
				tell(p)
				break
			}
		}
	}
}

// spreadAround spreads again the revocations that a peer which has gone may have
// failed to pass on.
func (e *Engine) spreadAround(p *peer) {
	for _, c := range e.comms.sorted() {
		if c.id&planeBits == planeProgram && c.added && c.revoked && !c.removed && c.rankOf(p.rank) != Undefined {
			e.spreadRevocation(c.group)
		}
	}
}
