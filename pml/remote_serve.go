package pml

import "bytes"

// target is this rank's service to one peer.
type target struct {
	chores    ring[chore]
	recalls   int // the leases that the peer has been asked to return
	transfers int // in bulk

	// stage holds the payloads of notes, so that an answer has the bytes that
	// the region had when its request came, however long it then waits.
	stage  []byte
	staged int // the bytes that notes hold, on this stage or an earlier one
}

// reserve returns room on the stage.
func (t *target) reserve(size int) []byte {
	if size > cap(t.stage)-len(t.stage) {
		t.stage, _ = allocHeap(max(size, min(2*cap(t.stage), 2*maxPiece))) // it fails only for huge sizes
		t.stage = t.stage[:0]
	}
	t.stage = t.stage[:len(t.stage)+size]
	return t.stage[len(t.stage)-size:]
}

// requestArrived carries out a request. The origin has a lease and has checked
// the request against it, so one that is wrong breaks the protocol.
func (e *Engine) requestArrived(p *peer, m *remoteBody, payload []byte) {
	x := e.exposure(m.region)
	if x == nil || x.window.comm.rankOf(p.rank) == Undefined || !x.permits(m, len(payload)) {
		e.fault(p, "it made a one-sided request that no lease allows")
		return
	}
	if r := p.remote; r.staged > 2*maxAskedBytes || r.transfers > maxAsked {
		e.fault(p, "it made too many one-sided requests at once")
		return
	}
	memory := x.buf[m.offset:][:m.size]
	switch m.verb {
	case verbGetBulk, verbPutBulk:
		e.serveBulk(p, x, m, memory)
	case verbGet, verbFetch, verbSwap:
		e.reply(p, m.op, memory)
	default:
		e.reply(p, m.op, nil)
	}
	// The reply leaves only after this.
	switch m.verb {
	case verbPut:
		copy(memory, payload)
	case verbUpdate, verbFetch:
		x.window.operators[m.detail](memory, e.aligned(payload))
	case verbSwap:
		if bytes.Equal(memory, payload[:m.size]) {
			copy(memory, payload[m.size:])
		}
	}
}

// permits reports whether a request with a payload of the given length is sound.
func (x *exposure) permits(m *remoteBody, payload int) bool {
	size, element := uint64(len(x.buf)), uint64(x.window.layout.Size)
	if m.size == 0 || m.offset > size || m.size > size-m.offset {
		return false
	}
	whole := m.offset%element == 0 && m.size%element == 0
	switch m.verb {
	case verbGetBulk, verbPutBulk:
		return payload == 0
	case verbGet:
		return payload == 0 && m.size <= maxPiece
	case verbPut:
		return uint64(payload) == m.size
	case verbSwap:
		return whole && m.size == element && m.size <= maxAtomic && uint64(payload) == 2*m.size
	}
	return whole && uint64(payload) == m.size && m.size <= maxPiece && x.window.operator(int(m.detail)) != nil
}

// aligned copies an operand to where an operator can read it as elements.
func (e *Engine) aligned(operand []byte) []byte {
	if len(operand) > len(e.operand) {
		e.operand, _ = allocHeap(len(operand)) // it fails only for huge sizes
	}
	return e.operand[:copy(e.operand, operand)]
}

// reply ends a request with a copy of data.
func (e *Engine) reply(p *peer, op uint32, data []byte) {
	staged := p.remote.reserve(len(data))
	copy(staged, data)
	for limit := p.limits.Payload; len(staged) > limit; staged = staged[limit:] {
		e.note(p, remoteBody{verb: verbData, op: op}, staged[:limit])
	}
	e.note(p, remoteBody{verb: verbDone, op: op}, staged)
}

// serveBulk moves memory in chunks. A get is done only when the rails have handed
// every chunk back, since after that the program may write the region again.
func (e *Engine) serveBulk(p *peer, x *exposure, m *remoteBody, memory []byte) {
	r, op, k := p.remote, m.op, opSend
	if m.verb == verbPutBulk {
		k = opRecv
	}
	transfer := e.newTransfer(k, p, x.window.comm, memory)
	r.transfers++
	x.transfers++
	transfer.extras().then = func(Status, error) {
		r.transfers--
		x.transfers--
		if x.ending {
			e.addChore(p, chore{verbDone, x.id()})
		}
		if k == opSend {
			e.reply(p, op, nil)
		}
	}
	if k == opRecv {
		e.accept(p, transfer, op, nil)
		return
	}
	p.awaitAcceptance(transfer)
	e.note(p, remoteBody{verb: verbOffer, op: op, offset: uint64(transfer.index)}, nil)
}
