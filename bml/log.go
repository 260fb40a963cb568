package bml

import (
	"context"
	"log/slog"
)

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
	// PathUp is a warning too, so that whoever sees a path go down also sees it come back.
	m.cfg.Logger.LogAttrs(context.Background(), slog.LevelWarn, e.Kind.String(), attrs...)
}

// DelayFailureLog keeps the failures of the route's paths out of the log for two seconds. It
// is for a route that is opened only to see whether its peer is still there. The peer may
// have left in good order, and the news of that may be on its way.
func (r *Route) DelayFailureLog() {
	for _, p := range r.paths {
		p.logLimiter.Delay(r.m.now)
	}
}

// tickLog logs a path's summary if it is due, and reports whether one is still to come.
func (m *Manager) tickLog(p *Path) (again bool) {
	if !p.logLimiter.Behind(p.down) || p.route.retired || m.closing {
		return false
	}
	if !p.logLimiter.Due(m.now) {
		return true
	}
	m.logSummary(p)
	return false
}

// flushLog logs the summaries that a route still owes, since it is about to go.
func (m *Manager) flushLog(r *Route) {
	for _, p := range r.paths {
		if p.logLimiter.OwesFailures() {
			m.logSummary(p)
		}
	}
}

// logSummary brings the log up to date on a path. A single failure is logged in the usual lines.
func (m *Manager) logSummary(p *Path) {
	s := p.logLimiter.Summarize(p.down, m.now)
	switch {
	case s.Failures == 0:
		m.log(p.event())
	case s.Failures == 1 && !s.WasDown:
		if !p.Down() {
			m.log(Event{Kind: PathDown, Peer: p.rank, Rail: p.rail.name, Err: s.Cause})
		}
		m.log(p.event())
	default:
		m.cfg.Logger.Warn("path flapping", slog.Int("peer", p.rank), slog.String("rail", p.rail.name),
			slog.Int("failures", s.Failures), slog.Bool("up", !p.Down()), slog.String("reason", s.Cause.Error()))
	}
}
