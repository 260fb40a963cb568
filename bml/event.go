package bml

import "fmt"

// An Event is a change in the health of a path, a rail or a peer.
type Event struct {
	Kind EventKind
	// Peer is the peer's rank in the job, or -1 for RailDown.
	Peer int
	// Rail names the rail, as in "tcp eth0". It is empty for PeerFailed.
	Rail string
	// Err is the cause. It is nil for PathUp.
	Err error
}

// An EventKind says what has changed.
type EventKind uint8

// The kinds of event. Later releases may add more.
const (
	PathDown   EventKind = iota + 1 // one rail no longer reaches one peer
	PathUp                          // it does again
	RailDown                        // a rail has failed for every peer, for good
	PeerFailed                      // a peer has been given up, for good
)

// String returns the message of the event's log line.
func (k EventKind) String() string {
	switch k {
	case PathDown:
		return "path down"
	case PathUp:
		return "path up"
	case RailDown:
		return "rail down"
	case PeerFailed:
		return "peer failed"
	}
	return fmt.Sprintf("EventKind(%d)", uint8(k))
}

// ReportPeerFailed logs a PeerFailed event and passes it to Owner.Event. Only the owner
// gives a peer up, so the manager never reports one by itself.
func (m *Manager) ReportPeerFailed(rank int, cause error) {
	m.report(Event{Kind: PeerFailed, Peer: rank, Err: cause})
}

func (m *Manager) report(e Event) {
	m.log(e)
	m.owner.Event(e)
}

// reportPath tells the owner that a path has failed or healed. It also logs that, unless the
// path has changed too often of late.
func (m *Manager) reportPath(p *Path) {
	if p.rail.failed != nil || p.route.retired || m.closing {
		return
	}
	e := p.event()
	m.owner.Event(e)
	log := p.logLimiter.Changed(p.down, m.now)
	if log {
		m.log(e)
	}
}

// event returns the event that tells the path's present state.
func (p *Path) event() Event {
	if p.Down() {
		return Event{Kind: PathDown, Peer: p.rank, Rail: p.rail.name, Err: p.down}
	}
	return Event{Kind: PathUp, Peer: p.rank, Rail: p.rail.name}
}
