package pml

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// polledTicks is the number of health ticks for which a rank that asked for a
// message in vain is taken to be waiting for it.
const polledTicks = 80

// Probe waits for a message that fits, and describes it without receiving it.
// From then on its sender cannot withdraw it.
func (c *Comm) Probe(ctx context.Context, source, tag int) (Status, error) {
	_, status, err := c.probe(ctx, opProbe, source, tag)
	return status, err
}

// Iprobe is like Probe, but reports false if there is no such message yet.
func (c *Comm) Iprobe(source, tag int) (Status, bool, error) {
	_, status, ok, err := c.iprobe(opProbe, source, tag)
	return status, ok, err
}

// Claim is the matched probe: like Probe, but it takes the message out of
// everyone else's reach.
func (c *Comm) Claim(ctx context.Context, source, tag int) (Message, Status, error) {
	return c.probe(ctx, opClaim, source, tag)
}

// Iclaim is like Claim, but reports false if there is no such message yet.
func (c *Comm) Iclaim(source, tag int) (Message, Status, bool, error) {
	return c.iprobe(opClaim, source, tag)
}

func (c *Comm) probe(ctx context.Context, k opKind, source, tag int) (Message, Status, error) {
	e := c.e
	e.enter()
	o := e.post(c, k, nil, Layout{}, source, tag)
	o.blocking = true
	e.settle(ctx, o)
	m, status, err := e.reportProbe(o)
	e.unlock()
	return m, status, err
}

func (c *Comm) iprobe(k opKind, source, tag int) (Message, Status, bool, error) {
	e := c.e
	e.enter()
	// A program that has always found its messages waiting does not pay for the clock.
	key, polls := pollKey{comm: c, source: source, tag: tag}, &e.waiters.polls
	var began time.Duration
	if c.unexpected.Len() == 0 || len(polls.all) > 0 {
		began = e.sched.Now()
	}
	worked := e.progress()
	o := c.tryProbe(k, source, tag)
	if o == nil {
		e.relax(worked)
		if !c.exempt {
			e.testFailed(began, key, requestSet{})
		}
		e.unlock()
		return Message{}, Status{}, false, nil
	}
	polls.end(key)
	m, status, err := e.reportProbe(o)
	e.unlock()
	return m, status, err == nil, err
}

// tryProbe returns a probe that is done, or nil if one would have to wait.
func (c *Comm) tryProbe(k opKind, source, tag int) *op {
	e := c.e
	var o *op
	switch {
	case c.frozen():
	case c.logged():
		o = e.replay.iprobe(c, k, source, tag)
	default:
		o = e.post(c, k, nil, Layout{}, source, tag)
	}
	if o == nil || o.state != statePosted {
		return o
	}
	e.unpost(o)
	if o.peer != nil {
		o.peer.polled = polledTicks
	} else if !c.exempt { // the library only looks
		e.comms.polled = polledTicks
	}
	e.release(o)
	return nil
}

func (e *Engine) reportProbe(o *op) (Message, Status, error) {
	if o.kind == opClaim && o.err == nil && o.entry != 0 {
		o.state, o.blocking = stateClaimed, false
		return Message{o, o.generation}, o.status, nil
	}
	status, err := e.report(o)
	return Message{}, status, err
}

// showProbes answers the probes that wait for a message like the new one.
func (e *Engine) showProbes(c *Comm, r slab.Ref) {
	message := e.entries.At(r).Key
	for i := 0; i < len(c.probes); {
		if o := c.probes[i]; o.key().Fits(message) {
			e.unpost(o)
			e.found(o, r)
		} else {
			i++
		}
	}
}

// A Message has been claimed, and waits to be received. The zero Message is the
// empty one from ProcNull.
type Message struct {
	o          *op
	generation uint64
}

// Irecv starts to receive the message. The receive has committed, so neither a
// context nor Cancel withdraws it. A message can be received only once.
func (m Message) Irecv(buf []byte, l Layout) Request {
	o := m.o
	if o == nil {
		return Request{}
	}
	e := o.e
	e.enter()
	defer e.unlock()
	if o.generation != m.generation || o.state != stateClaimed || o.promised {
		return Failed(e.errorOf(opRecv.String(), invalid("the message has been received already")))
	}
	o.buf, o.layout = buf, l
	if o.comm.frozen() {
		e.gateClaimed(o)
	} else {
		e.receiveClaimed(o)
		e.sendDue()
	}
	return o.request()
}

func (e *Engine) receiveClaimed(o *op) {
	if e.recorder != nil {
		e.traceBegin(o)
	}
	o.kind = opRecv
	if o.entry == 0 {
		e.fail(o, e.closer.closed())
	} else {
		e.consume(o, o.entry)
	}
}
