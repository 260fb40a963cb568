package pml

import (
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
)

// A Persistent is an operation that can be started again and again.
//
// Its engine's lock guards all but e, comm, rank and tag, which never change.
type Persistent struct {
	e    *Engine
	last Request
	// reserved keeps others from starting or freeing it. A start may let go of the lock.
	reserved bool
	freed    bool

	kind      opKind
	mode      Mode
	comm      *Comm
	rank, tag int
	buf       []byte
	layout    Layout
	copy      *staging.Copy  // holds buf, if the message is scattered in the program's memory
	call      func() Request // starts it, if it is no plain message
}

// SendInit returns a persistent send. A bad argument is reported by its waits.
func (c *Comm) SendInit(buf []byte, l Layout, dest, tag int, m Mode) Persistent {
	return Persistent{e: c.e, comm: c, kind: opSend, buf: buf, layout: l, rank: dest, tag: tag, mode: m}
}

// RecvInit returns a persistent receive.
func (c *Comm) RecvInit(buf []byte, l Layout, source, tag int) Persistent {
	return Persistent{e: c.e, comm: c, kind: opRecv, buf: buf, layout: l, rank: source, tag: tag}
}

// Start starts the operation. The request of the last start must be spent.
func (p *Persistent) Start() Request {
	if p.comm == nil {
		return failed(&Error{Op: "Start", Rank: Undefined, Peer: Undefined, Tag: Undefined, Err: errs.Invalid("the Persistent is the zero one")})
	}
	e := p.e
	e.enter()
	if !p.startable() {
		err := p.refusal("Start")
		e.unlock()
		return failed(err)
	}
	p.reserved = true
	e.start([]*Persistent{p})
	r := p.last
	e.unlock()
	return r
}

func (p *Persistent) active() bool { return p.reserved || p.last.o != nil && p.last.current() != nil }

func (p *Persistent) startable() bool { return !p.freed && !p.active() }

// refusal returns why the operation is not startable.
func (p *Persistent) refusal(call string) error {
	if p.active() {
		return p.comm.errorWith(call, p.rank, p.tag, errs.Invalid("the persistent request is active: wait for it first"))
	}
	return p.comm.errorWith(call, p.rank, p.tag, errs.Invalid("the persistent request has been freed"))
}

// start starts operations of the engine's that are reserved, and ends their reservations.
func (e *Engine) start(all []*Persistent) {
	for _, p := range all {
		var o *op
		switch c := p.comm; p.kind {
		case opRecv:
			o = c.startRecv(p.buf, p.layout, p.rank, p.tag)
			if p.copy != nil {
				o.receiveInto(p.copy)
			}
		case opSend:
			if p.copy != nil {
				e.pack(p.copy)
			}
			var sent bool
			o, sent = c.sendInline(p.buf, p.layout.Signature, p.rank, p.tag, p.mode, false)
			if !sent {
				o = c.startSend(p.buf, p.layout, p.rank, p.tag, p.mode, false)
			}
		default:
			e.unlock()
			o = p.call().o
			e.enter()
			if o.e != e { // it was refused, and its error is to be this engine's
				o = e.completed(o.err).o
			}
		}
		p.last, p.reserved = o.request(), false
		e.sendDue()
	}
}

// ScatterInit has a persistent send or receive use a view in the place of its buffer. It must come
// before the first start, and fails only for want of memory.
func (private) ScatterInit(p *Persistent, v *strided.View) (err error) {
	if !needsCopy(v, p.rank) {
		p.buf = v.Memory()
		return nil
	}
	p.copy, err = p.e.staging.Keep(v)
	if err == nil {
		p.buf = p.copy.Bytes
	}
	return err
}

// CallInit returns a persistent operation that a function starts, with the engine unlocked.
func (private) CallInit(c *Comm, peer, tag int, call func() Request) Persistent {
	return Persistent{e: c.e, comm: c, kind: opTask, rank: peer, tag: tag, call: call}
}

// StartAll starts the operations in order: all of them, or after an error none. If they are of
// one engine it takes the lock once.
func (private) StartAll(all []*Persistent) error {
	if len(all) == 0 {
		return nil
	}
	e := all[0].e
	if !e.mu.TryLock() { // as in Irecv
		e.mu.Lock()
	}
	e.background.note()
	for i, p := range all {
		if p.e != e || !p.startable() {
			return e.startMixed(all, i)
		}
		p.reserved = true
	}
	e.start(all)
	e.mu.Unlock()
	return nil
}

// startMixed ends a StartAll that has reserved so many operations, and then met one that is of
// another engine or cannot start. It unlocks the engine.
func (e *Engine) startMixed(all []*Persistent, reserved int) (err error) {
	for _, p := range all[reserved:] {
		e = e.leaveFor(p.e)
		if !p.startable() {
			err = p.refusal("Start")
			break
		}
		p.reserved = true
		reserved++
	}
	for i, p := range all[:reserved] {
		e = e.leaveFor(p.e)
		if err == nil {
			e.start(all[i : i+1])
		} else {
			p.reserved = false
		}
	}
	e.unlock()
	return err
}

// leaveFor has another engine locked in the place of this one, and returns it.
func (e *Engine) leaveFor(other *Engine) *Engine {
	if other != e {
		e.unlock()
		other.enter()
	}
	return other
}

// Last returns the request of the last start.
func (private) Last(p *Persistent) Request {
	e := p.e
	if !e.mu.TryLock() { // as in Irecv
		e.mu.Lock()
	}
	r := p.last
	e.mu.Unlock()
	return r
}

// Free lets go of the operation's memory, after which it cannot be started. It fails if the
// operation is active.
func (private) Free(p *Persistent) error {
	e := p.e
	e.lock()
	defer e.unlock()
	if p.active() {
		return p.refusal("Free")
	}
	p.buf, p.copy, p.call = nil, nil, nil
	p.freed = true
	return nil
}
