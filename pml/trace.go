package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/internal/trace"
)

// While there is a recorder no message takes the inline protocol, which therefore has no
// part in tracing. The messages between two ranks arrive in the order in which they were
// numbered, so counting them at both ends pairs those ends.

// traceBegin notes the start of a send, a receive or a probe.
func (e *Engine) traceBegin(o *op) {
	if o.began == 0 && !o.comm.exempt {
		o.extras().began = e.recorder.Now()
	}
}

// traceEnd records an op that has a start, and is done.
func (e *Engine) traceEnd(o *op) {
	event := trace.Event{
		Kind: trace.Probe, Failed: o.err != nil, Start: o.began, End: e.recorder.Now(),
		Peer: o.comm.Peer(o.status.Source), Tag: o.status.Tag, Size: uint64(max(o.status.Count, 0)), Comm: o.comm.label(),
	}
	switch o.kind {
	case opSend:
		event.Kind, event.Peer, event.Tag, event.Size = trace.Send, o.comm.Peer(o.rank), o.tag, uint64(len(o.buf))
	case opRecv:
		event.Kind = trace.Receive
		event.Size = event.Size * uint64(max(o.layout.Size, 1))
	}
	o.began = 0
	e.recorder.Add(&event)
}

// traceSent records a message whose first frame was offered at the given time, and taken.
func (e *Engine) traceSent(p *peer, o *op, at time.Duration) {
	p.traced.sent++
	e.traceMessage(trace.Event{Kind: trace.Sent, Start: at, Tag: o.tag, Size: uint64(len(o.buf)), Number: p.traced.sent}, p, o.comm)
}

func (e *Engine) traceArrived(p *peer, c *Comm, tag uint32, size uint64) {
	p.traced.received++
	e.traceMessage(trace.Event{Kind: trace.Arrived, Start: e.recorder.Now(), Tag: int(tag), Size: size, Number: p.traced.received}, p, c)
}

func (e *Engine) traceMessage(event trace.Event, p *peer, c *Comm) {
	event.Peer, event.Life, event.Comm = p.rank, e.peers.known[p.rank].incarnation, c.label()
	e.recorder.Add(&event)
}
