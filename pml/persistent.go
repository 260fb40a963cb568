package pml

import "github.com/railyard-mpi/railyard/pml/internal/errs"

// A Persistent is an operation that can be started again and again.
type Persistent struct {
	comm      *Comm
	kind      opKind
	buf       []byte
	layout    Layout
	rank, tag int
	mode      Mode
	last      Request
}

// SendInit returns a persistent send. A bad argument is reported by its waits.
func (c *Comm) SendInit(buf []byte, l Layout, dest, tag int, m Mode) Persistent {
	return Persistent{comm: c, kind: opSend, buf: buf, layout: l, rank: dest, tag: tag, mode: m}
}

// RecvInit returns a persistent receive.
func (c *Comm) RecvInit(buf []byte, l Layout, source, tag int) Persistent {
	return Persistent{comm: c, kind: opRecv, buf: buf, layout: l, rank: source, tag: tag}
}

// Start starts the operation. The request of the last start must be spent, and
// calls must not overlap.
func (p *Persistent) Start() Request {
	switch {
	case p.comm == nil:
		return failed(&Error{Op: "Start", Rank: Undefined, Peer: Undefined, Tag: Undefined, Err: errs.Invalid("the Persistent is the zero one")})
	case p.last.Active():
		return failed(&Error{Op: "Start", Rank: p.comm.rank, Peer: p.rank, Tag: p.tag, Err: errs.Invalid("it is still active")})
	case p.kind == opSend:
		p.last = p.comm.Isend(p.buf, p.layout, p.rank, p.tag, p.mode)
	default:
		p.last = p.comm.Irecv(p.buf, p.layout, p.rank, p.tag)
	}
	return p.last
}
