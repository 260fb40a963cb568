package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/internal/trace"
)

// traceEnd records an op that has a start, and is done.
func (o *op) traceEnd() {
	recorder := o.e.recorder
	event := trace.Event{
		Kind: trace.Probe, Failed: o.err != nil, Start: o.began, End: recorder.Now(),
		Peer: o.comm.Peer(o.status.Source), Tag: o.status.Tag, Size: uint64(max(o.status.Count, 0)), Comm: o.comm.label(),
	}
	switch o.kind {
	case opSend:
		event.Kind = trace.Send
		event.Peer = o.comm.Peer(o.rank)
		event.Tag = o.tag
		event.Size = uint64(len(o.buf))
	case opRecv:
		event.Kind = trace.Receive
		event.Size *= uint64(max(o.layout.Size, 1))
	}
	o.began = 0
	recorder.Add(&event)
}

// traceSent records a message whose first frame was offered at the given time, and taken.
func (o *op) traceSent(at time.Duration) {
	p := o.peer
	p.tracedSent++
	p.trace(trace.Event{Kind: trace.Sent, Start: at, Tag: o.tag, Size: uint64(len(o.buf)), Number: p.tracedSent}, o.comm)
}

func (a *arrival) trace() {
	p := a.peer
	p.tracedArrived++
	p.trace(trace.Event{Kind: trace.Arrived, Start: p.e.recorder.Now(), Tag: int(a.key.Tag()), Size: uint64(a.size), Number: p.tracedArrived}, a.comm)
}

func (p *peer) trace(event trace.Event, c *Comm) {
	event.Peer = p.rank
	event.Incarnation = p.incarnation()
	event.Comm = c.label()
	p.e.recorder.Add(&event)
}
