package mpi

import (
	"context"
	"sync"

	"github.com/railyard-mpi/railyard/internal/layout"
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
	begin    func() pml.Request // nil if err is set
	err      error              // why it cannot start
	starting bool
	current  Request
}

// newPersistent calls prepare only if c can carry buf.
func newPersistent[T any](op string, c *Comm, buf []T, peer, tag int, prepare func([]byte, pml.Layout) func() pml.Request) *Persistent {
	p := &Persistent{comm: c, peer: peer, tag: tag}
	if t := layout.Of[T](); c.accepts(t) {
		p.begin = prepare(layout.Bytes(buf), wireLayout(t))
	} else {
		p.err = c.refusal(op, t, peer, tag)
	}
	return p
}

func sendInit[T any](op string, c *Comm, buf []T, dest, tag int, mode pml.Mode) *Persistent {
	return newPersistent(op, c, buf, dest, tag, func(memory []byte, l pml.Layout) func() pml.Request {
		p := c.p.SendInit(memory, l, dest, tag, mode)
		return p.Start
	})
}

// SendInit sets up a persistent [Isend].
func SendInit[T any](c *Comm, buf []T, dest, tag int) *Persistent {
	return sendInit("SendInit", c, buf, dest, tag, pml.Standard)
}

// SsendInit sets up a persistent [Issend].
func SsendInit[T any](c *Comm, buf []T, dest, tag int) *Persistent {
	return sendInit("SsendInit", c, buf, dest, tag, pml.Synchronous)
}

// BsendInit sets up a persistent [Ibsend].
func BsendInit[T any](c *Comm, buf []T, dest, tag int) *Persistent {
	return newPersistent("BsendInit", c, buf, dest, tag, func(memory []byte, l pml.Layout) func() pml.Request {
		return func() pml.Request { return c.rt.engine.Completed(c.bsend("Ibsend", memory, l, dest, tag)) }
	})
}

// RecvInit sets up a persistent [Irecv].
func RecvInit[T any](c *Comm, buf []T, source, tag int) *Persistent {
	return newPersistent("RecvInit", c, buf, source, tag, func(memory []byte, l pml.Layout) func() pml.Request {
		p := c.p.RecvInit(memory, l, source, tag)
		return p.Start
	})
}

// Start begins the operation. It fails with ErrInvalid if p is active or freed.
func (p *Persistent) Start() error {
	begin, err := p.reserve()
	if err == nil {
		p.release(begin)
	}
	return err
}

// StartAll starts the requests in order: all of them, or after an error none.
func StartAll(ps ...*Persistent) error {
	for i, p := range ps {
		if _, err := p.reserve(); err != nil {
			for _, reserved := range ps[:i] {
				reserved.release(nil)
			}
			return err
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
	p.begin, p.err = nil, p.comm.errorf("Start", p.peer, p.tag, invalidf("the persistent request has been freed"))
	return nil
}
