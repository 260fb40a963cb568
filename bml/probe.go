package bml

import "time"

// A Probe is a frame that asks the peer to answer on the same path. The manager says when
// one is due, and the owner sends it. Any frame will do as the answer.
type Probe uint8

// The kinds of probe.
const (
	NoProbe    Probe = iota // none is due
	PlainProbe              // the peer answers
	AlertProbe              // another path is silent: the peer answers, and calls Route.Alert
)

// ProbeDue returns the probe that is to be sent on the path, even if the path is down.
// Owner.Ready is called when one becomes due.
func (p *Path) ProbeDue() Probe { return p.probe }

// ProbeSent records that the path has accepted the probe that was due.
func (p *Path) ProbeSent() { p.probe = NoProbe }

// RequestProbe makes a probe due at once on the best path, if there is one.
func (r *Route) RequestProbe() {
	if r.best != nil {
		r.best.makeProbeDue(PlainProbe)
	}
}

// Alert records that an AlertProbe has arrived. This end then checks its own best path as
// often as if it were sending. So both ends fail over at once, and not one after the other.
func (r *Route) Alert() { r.alerted = true }

// probe makes a probe due, unless it is too soon after the last. The next must wait for interval.
func (m *Manager) probe(p *Path, kind Probe, interval time.Duration) {
	if p.rail.failed != nil {
		return
	}
	allowed := p.backoff.TryProbe(m.now, interval)
	if allowed {
		p.makeProbeDue(kind)
	}
}

// redial is probe for a path that is down. Sending the probe opens the path again.
func (m *Manager) redial(p *Path) {
	if p.rail.failed != nil {
		return
	}
	allowed := p.backoff.TryRedial(m.now)
	if allowed {
		p.makeProbeDue(PlainProbe)
	}
}

func (p *Path) makeProbeDue(kind Probe) {
	p.probe = kind
	p.rail.m.owner.Ready(p.route)
}
