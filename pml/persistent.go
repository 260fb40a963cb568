package pml

import (
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
)

// A Persistent is an operation that can be started again and again.
//
// Its engine's lock guards all but comm, rank and tag, which never change.
type Persistent struct {
	comm      *Comm
	rank, tag int

	kind   opKind
	mode   Mode
	buf    []byte
	layout Layout
	copy   *staging.Copy // holds buf, if the message is scattered in the program's memory
	call   func() error  // if not nil, it is the whole operation

	last Request
	// reserved keeps others from starting or freeing it. A start may let go of the lock.
	reserved bool
	freed    bool
}

// SendInit returns a persistent send. A bad argument is reported by its waits.
func (c *Comm) SendInit(buf []byte, l Layout, dest, tag int, m Mode) Persistent {
	return Persistent{comm: c, kind: opSend, buf: buf, layout: l, rank: dest, tag: tag, mode: m}
}

// RecvInit returns a persistent receive.
func (c *Comm) RecvInit(buf []byte, l Layout, source, tag int) Persistent {
	return Persistent{comm: c, kind: opRecv, buf: buf, layout: l, rank: source, tag: tag}
}

// Start starts the operation. The request of the last start must be spent.
func (p *Persistent) Start() Request {
	if p.comm == nil {
		return failed(&Error{Op: "Start", Rank: Undefined, Peer: Undefined, Tag: Undefined, Err: errs.Invalid("the Persistent is the zero one")})
	}
	e := p.comm.e
	e.enter()
	if !p.startable() {
		err := p.refusal("Start")
		e.unlock()
		return failed(err)
	}
	p.reserved = true
	p.start()
	r := p.last
	e.unlock()
	return r
}

func (p *Persistent) active() bool { return p.reserved || p.last.o != nil && !p.last.spent() }

func (p *Persistent) startable() bool { return !p.freed && !p.active() }

// refusal returns why the operation is not startable.
func (p *Persistent) refusal(call string) error {
	if p.active() {
		return p.comm.errorWith(call, p.rank, p.tag, errs.Invalid("the persistent request is active: wait for it first"))
	}
	return p.comm.errorWith(call, p.rank, p.tag, errs.Invalid("the persistent request has been freed"))
}

// start starts an operation that is reserved, and ends the reservation.
func (p *Persistent) start() {
	c, e := p.comm, p.comm.e
	switch {
	case p.kind == opRecv:
		p.last = c.startRecvInto(p.buf, p.copy, p.layout, p.rank, p.tag).request()
		e.sendDue()
	case p.call != nil:
		e.unlock()
		err := p.call()
		e.enter()
		p.last = e.completed(err)
	default:
		e.pack(p.copy)
		p.last = c.startIsend(p.buf, p.layout, p.rank, p.tag, p.mode).request()
	}
	p.reserved = false
}

// ScatterInit has a persistent send or receive use a view in the place of its buffer. It must come
// before the first start, and fails only for want of memory.
func (private) ScatterInit(p *Persistent, v *strided.View) (err error) {
	if !needsCopy(v, p.rank) {
		p.buf = v.Memory()
		return nil
	}
	p.copy, err = p.comm.e.staging.Keep(v)
	if err == nil {
		p.buf = p.copy.Bytes
	}
	return err
}

// CallInit returns a persistent operation that calls a function, with the engine unlocked, and
// is then complete with its error.
func (private) CallInit(c *Comm, peer, tag int, call func() error) Persistent {
	return Persistent{comm: c, kind: opTask, rank: peer, tag: tag, call: call}
}

// StartAll starts the operations in order: all of them, or after an error none. If they are of
// one engine it takes the lock once.
func (private) StartAll(all []*Persistent) error {
	if len(all) == 0 {
		return nil
	}
	e := all[0].comm.e
	e.enter()
	var err error
	for i, p := range all {
		if p.comm.e != e {
			e = e.leaveFor(p.comm.e)
		}
		if !p.startable() {
			err, all = p.refusal("Start"), all[:i]
			break
		}
		p.reserved = true
	}
	for _, p := range all {
		if p.comm.e != e {
			e = e.leaveFor(p.comm.e)
		}
		if err == nil {
			p.start()
		} else {
			p.reserved = false
		}
	}
	e.unlock()
	return err
}

// leaveFor unlocks the engine, enters another, and returns that.
func (e *Engine) leaveFor(other *Engine) *Engine {
	e.unlock()
	other.enter()
	return other
}

// Last returns the request of the last start.
func (private) Last(p *Persistent) Request {
	e := p.comm.e
	e.lock()
	r := p.last
	e.unlock()
	return r
}

// Free lets go of the operation's memory, after which it cannot be started. It fails if the
// operation is active.
func (private) Free(p *Persistent) error {
	e := p.comm.e
	e.lock()
	defer e.unlock()
	if p.active() {
		return p.refusal("Free")
	}
	p.buf, p.copy, p.call = nil, nil, nil
	p.freed = true
	return nil
}
