package rma

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file sends an access as sequenced frames. It is divided into pieces of whole elements,
// each with a request and a reply. A long get or put is one request instead, for a transfer in
// chunks like that of a rendezvous: striped over the rails, and placed straight into its buffer.

// piece returns the most bytes to send to the peer in one frame.
func (p *Peer) piece() int {
	limits := p.conn.Limits()
	return min(max(limits.Eager, btl.MinPayloadLimit), limits.Payload, maxPiece)
}

func (a *Access) inBulk() bool {
	return a.Action <= Put && a.Blocks == nil && len(a.Buf) > max(a.peer.conn.Limits().Pipeline, a.peer.piece())
}

func (p *Peer) sendRequests() {
	for !p.requests.Empty() && p.asked < maxAsked {
		a := p.requests.Front()
		if a.name == 0 {
			a.name = p.names.Add(a)
		}
		m := wire.Access{Name: a.name, Region: a.lease.id, Offset: uint64(a.Offset + a.asked)}
		var size int
		switch {
		case a.inBulk():
			size = a.requestBulk(m)
		case a.Blocks != nil:
			size = a.requestBlocks(m)
		case a.Action == find:
			m.Verb = wire.VerbFind
			size = a.request(m, nil, a.size())
		default:
			size = a.requestPiece(m)
		}
		if size == 0 {
			return
		}
		p.asked++
		a.pending++
		a.committed = true
		a.asked += size
		if a.asked == a.size() {
			a.dequeue()
		}
	}
}

// requestPiece asks for the next piece of an access. It returns the piece's length, or 0 if
// it cannot go now.
func (a *Access) requestPiece(m wire.Access) int {
	size := a.wholeElements(min(a.size()-a.asked, a.peer.piece()))
	m.Verb = a.verb()
	payload := a.operands(size)
	if a.Action == CompareAndSwap {
		payload = a.Buf
	}
	return a.request(m, payload, size)
}

// wholeElements rounds a length down to where the access may be divided.
func (a *Access) wholeElements(size int) int {
	if a.Action <= Put {
		return size
	}
	return size - size%int(a.lease.window.elementOf(a.Operator).Size)
}

func (r *Request) verb() wire.Verb {
	switch {
	case r.Action == Get:
		return wire.VerbGet
	case r.Action == Load:
		return wire.VerbLoad
	case r.Action == Put:
		return wire.VerbPut
	case r.Action == CompareAndSwap:
		return wire.VerbSwap
	case r.Old == nil:
		return wire.VerbUpdate
	}
	return wire.VerbFetch
}

// operands returns what the target needs of Buf for the next size bytes.
func (a *Access) operands(size int) []byte {
	if a.Action == Get || a.Action == Load {
		return nil
	}
	return a.Buf[a.asked:][:size]
}

// request sends a request about size bytes. It returns that size, or 0 if it cannot go now.
func (a *Access) request(m wire.Access, payload []byte, size int) int {
	p, answered := a.peer, size
	if a.Result() == nil {
		answered = 0
	}
	m.Size, m.Operator = uint64(size), a.wireOperator()
	if p.askedBytes+answered > maxAskedBytes {
		return 0
	}
	if !p.conn.Send(&reliable.Outgoing{Frame: m.Encode(), Payload: payload, Loan: a.op.Loan(), More: true}) {
		return 0
	}
	p.askedBytes += answered
	return size
}

// requestBulk is requestPiece for the whole of an access.
func (a *Access) requestBulk(m wire.Access) int {
	p := a.peer
	m.Verb, m.Size = wire.VerbGetBulk, uint64(len(a.Buf))
	var cancel func()
	if a.Action == Put {
		m.Verb = wire.VerbPutBulk
		m.Name, cancel = a.lease.window.comm.Push(p.rank, a.Buf, a.afterTransfer())
	}
	sent := p.conn.Send(&reliable.Outgoing{Frame: m.Encode(), Payload: m.Spill(nil), More: true})
	switch {
	case !sent && a.Action == Put:
		cancel()
		return 0
	case !sent:
		return 0
	case a.Action == Put:
		a.op.Loan().Out++
	}
	return len(a.Buf)
}

// afterTransfer returns what to do when the transfer of the access's buffer is over. The
// caller counts that as a loan, so that the operation outlasts it even if it fails.
func (a *Access) afterTransfer() func(error) {
	use, comm, token := a.uses, a.lease.window.comm, a.op.Loan().Token
	return func(err error) {
		if a.uses == use {
			a.transferEnded(err)
		}
		comm.HandBack(token)
	}
}

func (a *Access) transferEnded(err error) {
	if a.Action == Put {
		a.peer.asked-- // there is no reply
	}
	if err != nil {
		a.end(err)
	} else {
		a.pieceEnded()
	}
}

const unaskedAnswer = "it answered a one-sided request that was never made"

func (p *Peer) offerArrived(m wire.Offer) {
	a := p.names.Get(m.Name)
	if a == nil || a.pending == 0 || !a.inBulk() || a.Action != Get || a.offered {
		p.conn.Fault(unaskedAnswer)
		return
	}
	a.offered = true
	a.pending++
	a.op.Loan().Out++
	a.lease.window.comm.Pull(p.rank, a.Buf, m.Send, a.afterTransfer())
}

func (p *Peer) replyArrived(m wire.Reply, data []byte) {
	a := p.names.Get(m.Name)
	if a == nil || !a.expects(m, len(data)) {
		p.conn.Fault(unaskedAnswer)
		return
	}
	a.filled += copy(a.Result()[a.filled:], data)
	p.askedBytes -= len(data)
	if m.Last {
		p.asked--
		a.pieceEnded()
	}
}

// expects reports whether the target may now send a reply with size bytes.
func (a *Access) expects(m wire.Reply, size int) bool {
	switch {
	case a.pending == 0:
		return false
	case a.inBulk():
		return a.Action == Get && size == 0 && m.Last && a.offered && a.pending == 1
	}
	missing := min(a.asked, len(a.Result())) - a.filled
	return size == missing || size < missing && (!m.Last || a.pending > 1)
}

func (a *Access) pieceEnded() {
	p := a.peer
	if !p.requests.Empty() {
		p.conn.Schedule()
	}
	p.endpoint.stats.Steps++
	a.pending--
	if a.pending == 0 && a.asked == a.size() {
		p.endpoint.stats.Framed++
		a.finish()
	}
}
