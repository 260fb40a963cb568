package mpi

import (
	"context"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml"
)

// A Persistent is a send, a receive or a collective that is set up once and started many
// times. It is active from Start until its completion is reported, and only
// then is its buffer in use. A bad type, view or communicator is reported by
// Start, and a bad rank or tag by Wait.
type Persistent struct {
	p         pml.Persistent // first: see StartAll
	comm      *Comm          // nil if it was refused
	refusal   error
	peer, tag int
	what      atomic.Pointer[inside.Persistent] // nil if it was refused or has been freed
}

func refusedPersistent(err error) *Persistent { return &Persistent{refusal: err} }

func newPersistent[T any](name string, op inside.Operation, c *Comm, buf []T, peer, tag int) *Persistent {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return refusedPersistent(c.refusal(name, t, peer, tag))
	}
	return c.persistent(inside.Persistent{Operation: op, Buf: strided.Whole(layout.Bytes(buf)), Layout: wireLayout(t), Peer: peer, Tag: tag})
}

func (c *Comm) persistent(what inside.Persistent) *Persistent {
	what.Comm = c.p
	p := &Persistent{comm: c, peer: what.Peer, tag: what.Tag}
	var err error
	switch what.Operation {
	case inside.Send, inside.Ssend:
		p.p = c.p.SendInit(nil, what.Layout, what.Peer, what.Tag, modeOf(what.Operation))
		err = private.ScatterInit(&p.p, &what.Buf)
	case inside.Recv:
		p.p = c.p.RecvInit(nil, what.Layout, what.Peer, what.Tag)
		err = private.ScatterInit(&p.p, &what.Buf)
	case inside.Bsend:
		b := &viewBuffer{what.Buf, what.Layout}
		p.p = private.CallInit(c.p, what.Peer, what.Tag, func() pml.Request {
			return private.Completed(c.rt.engine, c.bsend("Start", b, what.Peer, what.Tag))
		})
	}
	if err != nil {
		return refusedPersistent(c.errorf("Start", what.Peer, what.Tag, err))
	}
	p.what.Store(&what)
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
func (p *Persistent) Start() error { return renamed(StartAll(p), "Start") }

// StartAll starts the requests in order: all of them, or after an error none.
// It costs less than to start each.
func StartAll(ps ...*Persistent) error {
	for _, p := range ps {
		if p == nil || !p.comm.live() {
			return renamed(p.whyUnusable(), "StartAll")
		}
	}
	return renamed(private.StartAll(layout.FirstFields[pml.Persistent](ps)), "StartAll")
}

func (p *Persistent) whyUnusable() error {
	switch {
	case p == nil:
		return (*Comm)(nil).invalid("Start", "the persistent request is nil")
	case p.refusal != nil:
		return p.refusal
	}
	return p.comm.errorf("Start", p.peer, p.tag, p.comm.whyUnusable())
}

// Request returns the operation that Start last began, for [WaitAll] and its
// kin, Cancel and Done. If p is not active, that request is zero or spent.
func (p *Persistent) Request() Request {
	if p == nil || p.comm == nil {
		return Request{}
	}
	return Request{private.Last(&p.p)}
}

// Wait is [Request.Wait] for the operation that Start last began.
func (p *Persistent) Wait(ctx context.Context) (Status, error) { return p.Request().Wait(ctx) }

// WaitAllPersistent is [WaitAll] for the operations that Start last began.
func WaitAllPersistent(ctx context.Context, ps ...*Persistent) error {
	reqs := make([]Request, 0, 32)
	for _, p := range ps {
		reqs = append(reqs, p.Request())
	}
	return WaitAll(ctx, reqs...)
}

// Test is [Request.Test] for the operation that Start last began.
func (p *Persistent) Test() (Status, bool, error) { return p.Request().Test() }

// Free lets go of p's buffer, after which p cannot be started. It fails with
// ErrInvalid if p is active.
func (p *Persistent) Free() error {
	if p == nil || p.comm == nil {
		return nil
	}
	if err := private.Free(&p.p); err != nil {
		return err
	}
	p.what.Store(nil)
	return nil
}

// describe reports false for a request that is nil, freed or refused.
func (p *Persistent) describe() (inside.Persistent, bool) {
	if p == nil {
		return inside.Persistent{}, false
	}
	what := p.what.Load()
	if what == nil {
		return inside.Persistent{}, false
	}
	return *what, p.comm.live()
}
