package bml

// This file takes paths out of use and puts them back. An error is first queued as a failure,
// because it may come in the middle of a send. The next Poll acts on it as its scope says.

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml/internal/health"
	"github.com/railyard-mpi/railyard/btl"
)

// A failure is an error, or a frame's refusal, that is yet to be acted on.
type failure struct {
	rail      *rail
	rank      int
	err       error
	fromOwner bool // the module does not know of it, and must be told to reset the path
	roomCame  bool // there is no error: Send answered Full after it had called Sink.Room
}

func (m *Manager) handleFailures() {
	// Acting on one failure may add another.
	for i := 0; i < len(m.failures); i++ { //nolint:intrange // the slice grows
		m.handleFailure(m.failures[i])
	}
	m.failures = m.failures[:0]
}

func (m *Manager) handleFailure(f failure) {
	scope := btl.ScopeOf(f.err)
	if scope == btl.ScopeModule {
		m.failRail(f.rail, f.err)
		return
	}
	p := f.rail.path(f.rank)
	switch {
	case p == nil:
	case f.roomCame:
		p.takeRoom()
	case scope == btl.ScopePeer:
		cause := fmt.Errorf("%s: %w", f.rail.name, f.err)
		if p.route.inContact() {
			m.owner.PeerExited(p.route, cause)
		} else {
			p.route.exited = cause
		}
	case scope == btl.ScopeOperation:
		p.retrying = true
		m.owner.SendFailed(p)
	case f.fromOwner:
		m.resetPath(p, f.err)
	default:
		m.failPath(p, m.withRemedy(f.err))
	}
}

// failRail takes a module out of use for every peer. It stays open and polled, since frames
// that it had accepted may still be waiting in it.
func (m *Manager) failRail(r *rail, why error) {
	if r.failed != nil {
		return
	}
	r.failed = why
	m.report(Event{Kind: RailDown, Peer: -1, Rail: r.name, Err: why})
	for _, route := range m.used {
		if p := r.paths[route.rank]; p != nil {
			m.resetPath(p, why)
		}
	}
}

// resetPath fails a path whose module has seen nothing wrong.
func (m *Manager) resetPath(p *Path, why error) {
	p.module.Reset(p.rank)
	m.failPath(p, why)
}

// failPath takes a path out of use. Its module has already reset it.
func (m *Manager) failPath(p *Path, why error) {
	r := p.route
	wasUp := p.down == nil
	if p.evidence.AnsweredSinceTick() {
		r.endSilence() // the peer answered, even if the path did not last until the tick
	}
	// A path that fails again as soon as it is tried stays full until the next tick.
	p.full = p.full && !wasUp
	p.retrying = p.full
	p.down = why
	p.losses++
	p.probe = NoProbe
	p.evidence.Discard()
	p.silence.Restart()
	if wasUp {
		p.backoff.Failed(m.now)
		r.choose()
		m.reportPath(p)
		if r.best == nil && !r.retired {
			m.redialAll(r)
		}
	}
	m.owner.FramesLost(p)
	m.owner.Ready(r)
}

// redialAll probes every path at once when the last has failed. Any path is better than
// none, so none waits for its hold-down.
func (m *Manager) redialAll(r *Route) {
	for _, p := range r.paths {
		p.backoff.RestartRedials()
		m.redial(p)
	}
}

// heal puts a path that has answered back into use, unless it is held down and another is up.
func (m *Manager) heal(p *Path) {
	r := p.route
	if p.rail.failed != nil || r.best != nil && p.backoff.Held(m.now) {
		return
	}
	p.down = nil
	p.silence.Restart()
	p.backoff.Healed(m.now)
	r.choose()
	m.reportPath(p)
	m.owner.Ready(r)
}

// Reset fails the path in the next Poll, because the owner no longer trusts it: for example,
// it has delivered a corrupt header. The path is probed, and heals like any other. Reset may
// be called from inside the owner's methods.
func (p *Path) Reset(why error) {
	m := p.rail.m
	m.failures = append(m.failures, failure{rail: p.rail, rank: p.rank, err: why, fromOwner: true})
}

// FailOver is Reset for a path that answers probes but does not deliver, which only the owner
// can see. wasted is the time that it took to find that out. No probe can show that such a
// path has healed, so it is held down for many times as long.
//
// FailOver reports whether another path is up. If none is, this one stays in use, and those
// that are held down are tried again soon. It also stays if it has not answered lately, since
// the peer may have paused: Tick judges that.
func (p *Path) FailOver(why error, wasted time.Duration) (hasSpare bool) {
	m := p.rail.m
	if !p.hasSpare() {
		for _, other := range p.route.paths {
			other.backoff.ReleaseBy(m.now + health.MinHoldDown)
		}
		return false
	}
	if p.down == nil && p.evidence.AnsweredWithin(2*maxStep, m.now) {
		p.backoff.Penalize(max(wasted, health.MinHoldDown))
		p.Reset(why)
	}
	return true
}

// hasSpare reports whether another path to the peer is up.
func (p *Path) hasSpare() bool {
	return slices.ContainsFunc(p.route.paths, func(other *Path) bool { return other != p && other.down == nil })
}

var errRecalled = errors.New("a send that had run out of time needed its buffer back")

// RecallBuffers gets back the payloads that are lent towards the peer, without the peer's
// help. It does so by a Reset of each path that may have one.
func (r *Route) RecallBuffers() {
	for _, p := range r.paths {
		if p.borrowed {
			p.borrowed = false
			p.Reset(errRecalled)
		}
	}
}

// Abandon retires the route of a peer that has been given up, and has the modules drop its
// connections and hand back what was lent. Unlike after RemovePeer, the peer can connect
// again, so that the owner can tell it that it has been given up.
func (r *Route) Abandon() {
	r.Retire()
	for _, p := range slices.Concat(r.paths, r.memory) {
		if p.opened() || p.full || p.load.Copying() {
			p.module.Reset(p.rank)
			p.full = false
		}
	}
}
