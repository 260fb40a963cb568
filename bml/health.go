package bml

// This file follows one tick. For each route it closes the period of evidence, judges the
// peer by its silence on all paths, and then judges each path.

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml/internal/health"
	"github.com/railyard-mpi/railyard/btl"
)

// TickInterval is how often to call [Manager.Tick].
const TickInterval = 25 * time.Millisecond

// A path that falls silent under traffic fails over after shortGrace, askOthersAfter and
// health.OutvoteAfter in turn, which come to about 200 ms.
const (
	// maxStep is the most that one tick counts for.
	maxStep = 4 * TickInterval
	// A path is first probed after shortGrace of silence. Where there is no hurry, it gets
	// longGrace, or less if the peer timeout is short.
	shortGrace = health.MinProbeInterval
	longGrace  = time.Second
	// askOthersAfter is how long a probe goes unanswered before the other paths are probed too.
	askOthersAfter = 50 * time.Millisecond
	// releaseOthersAfter is how much longer it is before those that are held down are tried,
	// if another path is up.
	releaseOthersAfter = 4 * health.OutvoteAfter
)

var (
	errSilent    = errors.New("silent")
	errOutvoted  = errors.New("silent while another rail answered")
	errCopyStuck = errors.New("it answers, but a copy by remote memory does not end")
)

// Interest says how much depends on hearing from a peer.
type Interest uint8

// The degrees of interest.
const (
	Idle    Interest = iota // nothing does, so it is neither probed nor timed out
	Waiting                 // an operation waits for it to act, so it is probed now and then
	Sending                 // frames for it are unacknowledged or cannot be sent, so it is probed soon
)

// SetUnsupervised says that no launcher ends a rank which has been given up. A peer that is
// waited for is then probed even on a path that loses nothing, because it may have given
// this rank up without this rank hearing of it.
func (m *Manager) SetUnsupervised() { m.unsupervised = true }

// CheckAllPaths makes the next tick check every path that has carried a frame, and not only
// the best. It is for when an unacknowledged frame may be stuck on any of them.
func (r *Route) CheckAllPaths() { r.checkAll = true }

// Answered reports whether the peer answered between the last two ticks.
func (r *Route) Answered() bool {
	return slices.ContainsFunc(r.paths, func(p *Path) bool { return p.evidence.Answered() })
}

// Silence returns for how long the peer has not answered while the owner had an interest in it.
func (r *Route) Silence() time.Duration { return r.peerSilence + r.shortageSilence }

// SilenceExcused reports whether silence cannot time the peer out just now, because it can
// reach this rank's memory, or because this rank lacks the resources to open a path.
func (r *Route) SilenceExcused() bool { return r.MemoryExposed() || r.shortage() != nil }

// TimeoutError returns the cause that Owner.PeerTimedOut would be given now.
func (r *Route) TimeoutError() error {
	return fmt.Errorf("silent for %v: %w", r.m.cfg.PeerTimeout, r.NoPathError(errSilent))
}

// TickStep returns what the time between two ticks counts for. A long gap counts for little,
// because time in which this rank did not run is no evidence against a peer. An owner that
// has timeouts of its own should count them in the same steps.
func TickStep(elapsed time.Duration) time.Duration { return min(elapsed, maxStep) }

// Tick judges the health of every route, given the time since the last tick. Poll first, so
// that answers which have arrived are counted. It reports whether further ticks are needed
// even if nothing else happens.
func (m *Manager) Tick(elapsed time.Duration) (again bool) {
	step := TickStep(elapsed)
	m.now += step
	for _, r := range m.used {
		again = m.tickRoute(r, step) || again
	}
	return again
}

func (m *Manager) tickRoute(r *Route, step time.Duration) (again bool) {
	heard := m.gatherEvidence(r)
	interest := m.interest(r)
	m.checkPeer(r, interest, step)
	for _, p := range r.memory {
		m.checkCopies(p, step)
	}
	active := interest != Idle || heard
	for _, p := range r.paths {
		again = m.tickLog(p) || again
		inUse := p == r.best || p.load.Busy() || r.checkAll && p.frames > 0
		switch {
		case r.retired:
		case p.down != nil:
			if active {
				m.checkDownPath(p, step)
			}
		case interest != Idle && inUse && !p.evidence.Answered():
			m.checkSilentPath(p, interest, step)
		default:
			p.silence.End()
		}
	}
	r.checkAll = false
	return again || active
}

// gatherEvidence ends the period of evidence on each path, and reports whether any was heard in it.
func (m *Manager) gatherEvidence(r *Route) (heard bool) {
	for _, p := range r.paths {
		p.evidence.Tick(m.now)
		heard = heard || p.evidence.Heard()
		if p == r.best && p.evidence.Answered() {
			r.alerted = false
		}
		p.allowRetry()
	}
	return heard
}

