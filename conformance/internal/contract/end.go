package contract

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// An end is one rank of a rig. Frames leave by the module under test, and may
// arrive at any of its modules. One goroutine at a time drives it.
type end struct {
	r       *rig
	cfg     *btl.Config
	rank    int
	modules []btl.Module
	polled  []btl.Module
	m       btl.Module

	inside   atomic.String   // the method being called, if any
	took     time.Duration   // by the last call, less the suite's own share
	inSink   atomic.Duration // that share: spent in the sink by a polled module
	handed   atomic.Int64    // calls of Sink.Frame and Sink.Placed that have begun
	reported atomic.Int64    // calls of Sink.Done and Sink.Fail
	woken    atomic.Bool
	asleep   bool // armed, and not to be polled until woken
	called   bool // since it was armed, in a way after which the stack arms again
	dozes    int
	// dawdle has the next call to the sink that may come from any goroutine take a while.
	dawdle atomic.Bool
	// onFrame, if not nil, is called by Sink.Frame. Only the driving goroutine sets it.
	onFrame func()

	// Under r.mu.
	gate     chan struct{} // not nil while the end is frozen
	stalled  int           // calls of Sink.Frame that have waited at the gate
	closed   bool
	paths    map[int]*path
	loans    map[btl.Token]*loan
	borrowed int
	refused  int
	placer   placer
}

func newEnd(r *rig, cfg *btl.Config, modules []btl.Module) *end {
	e := &end{
		r: r, cfg: cfg, rank: cfg.Rank, modules: modules, m: modules[min(r.rail, len(modules)-1)],
		paths: make(map[int]*path), loans: make(map[btl.Token]*loan),
	}
	e.placer.open = make(map[string]*placement)
	return e
}

// call makes a call of a module's method.
func (e *end) call(method string, f func()) {
	e.inside.Store(method)
	defer e.inside.Store("")
	e.inSink.Store(0)
	timed := func() {
		start := time.Now()
		f()
		e.took = time.Since(start) - e.inSink.Load()
	}
	// On a busy machine a little work takes long. Telling that from blocking
	// costs system calls, so it is done only to settle a doubt.
	var queued time.Duration
	if e.r.retrying.Load() {
		queued = check.Queued(timed)
	} else {
		timed()
	}
	if limit := e.r.patience(); e.took-queued > limit && method != "Close" && method != "Deregister" {
		e.r.doubt(rule.NoBlocking, fmt.Sprintf("a call of %s took over %v", method, limit))
	}
	e.called = true
}

// each calls a method of all the end's modules.
func (e *end) each(method string, f func(btl.Module)) {
	for _, m := range e.modules {
		e.call(method, func() { f(m) })
	}
}

func (e *end) start() {
	for i, m := range e.modules {
		info := m.Info()
		if info.Polled {
			e.polled = append(e.polled, m)
		}
		e.call("Start", func() { m.Start(&sink{e, info, i}) })
	}
}

// peer returns the end as others meet it.
func (e *end) peer() btl.Peer {
	p := btl.Peer{Rank: e.rank, Incarnation: e.cfg.Incarnation, Node: e.cfg.Node}
	for _, m := range e.modules {
		p.Cards = append(p.Cards, bytes.Clone(m.Card()))
	}
	return p
}

// addPeers returns the answer of each module.
func (e *end) addPeers(peers ...btl.Peer) (answers []btl.Reach) {
	e.r.mu.Lock()
	for _, peer := range peers {
		p := e.path(peer.Rank)
		p.added, p.incarnation = true, peer.Incarnation
	}
	e.r.mu.Unlock()
	e.each("AddPeers", func(m btl.Module) { answers = append(answers, m.AddPeers(slices.Clone(peers))) })
	return answers
}

// add returns why the module under test does not reach p, or nil.
func (e *end) add(p btl.Peer) error {
	reach := e.addPeers(p)[e.r.rail]
	if reach.Bits.Test(0) {
		return nil
	}
	return cmp.Or(reach.Reasons[0], errors.New("no reason given"))
}

func (e *end) mustAdd(peer *end) {
	e.r.t.Must(fmt.Sprintf("rank %d does not reach rank %d", e.rank, peer.rank), e.add(peer.peer()))
}

func (e *end) remove(peer *end) {
	e.r.harm(e, peer)
	e.each("RemovePeer", func(m btl.Module) { m.RemovePeer(peer.rank) })
	e.abandon(peer)
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	p := e.path(peer.rank)
	p.added, p.removed = false, true
}

