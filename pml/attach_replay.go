package pml

import (
	"context"
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/membership"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/replay"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is the engine as package replay sees it, and the waiting that replay asks for.

// member returns a rank in a communicator as package replay names it.
func member(rank int) int {
	if rank == AnySource {
		return replay.AnySource
	}
	return rank
}

// noted returns the op's note, which it makes if need be.
func (o *op) noted(role replay.Role) *replay.Note {
	if o.note == nil {
		o.extras().note = o.e.replay.NewNote((*replayOp)(o), (*replayComm)(o.comm), role)
	}
	return o.note
}

// sendLogged begins a send by putting its message into the log.
func (o *op) sendLogged() {
	e, c := o.e, o.comm
	rank := c.member(o.rank)
	if p := e.peers.get(rank); p.gone() == nil && p.lacksCredit(o) {
		e.progress() // more may be waiting on the rails
	}
	p := e.peers.get(rank)
	if p.gone() != nil && !p.awaitsReplacement() || e.closer.begun {
		o.peer = p
		o.fail(errors.Join(p.gone(), c.broken))
		return
	}
	o.state.Log()
	e.replay.Log(o.note, replay.Message{
		Rank: rank, Tag: uint32(o.tag), Signature: o.layout.Signature, Payload: o.buf, Synchronous: o.mode == Synchronous,
	})
	if p.gone() != nil {
		return
	}
	p.pump()
	if o.blocking || !p.gathers(e) {
		e.rails.Flush()
	}
}

// resumed returns the suspended receive that a message which fills a hole goes to, or nil.
func (a *arrival) resumed() *op {
	suspended := a.peer.e.replay.Resume(a.logged)
	if suspended == nil {
		return nil
	}
	o := opOf(suspended)
	o.peer.waiting--
	return o
}

// awaitReplacement ends the dealings with a peer that has died, but for what can wait for its
// next incarnation.
func (p *peer) awaitReplacement(v *membership.Verdict, why error) {
	e := p.e
	var fault error
	if p.member.Is(membership.Faulted) {
		fault = v.Cause
	}
	e.replay.Died(p.rank, fault, func() {
		p.endFailed(v, why)
		for _, c := range e.comms.sorted() {
			if c.mortal {
				c.revoke()
			}
		}
	})
	for c, r := range e.comms.queued() {
		switch {
		case e.store.Source(r) != p.rank:
		case c.logged():
			e.tracker.Outlived(r)
		default:
			c.unexpected.Remove(&e.store.Entries, r)
			p.free(r)
		}
	}
	for o := range claims(e) {
		if e.store.Source(o.claimed) == p.rank {
			e.tracker.Outlived(o.claimed)
		}
	}
}

// adoptReceives hands what waited for a peer's last incarnation over to this one.
func (p *peer) adoptReceives(old *peer) {
	for _, o := range p.e.ops.All() {
		if o.peer == old && (o.is(opstate.Posted) || o.is(opstate.Suspended)) {
			o.peer = p
		}
	}
	p.waiting = old.waiting
}

// testRecorded is looksDone for a request whose outcomes are recorded.
func (r Request) testRecorded() bool {
	e := r.o.e
	found, wait := e.replay.Test(r.o.note)
	if wait {
		return e.await(context.Background(), r.o, r.settled)
	}
	return found
}

// iprobeLogged posts the probe of an Iprobe, or returns nil if that is to find nothing.
func (c *Comm) iprobeLogged(k opKind, source, tag int) *op {
	e := c.e
	probe, look := e.replay.BeginProbe((*replayComm)(c), member(source), tag)
	if !look {
		return nil
	}
	if probe.Wait {
		source = probe.Source
	}
	o := e.newOp(k, c, source, tag)
	o.layout = Layout{}
	o.noted(replay.Iprobe)
	o.beginRecv()
	if probe.Wait {
		o.blocking = true
		e.settle(context.Background(), o)
		o.blocking = false
	}
	if !o.is(opstate.Posted) {
		e.replay.Found(probe, o.note)
	}
	return o
}

// A waitFunc waits for one of some requests, as requestSet.wait does.
type waitFunc func(ctx context.Context, enough func() bool) (index int, err error)

// choose is wait, with an outcome that a replacement repeats.
func (s requestSet) choose(ctx context.Context, need need) (index int, err error) {
	e := s.engine()
	if e == nil || e.replay == nil {
		return s.wait(ctx, need, nil)
	}
	e.enter()
	first, active := s.firstRecorded(e)
	choice := e.replay.BeginChoice(first, len(s))
	e.unlock()
	return s.chooseRecorded(ctx, e, choice, active > 1, func(ctx context.Context, enough func() bool) (int, error) {
		return s.wait(ctx, need, enough)
	})
}

// choose is wait, with an outcome that a replacement repeats. That is recorded in the name of
// some active request. Which places have been swept depends on timing, so the anchor finds that
// request by the set alone.
func (f *follower) choose(ctx context.Context) (index int, err error) {
	e := f.e
	if e.replay == nil {
		return f.wait(ctx, nil)
	}
	e.enter()
	var named *replay.Note
	for range f.set {
		if n := f.set[f.anchor].noteOn(e); n.Named() {
			named = n
			break
		}
		f.anchor = (f.anchor + 1) % len(f.set)
	}
	choice := e.replay.BeginChoice(named, len(f.set))
	e.unlock()
	return f.set.chooseRecorded(ctx, e, choice, true, f.wait)
}

// chooseRecorded ends a wait as the choice says, or else records how it ends. Contested says that
// more than one request may be active.
func (s requestSet) chooseRecorded(ctx context.Context, e *Engine, choice replay.Choice, contested bool, wait waitFunc) (index int, err error) {
	index = -1
	switch {
	case choice.Err != nil:
		err = e.errorOf("WaitAny", choice.Err)
	case choice.Known:
		index = choice.Index
		_, err = s[index:index+1].wait(context.WithoutCancel(ctx), anyOf, nil)
	default:
		if choice.Hold {
			index, err = wait(context.WithoutCancel(ctx), e.replay.CaughtUp)
		}
		if index < 0 && err == nil {
			index, err = wait(ctx, nil)
		}
	}

	e.enter()
	defer e.unlock()
	switch {
	case err != nil:
		e.replay.WaitFailed(choice, err)
	case index >= 0:
		e.replay.Chose(choice, index, s[index].noteOn(e), contested)
	}
	return index, err
}

// noteOn returns the note of a request that is active on e, or nil.
func (r Request) noteOn(e *Engine) *replay.Note {
	if r.o == nil || r.o.e != e || r.spent() {
		return nil
	}
	return r.o.note
}

// firstRecorded returns the note of the first active request whose outcomes are recorded, if
// any, and how many are active. It may stop counting at two.
func (s requestSet) firstRecorded(e *Engine) (first *replay.Note, active int) {
	for _, r := range s {
		if r.o != nil && (r.o.e != e || !r.spent()) {
			active++
		}
		if n := r.noteOn(e); first == nil && n.Named() {
			first = n
		}
		if first != nil && active > 1 {
			break
		}
	}
	return first, active
}

// A replayOp is an op as a [replay.Op].
type replayOp op

func opOf(o replay.Op) *op { return (*op)(o.(*replayOp)) }

func (r *replayOp) String() string     { return (*op)(r).String() }
func (r *replayOp) Finish(err error)   { (*op)(r).Finish(err) }
func (r *replayOp) Withdraw(why error) { (*op)(r).Withdraw(why) }
func (r *replayOp) Dictate(source int) { r.rank = source }
func (r *replayOp) Unpost()            { (*op)(r).unpost() }

func (r *replayOp) Repost(source int) {
	if source == replay.AnySource {
		source = AnySource
	}
	r.peer, r.rank = nil, source
	(*op)(r).beginRecv()
}

func (r *replayOp) Suspend() {
	o := (*op)(r)
	if o.is(opstate.Assembling) || o.is(opstate.Pulling) {
		o.stopReceiving()
	}
	o.state.Suspend()
	o.peer.waiting++
}

func (r *replayOp) Facts() replay.Facts {
	f := replay.Facts{
		Source: member(r.rank), Tag: r.tag, Matched: r.status.Source, Peer: replay.AnySource,
		Failed: r.err != nil, Awaited: (*op)(r).awaited() || (*op)(r).ofCollective() || r.e.waiters.watchesAll(), Lent: r.loan.Out > 0,
		Frozen: r.comm != nil && r.comm.frozen(),
	}
	switch r.state.State() {
	case opstate.Posted:
		f.Stage = replay.Posted
	case opstate.Assembling, opstate.Pulling:
		f.Stage = replay.Receiving
	case opstate.Logged:
		f.Stage = replay.Logged
	case opstate.Done:
		f.Stage = replay.Done
	}
	if r.peer != nil {
		f.Peer = r.peer.rank
	}
	if r.kind == opRecv {
		f.Into = (*op)(r).into()
	}
	return f
}

// A replayComm is a communicator as a [replay.Comm].
type replayComm Comm

func (c *replayComm) ID() uint64    { return uint64(c.id) }
func (c *replayComm) Size() int     { return c.size }
func (c *replayComm) Label() string { return (*Comm)(c).label() }

func (c *replayComm) Carry(m replay.Message, n *replay.Note) replay.Op {
	mode := Standard
	if m.Synchronous {
		mode = Synchronous
	}
	o := (*Comm)(c).newSend(m.Payload, Layout{Signature: m.Signature}, c.rankOf(m.Rank), int(m.Tag), mode)
	o.extras().note = n
	c.e.peers.byRank[m.Rank].enqueue(o)
	return (*replayOp)(o)
}

// A replayHost is the engine as a [replay.Host].
type replayHost Engine

func (h *replayHost) Now() time.Duration          { return h.sched.Now() }
func (h *replayHost) Go(f func())                 { h.sched.Go(f) }
func (h *replayHost) Wake()                       { h.waiters.wakeForAny() }
func (h *replayHost) WantTick()                   { h.timers.restless = true }
func (h *replayHost) Closing() bool               { return h.closer.begun }
func (h *replayHost) Node(rank int) string        { return h.rails.Node(rank) }
func (h *replayHost) Tell(rank int, f wire.Frame) { h.peers.get(rank).conn.Queue(f) }
func (h *replayHost) Schedule(rank int)           { h.peers.get(rank).Schedule() }
func (h *replayHost) Fault(rank int, what string) { h.peers.get(rank).Fault(what) }
func (h *replayHost) Reachable(rank int) bool     { return h.peers.get(rank).gone() == nil }

func (h *replayHost) Await(ctx context.Context, ready func() bool) bool {
	e := (*Engine)(h)
	e.sendDue()
	return ready() || e.await(ctx, nil, ready)
}

func (h *replayHost) Peer(rank int) replay.PeerFacts {
	f := replay.PeerFacts{Incarnation: h.peers.known[rank].incarnation}
	if p := h.peers.byRank[rank]; p != nil {
		f.Used = true
		f.Gone = p.gone() != nil
		f.Backlogged = !p.backlog.Empty()
		f.Polled = p.polled > 0 || h.comms.polled > 0
		f.Held = p.account.Held()
		f.Received = p.arrived
	}
	return f
}
