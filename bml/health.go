package bml

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// TickInterval is how often [Manager.Tick] wants to be called.
const TickInterval = 25 * time.Millisecond

const (
	// maxStep is the most that one tick counts for. Time in which this rank
	// did not run is no evidence against a peer.
	maxStep = 4 * TickInterval
	// A path that carries something is probed after briskProbe of silence. A
	// rank that only waits is in less of a hurry, since the sender will notice.
	briskProbe, idleProbe = 50 * time.Millisecond, time.Second
	// doubtAfter is how long a probe goes unanswered before the other paths
	// are asked too.
	doubtAfter = 50 * time.Millisecond
	// outvoteAfter is how long another path must have been answering for a
	// silent one to fail. A peer that wakes answers on both well within it.
	outvoteAfter = 100 * time.Millisecond
	// A path that is down is probed at growing intervals, up to maxRetry, and
	// is reset when a connection that it has opened stays silent for staleAfter.
	maxRetry, staleAfter = 500 * time.Millisecond, 4 * time.Second
)

var errSilent = errors.New("silent while another rail answered")

// Interest says how much hangs on hearing from a peer.
type Interest uint8

// The degrees of interest.
const (
	Idle    Interest = iota // nothing: its silence means nothing
	Waiting                 // an operation waits for it to act
	Sending                 // frames for it are unacknowledged, or cannot be sent
)

// A Probe asks the peer to answer on the same path.
type Probe uint8

// The kinds of probe.
const (
	NoProbe    Probe = iota
	PlainProbe       // only that
	AlertProbe       // another path is silent: the peer should call Route.Alert
)

// health is the timing of a path's probes, in the manager's running time.
type health struct {
	everHeard bool
	retrySend bool // a Send failed, and no Room will follow
	// refusedWith is the error of the last Send that refused a frame, if it had one.
	refusedWith error
	probe       Probe
	probeAt     time.Duration // no probe before this
	tries       int           // probes since the path went down

	silent     time.Duration // since it last answered, while that mattered
	unanswered time.Duration // since the first probe of that silence
	probed     bool          // there has been such a probe
	answeredAt time.Duration
	outvoted   time.Duration // how long another path has answered meanwhile

	flaps              int
	upSince, heldUntil time.Duration
	wasted             time.Duration // see FailOver
}

// ProbeDue returns the probe that is to be sent on the path.
func (p *Path) ProbeDue() Probe { return p.health.probe }

// ProbeSent records that the probe has been sent.
func (p *Path) ProbeSent() { p.health.probe = NoProbe }

// CheckAllPaths has the next tick check every path that has been used, and not only
// the best, because something may be stuck on any of them.
func (r *Route) CheckAllPaths() { r.watchAll = true }

// RequestProbe makes a probe due at once on the best path, if there is one.
func (r *Route) RequestProbe() {
	if p := r.best; p != nil {
		p.health.probe = PlainProbe
		p.rail.m.owner.Ready(r)
	}
}

// Alert makes this end check its own best path briskly, even if it has nothing
// to send. A failover then costs one detection time, and not one for each end.
func (r *Route) Alert() { r.alert = true }

// SetUnsupervised says that no launcher ends a rank which has been given up. Even a path that
// loses nothing is then probed, since the peer may have shut this rank out unheard.
func (m *Manager) SetUnsupervised() { m.unsupervised = true }

// TickStep returns what the time between two ticks counts for.
func TickStep(elapsed time.Duration) time.Duration { return min(elapsed, maxStep) }

// Silence returns for how long the peer has not answered, while that mattered.
func (r *Route) Silence() time.Duration { return r.silent + r.short }

// SilenceExcused reports whether no silence could be held against the peer just now.
func (r *Route) SilenceExcused() bool { return r.MemoryExposed() || r.shortage() != nil }

// TimeoutError returns the cause for giving up a peer that does not answer.
func (r *Route) TimeoutError() error {
	return fmt.Errorf("silent for %v: %w", r.paths[0].rail.m.cfg.PeerTimeout, r.NoPathError(errors.New("silent")))
}

// Answered reports whether the peer answered between the last two ticks.
func (r *Route) Answered() bool {
	return slices.ContainsFunc(r.paths, func(p *Path) bool { return p.heardBefore&roundTrip != 0 })
}

// Tick advances the health of every route by the time since the last tick. It
// reports whether further ticks are needed even if nothing else happens.
func (m *Manager) Tick(elapsed time.Duration) (again bool) {
	step := TickStep(elapsed)
	m.now += step
	for _, r := range m.used {
		if m.tickRoute(r, step) {
			again = true
		}
	}
	return again
}

func (m *Manager) tickRoute(r *Route, step time.Duration) (again bool) {
	heard := m.gather(r)
	interest := m.interest(r)
	if r.vanished != nil && !r.condemned && !r.retired && m.owner.Interest(r) != Idle {
		r.condemned = true
		m.owner.PeerExited(r, r.vanished)
	}
	if heard&roundTrip != 0 || interest == Idle {
		r.silent, r.short = 0, 0
	} else {
		m.countSilence(r, step)
	}
	for _, p := range r.memory {
		m.watchCopies(p, step)
	}
	for _, p := range r.paths {
		again = m.tickJournal(p) || again
		h := &p.health
		inUse := p == r.best || p.load.bytes > 0 || r.watchAll && p.frames > 0
		switch {
		case r.retired:
		case p.down != nil:
			if interest != Idle || heard != 0 {
				m.watchDown(p, step)
			}
		case interest != Idle && inUse && p.heardBefore&roundTrip == 0:
			m.watchSilent(p, interest, step)
		default:
			h.silent = 0
			h.unanswered = 0
			h.outvoted = 0
			h.probed = false
		}
	}
	r.watchAll = false
	return again || interest != Idle || heard != 0
}

