package rails

import (
	"context"
	"log/slog"

	"github.com/railyard-mpi/railyard/bml"
)

// PeerFailed logs and publishes the owner's verdict on a peer.
func (m *Manager) PeerFailed(rank int, cause error) {
	m.report(bml.Event{Kind: bml.PeerFailed, Peer: rank, Err: cause})
}

func (m *Manager) report(e bml.Event) {
	m.log(e)
	m.owner.Event(e)
}

func (m *Manager) log(e bml.Event) {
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
