package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file sends and receives messages that are scattered in the program's memory, for package
// mpi. The buffer of such an op is a staging copy, so no protocol needs to know of views.
//
// A send packs its view before it starts, and never reads it again. A receive unpacks the frames
// that find it posted as they come, from the transport's own memory. What reaches its buffer
// instead, from the store or by a rendezvous, is unpacked when it is done. The blocks of its view
// must not overlap.

// needsCopy reports whether a view's own memory cannot be the buffer of an op with a peer.
func needsCopy(v *strided.View, peer int) bool { return !v.Contiguous() && peer != ProcNull }

// longCopy is the length from which a copy is allocated and packed with the engine unlocked.
const longCopy = 16 << 10

// bufferFor returns the buffer of an op on a view, and the copy that holds it or nil. The engine
// is locked, but may be let go of meanwhile.
func (e *Engine) bufferFor(v *strided.View, peer int) (buf []byte, held *staging.Copy, err error) {
	switch {
	case !needsCopy(v, peer):
		return v.Memory(), nil, nil
	case v.Len() < longCopy:
		held, err = e.copies.Get(v)
	default:
		e.unlock()
		held, err = e.staging.Get(v)
		e.enter()
	}
	if err != nil {
		return nil, nil, err
	}
	return held.Bytes, held, nil
}

// pack fills a copy, unless that is nil. The engine is locked, but may be let go of meanwhile.
func (e *Engine) pack(held *staging.Copy) {
	switch {
	case held == nil:
	case len(held.Bytes) < longCopy:
		held.Pack()
	default:
		e.unlock()
		held.Pack()
		e.enter()
	}
}

// errorWith returns the error of a call that concerns a peer and a tag.
func (c *Comm) errorWith(call string, peer, tag int, err error) error {
	return &Error{Op: call, Rank: c.rank, Peer: peer, Tag: tag, Err: err}
}

// Staging returns the engine's pool of copies.
func (private) Staging(e *Engine) *staging.Pool { return e.staging }

// SendView is Comm.Send for a view.
func (private) SendView(ctx context.Context, c *Comm, v *strided.View, l Layout, dest, tag int, m Mode) error {
	if !needsCopy(v, dest) {
		return c.Send(ctx, v.Memory(), l, dest, tag, m)
	}
	held, err := c.e.staging.Get(v)
	if err != nil {
		return c.errorWith("SendView", dest, tag, err)
	}
	held.Pack()
	err = c.Send(ctx, held.Bytes, l, dest, tag, m)
	held.Release()
	return err
}

// IsendView is Comm.Isend for a view.
func (private) IsendView(c *Comm, v *strided.View, l Layout, dest, tag int, m Mode) Request {
	e := c.e
	e.enter()
	buf, held, err := e.bufferFor(v, dest)
	if err != nil {
		e.unlock()
		return failed(c.errorWith("IsendView", dest, tag, err))
	}
	e.pack(held)
	o, sent := c.sendInline(buf, l.Signature, dest, tag, m, false)
	if !sent {
		o = c.startSend(buf, l, dest, tag, m, false)
	}
	o.sendFrom(held)
	r := o.request()
	e.unlock()
	return r
}

// RecvView is Comm.Recv for a view.
func (private) RecvView(ctx context.Context, c *Comm, v *strided.View, l Layout, source, tag int) (Status, error) {
	e := c.e
	e.enter()
	buf, held, err := e.bufferFor(v, source)
	if err != nil {
		e.unlock()
		return nullStatus, c.errorWith("RecvView", source, tag, err)
	}
	o := c.startRecvInto(buf, held, l, source, tag)
	o.blocking = true
	status, err := e.finish(ctx, o)
	e.unlock()
	return status, err
}

// IrecvView is Comm.Irecv for a view.
func (private) IrecvView(c *Comm, v *strided.View, l Layout, source, tag int) Request {
	e := c.e
	e.enter()
	buf, held, err := e.bufferFor(v, source)
	if err != nil {
		e.unlock()
		return failed(c.errorWith("IrecvView", source, tag, err))
	}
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
	e := m.o.e
	e.enter()
	defer e.unlock()
	buf, held, err := e.bufferFor(v, Undefined)
	if err != nil {
		return failed(e.errorOf("IrecvView", err))
	}
	return m.receive(buf, held, l)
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
	c.e.enter()
	in, held, err := c.e.bufferFor(recv, source)
	c.e.unlock()
	if err != nil {
		return nullStatus, c.errorWith("SendrecvView", source, recvTag, err)
	}
	return c.sendrecv(ctx, out, sl, dest, sendTag, in, held, rl, source, recvTag)
}

// startRecvInto starts a receive whose buffer is that of a copy, unless that is nil.
func (c *Comm) startRecvInto(buf []byte, held *staging.Copy, l Layout, source, tag int) *op {
	o := c.startRecv(buf, l, source, tag)
	if held != nil {
		o.receiveInto(held)
	}
	return o
}

// sendFrom gives a send the copy that holds its buffer, if there is one.
func (o *op) sendFrom(held *staging.Copy) {
	if held == nil || o.is(opstate.Done) {
		o.e.copies.Put(held)
		return
	}
	o.extras().staged = held
}

// receiveInto gives a receive the copy that holds its buffer.
func (o *op) receiveInto(held *staging.Copy) {
	held.Expect()
	o.extras().staged = held
	if o.is(opstate.Done) {
		o.unstage()
	}
}

// store puts the part of a receive's message at an offset in its place, and returns how much of it fits.
func (o *op) store(offset int, part []byte) int {
	if o.staged == nil {
		return copy(o.buf[offset:], part)
	}
	part = part[:min(len(part), len(o.buf)-offset)]
	o.staged.Store(offset, part)
	return len(part)
}

// unstage is for an op that is done and has a copy. A send gives that back. A receive unpacks it,
// and keeps it until it is reported, since a cut may ask for the message.
func (o *op) unstage() {
	if o.kind == opRecv {
		o.staged.Unpack(o.status.Count * int(max(o.layout.Size, 1)))
		return
	}
	o.e.copies.Put(o.staged)
	o.staged = nil
}

// into returns the program's memory that a receive may write.
func (o *op) into() []byte {
	if o.staged != nil {
		return o.staged.View().Memory()
	}
	return o.buf
}
