package bml

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	// A healed path is held out of use for holdDown, twice as long for each
	// recent failure, so that a flapping one does little harm.
	holdDown, maxHoldDown = 125 * time.Millisecond, 4 * time.Second
	// maxBarrenHold takes the place of maxHoldDown for a path that has been left.
	maxBarrenHold = 10 * time.Minute
	// steadyAfter is how long a path must work for its failures to be
	// forgotten.
	steadyAfter = 10 * time.Second
)

// A failure is an error that is yet to be acted on.
type failure struct {
	rail  *rail
	rank  int
	err   error
	reset bool // the module does not know of it
}

func (m *Manager) settleFailures() {
	// Acting on one failure may add another.
	for i := 0; i < len(m.failures); i++ { //nolint:intrange // the slice grows
		f := m.failures[i]
		scope := btl.ScopeOf(f.err)
		if scope == btl.ScopeModule {
			m.failRail(f.rail, f.err)
			continue
		}
		p := f.rail.path(f.rank)
		switch {
		case p == nil:
		case scope == btl.ScopePeer && !p.route.inContact():
			p.route.vanished = fmt.Errorf("%s: %w", f.rail.name, f.err)
		case scope == btl.ScopePeer:
			m.owner.PeerExited(p.route, fmt.Errorf("%s: %w", f.rail.name, f.err))
		case scope == btl.ScopeOperation:
			p.health.retrySend = true
			m.owner.SendFailed(p)
		case f.reset:
			m.resetPath(p, f.err)
		default:
			m.failPath(p, m.withRemedy(f.err))
		}
	}
	m.failures = m.failures[:0]
}

// failRail takes a module out for every peer. It stays open and polled, since
// frames that it had accepted may still be waiting in it.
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

func (m *Manager) resetPath(p *Path, why error) {
	p.module.Reset(p.rank)
	m.failPath(p, why)
}

// failPath takes a path out of use. Its module has already reset it.
func (m *Manager) failPath(p *Path, why error) {
	h, wasUp := &p.health, p.down == nil
	h.everHeard = h.everHeard || p.heard != 0
	if p.heard&roundTrip != 0 {
		p.route.silent, p.route.short = 0, 0 // the peer answered, even if the path did not last a tick
	}
	// A path that fails again as soon as it is tried rests until the next tick.
	h.retrySend = p.full && !wasUp
	p.down, p.full = why, h.retrySend
	p.heard, p.heardBefore = 0, 0
	p.losses++
	h.silent = 0
	h.outvoted = 0
	h.probe = NoProbe
	if wasUp {
		h.heldUntil = m.now + h.holdFor(m.now)
		h.tries, h.probeAt = 0, h.heldUntil
		p.route.choose()
		m.reportPath(p)
		if p.route.best == nil && !p.route.retired {
			m.redial(p.route)
		}
	}
	m.owner.FramesLost(p)
	m.owner.Ready(p.route)
}

// redial probes every path at once when the last has failed. Any path is better
// than none, so none is held down.
func (m *Manager) redial(r *Route) {
	for _, p := range r.paths {
		p.health.tries = 0
		m.probeDown(p)
	}
}

// heal puts a path that has answered back into use, unless it is held down.
func (m *Manager) heal(p *Path) {
	h, r := &p.health, p.route
	if p.rail.failed != nil || r.best != nil && m.now < h.heldUntil {
		return
	}
	p.down = nil
	h.silent = 0
	h.upSince = m.now
	h.probeAt = m.now
	r.choose()
	m.reportPath(p)
	m.owner.Ready(r)
}

// FailOver fails a path that answers and does not deliver, if there is another to turn to, and
// reports whether there is. Finding that out has cost the given time, and will again, since no
// probe can show that the path has healed. So it is held down for much longer.
//
// Like Reset, it may be called from inside the owner's methods.
func (p *Path) FailOver(why error, cost time.Duration) bool {
	m := p.rail.m
	if !p.hasSpare() {
		for _, other := range p.route.paths {
			h := &other.health
			h.heldUntil = min(h.heldUntil, m.now+holdDown)
			h.probeAt = min(h.probeAt, m.now+holdDown)
		}
		return false
	}
	// One that does not answer is judged by its silence, which may be the peer's.
	if p.down == nil && (p.heard&roundTrip != 0 || p.health.everHeard && m.now-p.health.answeredAt <= 2*maxStep) {
		p.health.wasted = max(cost, holdDown)
		p.Reset(why)
	}
	return true
}

// hasSpare reports whether another path to the peer is up.
func (p *Path) hasSpare() bool {
	return slices.ContainsFunc(p.route.paths, func(other *Path) bool { return other != p && other.down == nil })
}

// holdFor returns for how long a path that has just failed stays out of use.
func (h *health) holdFor(now time.Duration) time.Duration {
	if now-h.upSince > steadyAfter+h.wasted {
		h.flaps = 0
	}
	h.flaps++
	doublings := min(h.flaps-1, 16)
	if wasted := h.wasted; wasted > 0 {
		h.wasted = 0
		return min(8*wasted<<doublings, maxBarrenHold)
	}
	return min(holdDown<<doublings, maxHoldDown)
}

var errRecalled = errors.New("a send that had run out of time needed its buffer back")

// RecallBuffers has the buffers that are lent towards the peer handed back, without its help.
func (r *Route) RecallBuffers() {
	for _, p := range r.paths {
		if p.borrows {
			p.borrows = false
			p.Reset(errRecalled)
		}
	}
}

// Abandon retires the route of a peer that has been given up, and resets its paths. The
// peer can open them again.
func (r *Route) Abandon() {
	r.Retire()
	for _, p := range slices.Concat(r.paths, r.memory) {
		if p.opened() || p.full || p.load.copies > 0 {
			p.module.Reset(p.rank)
			p.full = false
		}
	}
}
