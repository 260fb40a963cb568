package pml

import (
	"cmp"
	"fmt"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// inCut reports whether a cut applies to the communicator.
func (c *Comm) inCut() bool { return !c.exempt && !c.outside }

// frozen reports whether the communicator stands still.
func (c *Comm) frozen() bool { return c.e.cut != nil && c.inCut() }

// A gatedOp was started during a cut, and begins when that is over.
type gatedOp struct {
	Request
	begin func(*Engine, *op)
}

func (e *Engine) gate(o *op, begin func(*Engine, *op)) {
	o.state = stateGated
	e.cut.gated = append(e.cut.gated, gatedOp{o.request(), begin})
}

func (e *Engine) gateAccess(o *op, w *Window, a Access) {
	e.gate(o, func(e *Engine, o *op) { e.beginAccess(o, w, &a) })
}

// gateRemoval keeps a communicator until the operations before it have begun, and
// its receives have met the messages that came meanwhile.
func (e *Engine) gateRemoval(c *Comm) {
	e.gate(e.newOp(opTask, nil, Undefined, Undefined), func(e *Engine, o *op) {
		e.release(o)
		e.remove(c)
	})
}

// gateClaimed holds the receive of a claimed message. Until it begins, the op
// stays a claim, so that the message is still part of the cut.
func (e *Engine) gateClaimed(o *op) {
	o.extras().promised = true
	e.cut.gated = append(e.cut.gated, gatedOp{o.request(), (*Engine).receiveClaimed})
}

// A doomedOp is a receive or a probe whose peer went during a cut. It fails when
// that is over, unless the peer has left a message for it.
type doomedOp struct {
	Request
	why error
}

// freeze makes the cut. It returns the first reason why it cannot be saved.
func (c *Cut) freeze() (obstacle error) {
	e := c.k.e
	e.cut = c
	c.sleeper = new(op)
	for _, comm := range e.comms.sorted() {
		if comm.inCut() {
			clear(comm.recent[:]) // the inline protocol knows nothing of cuts
		}
	}
	for _, o := range e.ops.all {
		if o.state == stateFree {
			continue
		}
		if obstacle == nil {
			obstacle = o.obstacle()
		}
		if o.comm == nil || !o.comm.inCut() {
			continue
		}
		switch {
		case o.leaving():
			e.schedule(o.peer) // it may have been waiting for room
			c.leaving = append(c.leaving, o.request())
		case o.kind == opRecv && o.matched() && !o.discards:
			x := o.extras()
			x.frozen = true
			x.notified = o.state == stateDone
			c.frozen = append(c.frozen, o)
			if x.notified {
				o.state = stateFrozen
				x.then = nil
				x.done = nil // those have been seen to
			}
		}
	}
	e.rails.Quiesce()
	return obstacle
}

// matched reports whether a receive has met a message that is not known to be lost.
func (o *op) matched() bool {
	return o.state != statePosted && o.rank != ProcNull && (o.err == nil || o.misfitted)
}

// leaving reports whether the op is a send that the receiver cannot know all of
// yet, or an access that may yet touch memory.
func (o *op) leaving() bool {
	if o.kind == opGet || o.kind == opPut || o.kind == opAtomic {
		return o.state != stateDone
	}
	return o.state == stateQueued || o.state == stateStreaming
}

// obstacle returns why the op could not be taken up again after a restart.
func (o *op) obstacle() error {
	switch c := o.comm; {
	case o.kind == opTask && o.cancel != nil && !o.detached:
		return invalid("it has not waited for a nonblocking collective")
	case c == nil || !c.inCut() || o.isCarrier():
	case c.id&planeBits == planeCollective && c.broken == nil:
		return invalid("it has a collective open on %s", c.planes[planeProgram].label())
	case o.synchronous && o.err == nil:
		return invalid("it has not waited for a synchronous %v", o.pending(0))
	case o.misfitted:
		return invalid("it has not waited for a receive from rank %d, tag %d, on %s, which has failed: %v",
			o.status.Source, o.status.Tag, c.label(), o.err)
	}
	return nil
}

// allLeft reports whether every send from before the cut has its number, and
// every access has taken effect.
func (c *Cut) allLeft() bool {
	for len(c.leaving) > 0 {
		r := c.leaving[0]
		if r.o.generation == r.generation && r.o.leaving() {
			return false
		}
		c.leaving = c.leaving[1:]
		if len(c.leaving) == 0 {
			c.findNotifications()
		}
	}
	return c.k.e.replay == nil || c.k.e.replay.unsent() == Undefined
}

// findNotifications finds the sends that accesses have queued as they ended.
func (c *Cut) findNotifications() {
	for _, p := range c.k.e.peers.used {
		for o := p.backlog.head; o != nil; o = o.next {
			if o.comm.inCut() {
				c.leaving = append(c.leaving, o.request())
			}
		}
	}
}

func (c *Cut) whatIsLeaving() string {
	if len(c.leaving) == 0 {
		return fmt.Sprint("is held up by its log for rank ", c.k.e.replay.unsent())
	}
	return fmt.Sprint("is held up by its ", c.leaving[0].o.pending(0))
}

// thaw ends the cut. What it has held back happens in the order in which it would
// have.
func (c *Cut) thaw() {
	e := c.k.e
	e.cut, c.over = nil, true
	e.rails.Resume()
	for _, o := range c.frozen {
		o.frozen = false
		if o.state == stateFrozen {
			e.complete(o)
		}
	}
	for _, comm := range e.comms.sorted() {
		if comm.inCut() {
			e.rematch(comm)
		}
	}
	for _, d := range c.doomed {
		if o := d.o; o.generation == d.generation && o.state == statePosted {
			e.withdraw(o, d.why)
		}
	}
	for _, g := range c.gated {
		if o := g.o; o.generation == g.generation && (o.state == stateGated || o.promised) {
			g.begin(e, o)
		}
	}
	c.gated = nil
	c.doomed = nil
	c.frozen = nil
	c.leaving = nil
	e.waiters.wake(c.sleeper)
	e.sendDue()
	e.flush()
}

// rematch offers the queued messages to the receives and probes that wait.
func (e *Engine) rematch(c *Comm) {
	for r := range c.unexpected.All(&e.entries) {
		if c.posted.Empty() && len(c.probes) == 0 {
			break
		}
		e.offer(c, r)
	}
	e.resume(c)
}

func (e *Engine) offer(c *Comm, r slab.Ref) {
	if posted := c.posted.Find(e.entries.At(r).Key); posted != nil {
		e.unpost(posted.Owner)
		e.found(posted.Owner, r)
	} else {
		e.showProbes(c, r)
	}
}

// Refill is for an active receive whose buffer the caller gives up in a function
// for Then. A cut that finds it complete and not reported has f put the message
// into dst instead. The engine is locked meanwhile.
func (r Request) Refill(f func(dst []byte)) {
	if e := r.enter(); e != nil {
		defer e.unlock()
		r.o.extras().refill = f
	}
}

// stored returns the length of the message of a receive that has matched, and fits.
func (o *op) stored() int {
	if o.status.Signature != o.layout.Signature || o.arrival != 0 {
		return len(o.buf)
	}
	// The inline protocol leaves the buffer as it was given.
	return o.status.Count * int(cmp.Or(o.layout.Size, 1))
}