func (m *Manager) countSilence(r *Route, step time.Duration) {
	if cause := r.shortage(); cause != nil {
		r.short += step
		if r.short >= m.cfg.PeerTimeout {
			r.silent, r.short = 0, 0
			m.owner.OutOfResources(r, cause)
		}
		return
	}
	r.silent += step
	if r.silent >= m.cfg.PeerTimeout && !r.condemned && !r.MemoryExposed() {
		r.condemned = true
		m.owner.PeerTimedOut(r, r.TimeoutError())
	}
}

var errCopyStuck = errors.New("it answers, but a copy by remote memory does not end")

// watchCopies resets a path whose peer answers, and whose copies by remote memory take far
// longer than any network needs. They then end with an error, and frames do their work.
// Where memory is shared, it is this rank that copies.
func (m *Manager) watchCopies(p *Path, step time.Duration) {
	const slowest = 1e6 // bytes a second
	l := &p.load
	if l.copies == 0 || p.SharesMemory() || p.route.Silence() >= m.cfg.PeerTimeout/4 {
		return
	}
	l.copyWaited += step
	if l.copyWaited.Seconds() > m.cfg.PeerTimeout.Seconds()/2+float64(l.bytes)/slowest {
		p.health.wasted, l.copyWaited = l.copyWaited, 0
		m.resetPath(p, errCopyStuck)
	}
}

// gather starts a new period of evidence, and returns that of the last.
func (m *Manager) gather(r *Route) (heard evidence) {
	for _, p := range r.paths {
		heard |= p.heard
		p.heardBefore, p.heard = p.heard, 0
		h := &p.health
		h.everHeard = h.everHeard || p.heardBefore != 0
		if p.heardBefore&roundTrip != 0 {
			h.answeredAt = m.now
			r.alert = r.alert && p != r.best
		}
		if h.retrySend {
			h.retrySend, p.full = false, false
			m.owner.Ready(r)
		}
	}
	return heard
}

func (m *Manager) interest(r *Route) Interest {
	if r.retired {
		return Idle
	}
	interest := m.owner.Interest(r)
	switch {
	case interest == Waiting && r.alert:
		return Sending
	case interest == Waiting && !m.unsupervised && r.durable() && r.MemoryExposed():
		return Idle // nothing can be lost, and its death will be proved
	}
	return interest
}

// watchSilent probes a path that is in use and has not answered, and fails it
// if it is the path that is silent and not the peer.
func (m *Manager) watchSilent(p *Path, interest Interest, step time.Duration) {
	h, r := &p.health, p.route
	h.silent += step
	interval := briskProbe
	if interest == Waiting && h.everHeard {
		interval = min(idleProbe, m.cfg.PeerTimeout/4)
	}
	if h.probed {
		h.unanswered += step
	} else if h.silent < interval {
		return
	}
	h.probed = true
	// The longer the silence, the less the hurry.
	interval = min(max(briskProbe, h.unanswered/8), maxRetry)
	m.probe(p, PlainProbe, interval)
	patience := doubtAfter
	if p.delivery == btl.Durable && (p.opened() || p.full) {
		// It loses nothing, so the peer is most likely just slow.
		patience = min(idleProbe, m.cfg.PeerTimeout/4)
	}
	if h.unanswered < patience {
		return
	}
	if h.unanswered >= m.cfg.PeerTimeout/2 && p.delivery != btl.Durable && r.MemoryExposed() {
		// This silence will never fail the peer, so it must not be the connection's.
		h.probed, h.unanswered = false, 0
		m.resetPath(p, errors.New("silent"))
		return
	}
	// One that flaps is better than one that is silent, but one that has not failed comes first.
	desperate := p == r.best && (!p.hasSpare() || h.unanswered > patience+4*outvoteAfter)
	outvoted := false
	for _, other := range r.paths {
		if other != p {
			if o := &other.health; desperate && other.down != nil && o.heldUntil > m.now {
				o.heldUntil, o.probeAt = m.now, m.now
			}
			m.probe(other, AlertProbe, interval)
			since := m.now - other.health.answeredAt
			outvoted = outvoted || since < h.unanswered && since <= 2*interval+outvoteAfter
		}
	}
	if !outvoted {
		h.outvoted = 0
	} else if h.outvoted += step; h.outvoted >= outvoteAfter {
		h.probed, h.unanswered = false, 0
		m.resetPath(p, errSilent)
	}
}

func (m *Manager) watchDown(p *Path, step time.Duration) {
	h := &p.health
	h.probed, h.unanswered = false, 0
	if p.rail.failed != nil {
		return
	}
	if p.heardBefore != 0 || p.full { // a path that is opening will say how that ends
		h.silent = 0
	} else if h.silent += step; h.silent >= staleAfter {
		m.resetPath(p, p.down)
	}
	if m.now >= h.probeAt {
		m.probeDown(p)
	}
}

func (m *Manager) probeDown(p *Path) {
	h := &p.health
	h.probeAt = 0
	m.probe(p, PlainProbe, min(TickInterval<<min(h.tries, 8), maxRetry))
	h.tries++
}

// probe asks for a probe, unless one was asked for less than interval ago.
func (m *Manager) probe(p *Path, kind Probe, interval time.Duration) {
	if h := &p.health; m.now >= h.probeAt && p.rail.failed == nil {
		h.probe = kind
		h.probeAt = m.now + interval
		m.owner.Ready(p.route)
	}
}
