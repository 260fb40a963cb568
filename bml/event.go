package bml

import (
	"context"
	"fmt"
	"log/slog"
)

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

// ReportPeerFailed logs and publishes the owner's verdict on a peer.
func (m *Manager) ReportPeerFailed(rank int, cause error) {
	m.report(Event{Kind: PeerFailed, Peer: rank, Err: cause})
}

func (m *Manager) report(e Event) {
	m.log(e)
	m.owner.Event(e)
}

func (m *Manager) log(e Event) {
	var attrs []slog.Attr
	if e.Peer >= 0 {
		attrs = append(attrs, slog.Int("peer", e.Peer))
	}
	if e.Rail != "" {
		attrs = append(attrs, slog.String("rail", e.Rail))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("reason", e.Err.Error()))
	}
	// Whoever is told that a path is down should be told that it is back.
	m.cfg.Logger.LogAttrs(context.Background(), slog.LevelWarn, e.Kind.String(), attrs...)
}
