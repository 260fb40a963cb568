package pml

import "github.com/railyard-mpi/railyard/btl"

// This file sends an access as sequenced frames. It is cut into pieces of whole
// elements, each with a request and an answer. A long get or put is one request
// instead, for a transfer in chunks like that of a rendezvous: striped over the
// rails, and placed straight into its buffer.

// piece returns the most bytes to send to the peer in one frame.
func (p *peer) piece() int {
	return min(max(p.limits.Eager, btl.MinPayloadLimit), p.limits.Payload, maxPiece)
}

// answer returns where the bytes that the target sends back go.
func (a *Access) answer() []byte {
	switch a.Action {
	case Get, Load:
		return a.Buf
	case Put:
		return nil
	}
	return a.Old
}

func (a *access) inBulk(p *peer) bool {
	return a.Action <= Put && len(a.Buf) > max(p.limits.Pipeline, p.piece())
}

func (e *Engine) sendRequests(p *peer) {
	r := p.remote
	for o := r.requests.head; o != nil && r.asked < maxAsked; o = r.requests.head {
		a := o.access
		m := remoteBody{op: o.index, region: a.lease.id, offset: uint64(a.Offset + a.asked)}
		send := e.requestPiece
		if a.inBulk(p) {
			send = e.requestBulk
		}
		size := send(o, m)
		if size == 0 {
			return
		}
		r.asked++
		a.pending++
		a.committed = true
		a.asked += size
		if a.asked == a.size() {
			o.dequeue()
		}
	}
}

// requestPiece asks for the next piece of an access. It returns the piece's
// length, or 0 if it cannot go now.
func (e *Engine) requestPiece(o *op, m remoteBody) int {
	a, p := o.access, o.peer
	size := min(a.size()-a.asked, p.piece())
	if a.Action > Put {
		size -= size % int(a.lease.window.layout.Size)
	}
	payload, answered := a.Buf[a.asked:][:size], size
	m.size = uint64(size)
	m.detail = uint8(a.Operator)
	switch {
	case a.Action == Get, a.Action == Load:
		m.verb, payload = verbGet, nil
	case a.Action == Put:
		m.verb, answered = verbPut, 0
	case a.Action == CompareAndSwap:
		m.verb, payload = verbSwap, a.Buf
	case a.Old == nil:
		m.verb, answered = verbUpdate, 0
	default:
		m.verb = verbFetch
	}
	m.encode(e.out.body())
	if p.remote.askedBytes+answered > maxAskedBytes || !e.sendSequenced(p, departure{kind: kindRemote, more: true}, payload, o) {
		return 0
	}
	p.remote.askedBytes += answered
	return size
}

// requestBulk is requestPiece for the whole of an access.
func (e *Engine) requestBulk(o *op, m remoteBody) int {
	p := o.peer
	m.verb = verbGetBulk
	m.size = uint64(len(o.buf))
	var send *op
	if o.access.Action == Put {
		send = e.newTransfer(opSend, p, o.comm, o.buf)
		m.verb, m.op = verbPutBulk, send.index
	}
	m.encode(e.out.body())
	sent := e.sendSequenced(p, departure{kind: kindRemote, more: true}, nil, nil)
	switch {
	case !sent && send != nil:
		e.release(send)
		return 0
	case !sent:
		return 0
	case send != nil:
		e.lendToTransfer(o, send)
		p.awaitAcceptance(send)
	}
	return len(o.buf)
}

// newTransfer returns a send or a receive that is never matched, and only moves
// the chunks of buf. Being on the recovery plane, nothing withdraws it.
func (e *Engine) newTransfer(k opKind, p *peer, c *Comm, buf []byte) *op {
	o := e.newOp(k, c.Recovery(), c.rankOf(p.rank), Undefined)
	o.peer = p
	o.buf = buf
	o.status = nullStatus
	o.detached = true
	o.plain = false
	return o
}

// awaitAcceptance treats a transfer as a send that has been announced.
func (p *peer) awaitAcceptance(send *op) {
	send.state = stateAnnounced
	p.announced++
}

// lendToTransfer has an access wait for the transfer that moves its buffer.
func (e *Engine) lendToTransfer(o, transfer *op) {
	token := o.token()
	o.loans++
	transfer.extras().then = func(Status, error) {
		if e.ops.byToken(token) == o && o.state == stateRemote {
			if transfer.kind == opSend {
				o.peer.remote.asked--
			}
			if transfer.err != nil {
				e.failAccess(o, transfer.err)
			} else {
				e.pieceEnded(o)
			}
		}
		(*railOwner)(e).Done(token, nil)
	}
}

func (e *Engine) replyArrived(p *peer, m *remoteBody, data []byte) {
	o := e.ops.byIndex(m.op)
	if o == nil || o.peer != p || o.state != stateRemote || !o.access.expects(p, m.verb, len(data)) {
		e.fault(p, "it answered a one-sided request that was never made")
		return
	}
	a, r := o.access, p.remote
	if m.verb == verbOffer {
		a.offered = true
		a.pending++
		receive := e.newTransfer(opRecv, p, o.comm, o.buf)
		e.lendToTransfer(o, receive)
		e.accept(p, receive, uint32(m.offset), nil)
		return
	}
	a.filled += copy(a.answer()[a.filled:], data)
	r.askedBytes -= len(data)
	if m.verb == verbDone {
		r.asked--
		e.pieceEnded(o)
	}
}

// expects reports whether the target may now send a reply with size bytes.
func (a *access) expects(p *peer, v verb, size int) bool {
	switch {
	case a.pending == 0:
		return false
	case a.inBulk(p):
		return a.Action == Get && size == 0 && (v == verbOffer && !a.offered || v == verbDone && a.offered && a.pending == 1)
	}
	missing := min(a.asked, len(a.answer())) - a.filled
	return v != verbOffer && (size == missing || size < missing && (v == verbData || a.pending > 1))
}

func (e *Engine) pieceEnded(o *op) {
	a, p := o.access, o.peer
	if p.remote.requests.head != nil {
		e.schedule(p)
	}
	e.waiters.bulk++
	a.pending--
	if a.pending == 0 && a.asked == a.size() {
		e.stats.AccessesFramed++
		e.finishAccess(o)
	}
}