func (e *end) reset(peer *end) {
	e.r.harm(e, peer)
	e.each("Reset", func(m btl.Module) { m.Reset(peer.rank) })
	e.abandon(peer)
}

func (e *end) flush() { e.call("Flush", e.m.Flush) }

func (e *end) dump() { e.each("Dump", func(m btl.Module) { m.Dump() }) }

// freeze makes the end a rank that has stopped reading: it is not polled, and
// its sink blocks an event-driven module.
func (e *end) freeze() {
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	if e.gate == nil {
		e.gate = make(chan struct{})
	}
}

func (e *end) thaw() {
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	if e.gate != nil {
		close(e.gate)
		e.gate = nil
	}
}

// idlePolls is enough to reach a path that a module looks at only now and then.
const idlePolls = 128

// poll polls until there is work, or enough to know that there is none.
func (e *end) poll(times int) (worked bool) {
	e.asleep = false
	e.call("Poll", func() {
		start := time.Now()
		// A module that waits in each Poll gets fewer, to keep the case short.
		for i := 0; i < times && !worked && (i%8 != 1 || time.Since(start) < time.Millisecond); i++ {
			before := e.handed.Load() + e.reported.Load()
			for _, m := range e.polled {
				worked = m.Poll() || worked
			}
			if !worked && e.handed.Load()+e.reported.Load() != before && len(e.polled) == len(e.modules) {
				e.r.breach(rule.Worked, "rank %d: Poll called Sink.Frame, Placed, Done or Fail, and returned false", e.rank)
			}
			e.afterPoll()
		}
	})
	return worked
}

// arm reports whether any module is busy. If none is, the end falls asleep.
func (e *end) arm() (busy bool) {
	e.woken.Store(false)
	for _, m := range e.polled {
		e.call("Arm", func() { busy = m.Arm() || busy })
	}
	e.asleep, e.called = !busy, false
	return busy
}

// doze does what a stack that never spins would: it polls only when it has been
// told that there is work. Now and then it arms straight after a Poll that found some.
func (e *end) doze() (worked bool) {
	if e.asleep && !e.woken.Load() && (!e.called || !e.arm()) {
		return false
	}
	worked = e.poll(1)
	e.dozes++
	if !worked || e.dozes%3 == 0 {
		e.arm()
	}
	return worked
}

func (e *end) close() {
	r := e.r
	if read(r, &e.closed) {
		return
	}
	r.mu.Lock()
	for _, other := range r.ends {
		harm(e, other)
	}
	r.mu.Unlock()
	e.thaw()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		e.closed = true
		if n := len(e.loans); n > 0 {
			r.breach(rule.Close, "rank %d: Close returned with %d loans not handed back", e.rank, n)
		}
	}()
	e.each("Close", func(m btl.Module) {
		if err := m.Close(); err != nil {
			r.t.Errorf("rank %d: Close: %v", e.rank, err)
		}
	})
}

// offer calls Send once. Whatever is the caller's again afterwards is poisoned.
// An error counts as a failure of the path, and gives Full.
func (e *end) offer(f *frame) btl.Result {
	r := e.r
	header, payload := bytes.Clone(f.header), check.Pattern(f.seed, f.size)
	r.mu.Lock()
	// The module may deliver the frame, hand it back or tell of room before Send returns.
	token := e.lend(f.token, payload, f.seed)
	f.offered()
	p := e.path(f.to.rank)
	p.owed = true
	r.mu.Unlock()

	var (
		result btl.Result
		err    error
	)
	offered := &btl.Frame{Header: header, Payload: payload, Token: token, More: f.more, Bulk: f.bulk}
	called := e.called
	e.call("Send", func() { result, err = e.m.Send(f.to.rank, offered) })
	*offered = btl.Frame{}
	check.Spoil(header)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil:
		e.fail(f.to.rank, err)
		f.refuse(rule.SendError)
		e.notLent(token, rule.SendError)
		return btl.Full
	case result == btl.Full:
		f.refuse(rule.Full)
		e.notLent(token, rule.Full)
		return btl.Full
	case result == btl.Copied:
		e.notLent(token, rule.Copied)
	case result == btl.Borrowed:
		e.borrowed++
		f.lent = true
	default:
		r.breach(rule.Send, "rank %d: Send returned the unknown result %d", e.rank, result)
	}
	p.owed, e.called = false, called
	return result
}