// interest returns the owner's interest in a peer, adjusted by what the manager knows.
func (m *Manager) interest(r *Route) Interest {
	if r.retired {
		return Idle
	}
	interest := m.owner.Interest(r)
	switch {
	case interest != Waiting:
		return interest
	case r.alerted:
		return Sending
	case !m.unsupervised && r.durable() && r.MemoryExposed():
		return Idle // no frame can be lost, and the rail will prove the peer's death
	}
	return Waiting
}

// durable reports whether the best path is open and cannot lose a frame.
func (r *Route) durable() bool {
	return r.best != nil && r.best.delivery == btl.Durable && r.best.opened()
}

// checkPeer tells the owner of a peer that it needs, and that has exited or stays silent.
func (m *Manager) checkPeer(r *Route, interest Interest, step time.Duration) {
	if r.exited != nil && !r.reportedDead && !r.retired && m.owner.Interest(r) != Idle {
		r.reportedDead = true
		m.owner.PeerExited(r, r.exited)
	}
	if interest == Idle || r.Answered() {
		r.endSilence()
		return
	}
	if cause := r.shortage(); cause != nil {
		r.shortageSilence += step
		if r.shortageSilence >= m.cfg.PeerTimeout {
			r.endSilence()
			m.owner.OutOfResources(r, cause)
		}
		return
	}
	r.peerSilence += step
	if r.peerSilence >= m.cfg.PeerTimeout && !r.reportedDead && !r.MemoryExposed() {
		r.reportedDead = true
		m.owner.PeerTimedOut(r, r.TimeoutError())
	}
}

func (r *Route) endSilence() {
	r.peerSilence = 0
	r.shortageSilence = 0
}

// checkCopies resets a path whose peer answers, but whose copies by remote memory take far
// longer than any network needs. They then end with an error, and the owner can use frames
// instead. A rail that shares memory is exempt, since there this rank does the copying itself.
func (m *Manager) checkCopies(p *Path, step time.Duration) {
	if !p.load.Copying() || p.SharesMemory() || p.route.Silence() >= m.cfg.PeerTimeout/4 {
		return
	}
	waited, stuck := p.load.WaitForCopies(step, m.cfg.PeerTimeout/2)
	if stuck {
		p.backoff.Penalize(waited)
		m.resetPath(p, errCopyStuck)
	}
}

// checkSilentPath probes a path that is in use and has not answered. It fails the path if
// the silence is the path's and not the peer's.
func (m *Manager) checkSilentPath(p *Path, interest Interest, step time.Duration) {
	unhurried := min(longGrace, m.cfg.PeerTimeout/4)
	grace := shortGrace
	if interest == Waiting && p.evidence.EverHeard() {
		grace = unhurried // if the path has failed, the end that sends will notice
	}
	probing := p.silence.Extend(step, grace)
	if !probing {
		return
	}
	m.probe(p, PlainProbe, p.silence.ProbeInterval())

	patience := askOthersAfter
	if p.delivery == btl.Durable && (p.opened() || p.full) {
		patience = unhurried // the path loses nothing, so the peer is most likely just slow
	}
	unanswered := p.silence.Unanswered()
	if unanswered < patience {
		return
	}
	if unanswered >= m.cfg.PeerTimeout/2 && p.delivery != btl.Durable && p.route.MemoryExposed() {
		// This peer never times out, so a dead connection to it would be waited on for ever.
		p.silence.StopProbing()
		m.resetPath(p, errSilent)
		return
	}

	// A path that flaps is better than one that is silent, but a spare that is up comes first.
	release := p == p.route.best && (!p.hasSpare() || unanswered > patience+releaseOthersAfter)
	outvoted := m.askOtherPaths(p, release)
	failed := p.silence.Vote(step, outvoted)
	if failed {
		p.silence.StopProbing()
		m.resetPath(p, errOutvoted)
	}
}

// askOtherPaths probes the other paths to the peer of a silent one, and reports whether any
// of them outvotes it. With release, those that are held down are probed too.
func (m *Manager) askOtherPaths(silent *Path, release bool) (outvoted bool) {
	for _, p := range silent.route.paths {
		if p == silent {
			continue
		}
		if release && p.down != nil && p.backoff.Held(m.now) {
			p.backoff.ReleaseBy(m.now)
		}
		m.probe(p, AlertProbe, silent.silence.ProbeInterval())
		outvoted = outvoted || silent.silence.IsOutvotedBy(p.evidence.SinceAnswer(m.now))
	}
	return outvoted
}

// checkDownPath redials a path that is down, and resets it if the new connection stays silent.
func (m *Manager) checkDownPath(p *Path, step time.Duration) {
	p.silence.StopProbing()
	if p.rail.failed != nil {
		return
	}
	if p.evidence.Heard() || p.full { // if it is still opening, its module will say how that ends
		p.silence.Restart()
	} else {
		stale := p.silence.ExtendWhileDown(step)
		if stale {
			m.resetPath(p, p.down)
		}
	}
	m.redial(p)
}
