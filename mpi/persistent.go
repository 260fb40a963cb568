package mpi

import (
	"context"
	"slices"
	"sync"
	"weak"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/pml"
)

// A Persistent is a send or a receive that is set up once and started many
// times. It is active from Start until its completion is reported, and only
// then is its buffer in use. A bad type or communicator is reported by Start,
// and a bad rank or tag by Wait.
type Persistent struct {
	comm      *Comm
	peer, tag int

	mu       sync.Mutex
	what     inside.Persistent
	begin    func() pml.Request // nil if err is set
	err      error              // why it cannot start
	starting bool
	current  Request
}

func newPersistent[T any](name string, op inside.Operation, c *Comm, buf []T, peer, tag int) *Persistent {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return &Persistent{comm: c, peer: peer, tag: tag, err: c.refusal(name, t, peer, tag)}
	}
	return c.persistent(inside.Persistent{Operation: op, Buf: layout.Bytes(buf), Layout: wireLayout(t), Peer: peer, Tag: tag})
}

func (c *Comm) persistent(what inside.Persistent) *Persistent {
	what.Comm = c.p
	p := &Persistent{comm: c, peer: what.Peer, tag: what.Tag, what: what}
	var inner pml.Persistent
	p.begin = inner.Start
	switch what.Operation {
	case inside.Send:
		inner = c.p.SendInit(what.Buf, what.Layout, what.Peer, what.Tag, pml.Standard)
	case inside.Ssend:
		inner = c.p.SendInit(what.Buf, what.Layout, what.Peer, what.Tag, pml.Synchronous)
	case inside.Recv:
		inner = c.p.RecvInit(what.Buf, what.Layout, what.Peer, what.Tag)
	case inside.Bsend:
		p.begin = func() pml.Request {
			return private.Completed(c.rt.engine, c.bsend("Start", what.Buf, what.Layout, what.Peer, what.Tag))
		}
	}
	c.rt.persistents.add(p)
	return p
}

// SendInit sets up a persistent [Isend].
func SendInit[T any](c *Comm, buf []T, dest, tag int) *Persistent {
	return newPersistent("SendInit", inside.Send, c, buf, dest, tag)
}

// SsendInit sets up a persistent [Issend].
func SsendInit[T any](c *Comm, buf []T, dest, tag int) *Persistent {
	return newPersistent("SsendInit", inside.Ssend, c, buf, dest, tag)
}

// BsendInit sets up a persistent [Ibsend].
func BsendInit[T any](c *Comm, buf []T, dest, tag int) *Persistent {
	return newPersistent("BsendInit", inside.Bsend, c, buf, dest, tag)
}

// RecvInit sets up a persistent [Irecv].
func RecvInit[T any](c *Comm, buf []T, source, tag int) *Persistent {
	return newPersistent("RecvInit", inside.Recv, c, buf, source, tag)
}

// Start begins the operation. It fails with ErrInvalid if p is active or freed.
func (p *Persistent) Start() error {
	begin, err := p.reserve()
	if err != nil {
		return renamed(err, "Start")
	}
	p.release(begin)
	return nil
}

// StartAll starts the requests in order: all of them, or after an error none.
func StartAll(ps ...*Persistent) error {
	for i, p := range ps {
		if _, err := p.reserve(); err != nil {
			for _, reserved := range ps[:i] {
				reserved.release(nil)
			}
			return renamed(err, "StartAll")
		}
	}
	for _, p := range ps {
		p.release(p.begin) // which cannot change while p is reserved
	}
	return nil
}

// reserve keeps others from starting or freeing p until release. It does that
// with a flag, since no lock may be held while the engine works.
func (p *Persistent) reserve() (begin func() pml.Request, err error) {
	if p == nil {
		return nil, (*Comm)(nil).invalid("Start", "the persistent request is nil")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
		return nil, p.err
	case !p.comm.live():
		return nil, p.comm.errorf("Start", p.peer, p.tag, p.comm.whyUnusable())
	case p.active():
		return nil, p.stillActive("Start")
	}
	p.starting = true
	return p.begin, nil
}

// release ends a reservation, after calling begin if that is not nil.
func (p *Persistent) release(begin func() pml.Request) {
	var started Request
	if begin != nil {
		started.p = begin()
	}
	p.mu.Lock()
	p.starting, p.current = false, started
	p.mu.Unlock()
}

func (p *Persistent) active() bool { return p.starting || p.current.p.Active() }

func (p *Persistent) stillActive(op string) error {
	return p.comm.errorf(op, p.peer, p.tag, invalidf("the persistent request is active: wait for it first"))
}

// Request returns the operation that Start last began, for [WaitAll] and its
// kin, Cancel and Done. If p is not active, that request is zero or spent.
func (p *Persistent) Request() Request {
	if p == nil {
		return Request{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// Wait is [Request.Wait] for the operation that Start last began.
func (p *Persistent) Wait(ctx context.Context) (Status, error) { return p.Request().Wait(ctx) }

// Test is [Request.Test] for the operation that Start last began.
func (p *Persistent) Test() (Status, bool, error) { return p.Request().Test() }

// Free lets go of p's buffer, after which p cannot be started. It fails with
// ErrInvalid if p is active.
func (p *Persistent) Free() error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active() {
		return p.stillActive("Free")
	}
	p.what = inside.Persistent{}
	p.begin, p.err = nil, p.comm.errorf("Start", p.peer, p.tag, invalidf("the persistent request has been freed"))
	return nil
}

// persistents is a runtime's persistent requests. It keeps none of them alive.
type persistents struct {
	mu  sync.Mutex
	all []weak.Pointer[Persistent]
}

func (ps *persistents) add(p *Persistent) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.all) == cap(ps.all) {
		ps.all = slices.DeleteFunc(ps.all, func(w weak.Pointer[Persistent]) bool { return w.Value() == nil })
		ps.all = slices.Grow(ps.all, len(ps.all)) // so that the sweeps are rare
	}
	ps.all = append(ps.all, weak.Make(p))
}

// use reports whether any of them would read or write buf.
func (ps *persistents) use(buf []byte) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.ContainsFunc(ps.all, func(w weak.Pointer[Persistent]) bool {
		what, live := w.Value().describe()
		return live && layout.Overlap(what.Buf, buf)
	})
}

// describe reports false for a request that is nil, freed or refused.
func (p *Persistent) describe() (inside.Persistent, bool) {
	if p == nil {
		return inside.Persistent{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.what, p.err == nil && p.comm.live()
}
