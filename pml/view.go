package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file sends and receives messages that are scattered in the program's memory, for package
// mpi. The buffer of such an op is a staging copy, so no protocol needs to know of views. A send
// packs its view before it starts, and never reads it again.
//
// The blocks of a view that is received into must not overlap.

// needsCopy reports whether a view's own memory cannot be the buffer of an op with a peer.
func needsCopy(v *strided.View, peer int) bool { return !v.Contiguous() && peer != ProcNull }

// bufferFor returns the buffer of an op on a view, and the copy that holds it or nil.
func (e *Engine) bufferFor(v *strided.View, peer int) ([]byte, *staging.Copy, error) {
	if !needsCopy(v, peer) {
		return v.Memory(), nil, nil
	}
	held, err := e.staging.Get(v)
	if err != nil {
		return nil, nil, err
	}
	return held.Bytes, held, nil
}

// packed is bufferFor for a send. The engine is not locked.
func (e *Engine) packed(v *strided.View, dest int) ([]byte, *staging.Copy, error) {
	buf, held, err := e.bufferFor(v, dest)
	if held != nil {
		held.Pack()
	}
	return buf, held, err
}

// longPack is the length from which a copy is filled with the engine unlocked.
const longPack = 16 << 10

// pack fills a copy. The engine is locked, but may be let go of meanwhile.
func (e *Engine) pack(held *staging.Copy) {
	if held == nil {
		return
	}
	if len(held.Bytes) < longPack {
		held.Pack()
		return
	}
	e.unlock()
	held.Pack()
	e.enter()
}

// errorWith returns the error of a call that concerns a peer and a tag.
func (c *Comm) errorWith(call string, peer, tag int, err error) error {
	return &Error{Op: call, Rank: c.rank, Peer: peer, Tag: tag, Err: err}
}

// Staging returns the engine's pool of copies.
func (private) Staging(e *Engine) *staging.Pool { return e.staging }

// SendView is Comm.Send for a view.
func (private) SendView(ctx context.Context, c *Comm, v *strided.View, l Layout, dest, tag int, m Mode) error {
	buf, held, err := c.e.packed(v, dest)
	if err != nil {
		return c.errorWith("SendView", dest, tag, err)
	}
	err = c.Send(ctx, buf, l, dest, tag, m)
	held.Release()
	return err
}

// IsendView is Comm.Isend for a view.
func (private) IsendView(c *Comm, v *strided.View, l Layout, dest, tag int, m Mode) Request {
	e := c.e
	buf, held, err := e.packed(v, dest)
	if err != nil {
		return failed(c.errorWith("IsendView", dest, tag, err))
	}
	e.enter()
	o := c.startIsend(buf, l, dest, tag, m)
	o.sendFrom(held)
	r := o.request()
	e.unlock()
	return r
}

// RecvView is Comm.Recv for a view.
func (private) RecvView(ctx context.Context, c *Comm, v *strided.View, l Layout, source, tag int) (Status, error) {
	buf, held, err := c.e.bufferFor(v, source)
	if err != nil {
		return nullStatus, c.errorWith("RecvView", source, tag, err)
	}
	status, err := c.Recv(ctx, buf, l, source, tag)
	unpack(held, l, status)
	held.Release()
	return status, err
}

// IrecvView is Comm.Irecv for a view.
func (private) IrecvView(c *Comm, v *strided.View, l Layout, source, tag int) Request {
	e := c.e
	buf, held, err := e.bufferFor(v, source)
	if err != nil {
		return failed(c.errorWith("IrecvView", source, tag, err))
	}
	e.enter()
	r := c.startRecvInto(buf, held, l, source, tag).request()
	e.sendDue()
	e.unlock()
	return r
}

// IrecvClaimedView is Message.Irecv for a view. Without memory for the copy, the message stays claimed.
func (private) IrecvClaimedView(m Message, v *strided.View, l Layout) Request {
	if m.o == nil {
		return Request{}
	}
	buf, held, err := m.o.e.bufferFor(v, Undefined)
	if err != nil {
		return failed(m.o.e.errorOf("IrecvView", err))
	}
	r := m.Irecv(buf, l)
	if e := r.enter(); e != nil {
		r.o.receiveInto(held)
		e.unlock()
	}
	return r
}

// SendrecvView is Comm.Sendrecv for views, which may share memory.
func (private) SendrecvView(ctx context.Context, c *Comm, send *strided.View, sl Layout, dest, sendTag int,
	recv *strided.View, rl Layout, source, recvTag int,
) (Status, error) {
	out := send.Memory()
	if needsCopy(send, dest) || dest != ProcNull && source != ProcNull && layout.Overlap(out, recv.Memory()) {
		sent, err := c.e.staging.Get(send)
		if err != nil {
			return nullStatus, c.errorWith("SendrecvView", dest, sendTag, err)
		}
		defer sent.Release()
		sent.Pack()
		out = sent.Bytes
	}
	in, held, err := c.e.bufferFor(recv, source)
	if err != nil {
		return nullStatus, c.errorWith("SendrecvView", source, recvTag, err)
	}
	status, err := c.Sendrecv(ctx, out, sl, dest, sendTag, in, rl, source, recvTag)
	unpack(held, rl, status)
	held.Release()
	return status, err
}

// unpack moves what a receive has stored in a copy, which may be nil, to the view.
func unpack(held *staging.Copy, l Layout, s Status) {
	if held != nil {
		held.Unpack(s.Count * int(max(l.Size, 1)))
	}
}

// startIsend starts a nonblocking send.
func (c *Comm) startIsend(buf []byte, l Layout, dest, tag int, m Mode) *op {
	if o, sent := c.sendInline(buf, l.Signature, dest, tag, m, false); sent {
		return o
	}
	return c.startSend(buf, l, dest, tag, m, false)
}

// startRecvInto starts a receive whose buffer is that of a copy, unless that is nil.
func (c *Comm) startRecvInto(buf []byte, held *staging.Copy, l Layout, source, tag int) *op {
	o := c.startRecv(buf, l, source, tag)
	o.receiveInto(held)
	return o
}

// sendFrom gives a send the copy that holds its buffer, if there is one.
func (o *op) sendFrom(held *staging.Copy) {
	if held == nil || o.is(opstate.Done) {
		held.Release()
		return
	}
	o.extras().then = func(Status, error) { held.Release() }
}

// receiveInto gives a receive the copy that holds its buffer, if there is one.
func (o *op) receiveInto(held *staging.Copy) {
	if held == nil {
		return
	}
	view, l := *held.View(), o.layout
	o.extras().refill = func(dst []byte) { view.Pack(dst, 0, strided.Forward) }
	o.note.Scatters(view.Memory())
	finish := func(s Status, _ error) {
		unpack(held, l, s)
		held.Release()
	}
	if o.is(opstate.Done) {
		finish(o.status, nil)
	} else {
		o.then = finish
	}
}
