package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/plumbing/drive"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file is the engine as the collectives see it. drivers.go has the engine's calls to them.

// A port is a [drive.Port].
type port struct {
	e      *Engine
	c      *Comm // the plane for collectives
	driver drive.Driver

	busy    bool
	listed  bool // among the busy, from which it is dropped only between rounds
	watched bool
	sharing
}

// Port returns the port of a communicator, which must have only one.
func (private) Port(c *Comm, d drive.Driver) drive.Port[Request, Status] {
	return &port{e: c.e, c: c.Collective(), driver: d}
}

func (p *port) Lock() {
	e := p.e
	if !e.mu.TryLock() { // as in Irecv
		e.mu.Lock()
	}
	e.background.note()
}

func (p *port) Unlock() {
	p.e.sendDue()
	p.e.mu.Unlock()
}

func (p *port) Poll(n int) bool {
	e := p.e
	if n >= e.waiters.briefSpin || e.mu.Wanted() || e.closer.ended {
		return false
	}
	if n == 0 {
		e.background.polled = true
		e.flush()
	}
	e.rails.PollHot()
	e.sendDue()
	return true
}

func (p *port) Attended() bool { return p.e.drivers.attending }
func (p *port) Crowded() bool  { return p.e.waiters.briefSpin == 0 }

// Yield leaves the pacer alone while a goroutine spins, since that one uses it without the lock.
func (p *port) Yield() bool {
	w := &p.e.waiters
	return w.pacer != nil && !w.spinning && !p.e.mu.Wanted() && len(p.e.peers.due) == 0 && w.pacer.Yield()
}

func (p *port) State() (frozen bool, broken error) { return p.c.frozen(), p.c.broken }

func (p *port) Gone(rank int) (dead bool, why error) {
	peer := p.e.peers.byRank[p.c.member(rank)]
	if peer == nil || peer.gone() == nil {
		return false, nil
	}
	return !peer.member.Failed() || peer.member.Proved(), peer.gone()
}

func (p *port) Node(rank int) (string, bool) {
	return p.e.rails.Node(p.c.member(rank)), p.e.peers.known[p.c.member(rank)].added
}

func (p *port) Revoke() {
	if !p.e.closer.ended {
		p.c.revoke()
	}
}

func (p *port) Remove() {
	if !p.c.onRemove() {
		p.c.remove()
	}
}

func (p *port) Send(buf []byte, signature uint32, dest, tag int) Request {
	o, sent := p.c.sendInline(buf, signature, dest, tag, Standard, true)
	if !sent {
		o = p.c.startSend(buf, Layout{Signature: signature}, dest, tag, Standard, true)
	}
	if o == nil {
		return Request{}
	}
	return o.request()
}

func (p *port) Recv(buf []byte, signature uint32, source int) Request {
	o := p.c.startRecv(buf, Layout{Signature: signature}, source, AnyTag)
	o.blocking = true
	return o.request()
}

func (p *port) Outcome(r Request) (status Status, over bool, err error) {
	switch o := r.o; {
	case o == nil:
		return nullStatus, true, nil
	case o.is(opstate.Done):
		afterGap := p.c.gaps.Len() > 0 && o.kind == opRecv && p.c.gaps.Test(uint(p.c.member(o.rank)))
		status, err = o.report()
		if afterGap {
			err = drive.ErrGap
		}
		return status, true, err
	}
	return status, false, nil
}

func (p *port) Withdraw(r Request, why error) {
	if r.o != nil {
		r.o.Withdraw(why)
	}
}

func (p *port) SetBusy(busy bool) {
	if busy && !p.listed {
		p.listed = true
		p.e.drivers.busy = append(p.e.drivers.busy, p)
	}
	p.busy = busy
}

func (p *port) Begin(operation drive.Operation[Request], blocking bool) Request {
	o := p.e.newOp(opCollective, p.c, Undefined, Undefined)
	o.blocking = blocking
	o.extras().operation = operation
	o.state.Run()
	o.onCollective()
	return o.request()
}

func (p *port) End(r Request, err error) {
	o := r.o
	o.status, o.err = nullStatus, err
	o.description = o.operation.Describe()
	o.operation = nil
	o.complete()
}

func (p *port) Wait(ctx context.Context, r Request) error {
	p.e.attend(ctx, r)
	_, err := p.e.finish(ctx, r.o)
	return err
}

func (p *port) Call(r Request, f, after func()) {
	e, o := p.e, r.o
	if o.attended {
		o.call = call{f, after}
		e.waiters.wake(o)
		return
	}
	e.spawn(f, after)
}

func (p *port) Moved() { p.e.counters.steps++ }

func (p *port) Watch() {
	if !p.watched {
		p.watched, p.e.timers.restless = true, true
		p.e.drivers.watched = append(p.e.drivers.watched, p)
	}
}

// noticeTag is that of a driver's notices, on the plane for recovery.
const noticeTag = 0

func (p *port) Tell(rank int, notice []byte) {
	p.c.Recovery().startSend(notice, Layout{}, rank, noticeTag, Standard, true).detach()
}

func (p *port) Hear(notice []byte) (rank int, ok bool) {
	c, store := p.c.Recovery(), &p.e.store
	for {
		r := c.unexpected.Find(&store.Entries, match.KeyOf(match.Any, noticeTag))
		if r == 0 {
			return 0, false
		}
		source := store.Source(r)
		ok = store.At(r).Size == uint64(len(notice)) && store.At(r).Flags == 0
		if ok {
			store.Read(r, notice)
		}
		c.unexpected.Remove(&store.Entries, r)
		p.e.peers.byRank[source].free(r)
		if ok {
			return c.rankOf(source), true
		}
	}
}
