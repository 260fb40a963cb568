package contract

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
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

	inside atomic.String // the method being called, if any
	woken  atomic.Bool
	asleep bool // armed, and not to be polled until woken

	// Under r.mu.
	gate     chan struct{} // not nil while the end is frozen
	stalled  int           // calls of Sink.Frame that have waited at the gate
	closed   bool
	loans    map[btl.Token]*loan
	borrowed int
	rooms    [jobSize]int
	failed   [jobSize]int
	refused  int
	placer   placer
}

func newEnd(r *rig, cfg *btl.Config, modules []btl.Module) *end {
	e := &end{r: r, cfg: cfg, rank: cfg.Rank, modules: modules, m: modules[r.rail], loans: make(map[btl.Token]*loan)}
	e.placer.open = make(map[string]*placement)
	return e
}

func (e *end) call(method string, f func()) {
	e.inside.Store(method)
	defer e.inside.Store("")
	f()
}

// each calls a method of all the end's modules.
func (e *end) each(method string, f func(btl.Module)) {
	for _, m := range e.modules {
		e.call(method, func() { f(m) })
	}
	e.asleep = false
}

func (e *end) start() {
	e.each("Start", func(m btl.Module) {
		info := m.Info()
		if info.Polled {
			e.polled = append(e.polled, m)
		}
		m.Start(&sink{e, info})
	})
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
	e.each("RemovePeer", func(m btl.Module) { m.RemovePeer(peer.rank) })
}

func (e *end) reset(peer *end) {
	e.each("Reset", func(m btl.Module) { m.Reset(peer.rank) })
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	e.r.failures++
}

func (e *end) flush() { e.call("Flush", e.m.Flush) }

// freeze makes the end a rank that has stopped reading: it is not polled, and
// its sink blocks an event-driven module.
func (e *end) freeze() {
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	e.gate = make(chan struct{})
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
	e.call("Poll", func() {
		for i := 0; i < times && !worked; i++ {
			for _, m := range e.polled {
				worked = m.Poll() || worked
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
	e.asleep = !busy
	return busy
}

// doze does what a stack that never spins would: it polls only when it has
// been told that there is work.
func (e *end) doze() (worked bool) {
	if e.asleep && !e.woken.Load() {
		return false
	}
	e.asleep = false
	if e.poll(1) {
		return true
	}
	e.arm()
	return false
}

func (e *end) close() {
	if read(e.r, &e.closed) {
		return
	}
	e.thaw()
	defer func() {
		e.r.mu.Lock()
		defer e.r.mu.Unlock()
		e.closed = true
		if n := len(e.loans); n > 0 {
			e.r.t.Errorf("rank %d: Close returned with %d loans not handed back", e.rank, n)
		}
	}()
	e.each("Close", func(m btl.Module) {
		if err := m.Close(); err != nil {
			e.r.t.Errorf("rank %d: Close: %v", e.rank, err)
		}
	})
}

// offer calls Send once. Whatever is the caller's again afterwards is poisoned.
// An error counts as a failure of the path, and gives Full.
func (e *end) offer(f *frame) btl.Result {
	r := e.r
	header, payload := bytes.Clone(f.header), check.Pattern(f.seed, f.size)
	r.mu.Lock()
	// The module may deliver the frame, and hand it back, before Send returns.
	token := e.lend(f.token, payload, f.seed)
	f.offered(r)
	r.mu.Unlock()

	var (
		result btl.Result
		err    error
	)
	offered := &btl.Frame{Header: header, Payload: payload, Token: token, More: f.more, Bulk: f.bulk}
	e.call("Send", func() { result, err = e.m.Send(f.to.rank, offered) })
	*offered = btl.Frame{}
	check.Spoil(header)
	e.asleep = e.asleep && r.sleepsThroughSends

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		e.fail(f.to.rank, err)
		result = btl.Full
	}
	switch result {
	case btl.Borrowed:
		e.borrowed++
	case btl.Full:
		f.refused(r)
		e.takeBack(token, false, nil)
	case btl.Copied:
		e.takeBack(token, false, nil)
	default:
		r.t.Errorf("rank %d: Send returned the unknown result %d", e.rank, result)
	}
	return result
}
