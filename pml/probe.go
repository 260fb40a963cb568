package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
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
	o := c.post(k, nil, Layout{}, source, tag)
	o.blocking = true
	e.settle(ctx, o)
	m, status, err := o.reportProbe()
	e.unlock()
	return m, status, err
}

func (c *Comm) iprobe(k opKind, source, tag int) (m Message, status Status, found bool, err error) {
	e := c.e
	e.enter()
	log, probe := &e.waiters.log, waits.Probe{Comm: uint64(c.id), Source: source, Tag: tag}
	repeats := log.Repeats(probe) && !c.slow
	var worked bool
	if repeats {
		worked = e.spinOnce()
	} else {
		worked = e.progress()
	}
	r, decided := c.probeInline(k, source, tag)
	switch {
	case r != 0:
		status, found = c.show(r), true
	case !decided:
		if o := c.tryProbe(k, source, tag); o != nil {
			m, status, err = o.reportProbe()
			found = true
		}
	}
	switch {
	case found && log.Polling():
		log.Found(probe)
	case found:
	case repeats:
		log.Repeated()
		e.relax(worked)
	case c.exempt:
		e.relax(worked)
	default:
		began := e.sched.Now()
		e.relax(worked)
		e.testFailed(began, waits.Question{Probe: probe}, requestSet{})
	}
	e.unlock()
	return m, status, found && err == nil, err
}

// tryProbe returns a probe that is done, or nil if one would have to wait.
func (c *Comm) tryProbe(k opKind, source, tag int) *op {
	o, decided := c.onIprobe(k, source, tag)
	if !decided {
		o = c.post(k, nil, Layout{}, source, tag)
	}
	if o == nil || !o.is(opstate.Posted) {
		return o
	}
	o.unpost()
	c.polledInVain(o.peer)
	o.release()
	return nil
}

// show describes a stored message to a probe. From then on its sender cannot withdraw it.
func (c *Comm) show(r stored.Ref) Status {
	entry := c.e.store.At(r)
	entry.Flags |= stored.Seen
	return Status{Source: c.rankOf(int(entry.Key.Source())), Tag: int(entry.Key.Tag()), Count: int(entry.Size), Signature: entry.Signature}
}

// polledInVain notes a probe that has found nothing from a peer, or from any if that is nil.
func (c *Comm) polledInVain(p *peer) {
	if p != nil {
		p.polled = polledTicks
	} else if !c.exempt { // the library only looks
		c.e.comms.polled = polledTicks
	}
}

func (o *op) reportProbe() (Message, Status, error) {
	if o.holdsMessage() {
		o.state.Claim()
		o.blocking = false
		return Message{o, o.Generation}, o.status, nil
	}
	status, err := o.report()
	return Message{}, status, err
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
	if m.o == nil {
		return Request{}
	}
	m.o.e.enter()
	defer m.o.e.unlock()
	return m.receive(buf, nil, l)
}

// receive is Irecv with the engine locked. held is the copy that holds buf, or nil.
func (m Message) receive(buf []byte, held *staging.Copy, l Layout) Request {
	o, e := m.o, m.o.e
	if o.Generation != m.generation || !o.is(opstate.Claimed) || o.promised {
		return failed(e.errorOf("Irecv", errs.Invalid("the message has been received already")))
	}
	o.buf, o.layout = buf, l
	if held != nil {
		o.receiveInto(held)
	}
	if !o.diverted() {
		o.receiveClaimed()
		e.sendDue()
	}
	return o.request()
}

// receiveClaimed turns a matched probe into the receive of its message.
func (o *op) receiveClaimed() {
	o.onStart()
	o.kind = opRecv
	if o.claimed == 0 {
		o.fail(o.e.closer.closed())
	} else {
		o.consume(o.claimed)
	}
}
