package bml

import (
	"log/slog"
	"time"
)

const (
	// freshLines is how many changes of a path are logged as they come. Later ones are summed
	// up, after a time that doubles from firstSummary to lastSummary while they go on.
	freshLines                = 4
	firstSummary, lastSummary = 10 * time.Second, 10 * time.Minute
	// soundingTime is how long the failure of a path that is only being sounded goes unlogged.
	soundingTime = 2 * time.Second
)

// A journal keeps a path that flaps from filling the log.
type journal struct {
	lines    int // logged one by one
	failures int // not logged yet
	cause    error
	// down is what the log last said, and due when it is to be brought up to date.
	down        bool
	due, period time.Duration
}

// DelayFailureLog says that the route is used only to see whether its peer is there. It may have left in
// good order, and word of that be on its way, so a failure is not logged at once.
func (r *Route) DelayFailureLog() {
	for _, p := range r.paths {
		p.journal.lines = freshLines
		p.journal.due = p.rail.m.now + soundingTime
	}
}

// reportPath publishes that a path has failed or healed, and logs it or leaves it for a summary.
func (m *Manager) reportPath(p *Path) {
	if p.rail.failed != nil || p.route.retired || m.leaving {
		return
	}
	e, j := p.event(), &p.journal
	m.owner.Event(e)
	if m.now >= j.due && j.failures == 0 {
		*j = journal{down: j.down, due: m.now + firstSummary, period: firstSummary}
	}
	switch {
	case j.lines < freshLines:
		j.lines, j.down = j.lines+1, p.Down()
		m.log(e)
	case p.Down():
		j.failures = j.failures + 1
		j.cause = p.down
	}
}

func (p *Path) event() Event {
	if p.Down() {
		return Event{Kind: PathDown, Peer: p.rank, Rail: p.rail.name, Err: p.down}
	}
	return Event{Kind: PathUp, Peer: p.rank, Rail: p.rail.name}
}

// tickJournal writes a summary if one is due, and reports whether one is yet to be.
func (m *Manager) tickJournal(p *Path) (again bool) {
	j := &p.journal
	switch {
	case j.lines < freshLines || j.failures == 0 && j.down == p.Down() || p.route.retired || m.leaving:
		return false
	case m.now < j.due:
		return true
	}
	m.summarise(p)
	return false
}

func (m *Manager) summarise(p *Path) {
	j := &p.journal
	switch {
	case j.failures == 0 || j.failures == 1 && p.Down() && !j.down:
		m.log(p.event())
	case j.failures == 1 && !p.Down() && !j.down:
		m.log(Event{Kind: PathDown, Peer: p.rank, Rail: p.rail.name, Err: j.cause})
		m.log(p.event())
	default:
		m.cfg.Logger.Warn("path flapping", slog.Int("peer", p.rank), slog.String("rail", p.rail.name),
			slog.Int("failures", j.failures), slog.Bool("up", !p.Down()), slog.String("reason", j.cause.Error()))
	}
	if j.period == 0 { // it was only being sounded
		*j = journal{down: p.Down()}
		return
	}
	j.period = min(2*j.period, lastSummary)
	j.failures, j.down, j.due = 0, p.Down(), m.now+j.period
}

// closeJournals writes the summaries that a route still owes, since it is about to go.
func (m *Manager) closeJournals(r *Route) {
	for _, p := range r.paths {
		if j := &p.journal; j.failures > 0 && j.period > 0 {
			m.summarise(p)
		}
	}
}
