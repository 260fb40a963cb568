package ofi

import (
	"errors"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// Poll reads the completion queue once, and then serves the paths that are due.
func (m *module) Poll() (worked bool) {
	if m.broken != nil {
		return false
	}
	rang := m.alarm.disarm()
	completions, err := m.completions()
	for i := range completions {
		if m.broken == nil {
			m.completed(&completions[i])
		}
	}
	worked = len(completions) > 0
	if worked {
		m.alarm.nap = 0
	} else if rang && len(m.regions) > 0 {
		m.alarm.stir() // the provider was busy with something else, such as a peer's read
	}
	if len(m.rma.active) > 0 && m.broken == nil && m.pollRMA() {
		worked, m.alarm.nap = true, 0
	}
	if m.alarm.ticked() {
		m.tick()
		worked = true
	}
	if err == nil && m.inbox.vacancies > 0 {
		err = m.replenish()
	}
	if err != nil && m.broken == nil {
		m.failModule(err)
		return true
	}
	return len(m.due) > 0 && m.serveDue() || worked
}

// completions returns those that Arm came upon, or else reads the queue.
func (m *module) completions() ([]fabric.Completion, error) {
	if found := m.peeked; found != nil {
		m.peeked = nil
		return found, nil
	}
	return m.endpoint.Completions()
}

func (m *module) completed(c *fabric.Completion) {
	s := m.pool.Find(c.Context)
	switch {
	case c.Err != nil && scopeOf(c.Err) == btl.ScopeModule:
		m.failModule(c.Err)
	case s == nil || s.Use.role == unused:
		// It names no path. If a message was lost, its session will notice.
		m.logger.Debug("an error of no known operation", "reason", c.Err)
	case s.Use.role == receiving:
		m.received(s, c)
	case s.Use.epoch != s.Use.path.epoch:
		m.pool.Put(s)
	default:
		p := s.Use.path
		p.outbox.posted.remove(s)
		m.schedule(p)
		if c.Err != nil {
			m.fail(p, c.Err)
		}
		m.pool.Put(s)
	}
}

// schedule has Poll serve a path.
func (m *module) schedule(p *path) {
	if !p.isDue {
		p.isDue, m.due = true, append(m.due, p)
	}
}

func (m *module) serveDue() (worked bool) {
	// A path that fails may schedule others, so the list may grow meanwhile.
	n, kept := len(m.due), 0
	for i := range n {
		p := m.due[i]
		m.serve(p)
		p.isDue = p.waits()
		if p.isDue {
			m.due[kept] = p
			kept++
		} else {
			worked = true
		}
	}
	m.due = slices.Delete(m.due, kept, n)
	return worked
}

// waits reports whether a path must be served again even if nothing happens on it.
func (p *path) waits() bool { return p.outbox.retry.holds() || p.session.missing() }

// serve does what a path has become able to do, the most urgent first.
func (m *module) serve(p *path) {
	if p.session.missing() && !m.inbox.overtaken() {
		m.fail(p, errLost)
	}
	if p.outbox.retry.holds() {
		m.retry(p)
	}
	if len(p.owed) > 0 || p.transfers.waiting.len() > 0 {
		m.answer(p)
		m.advance(p)
		m.dispatch(p)
	}
	if p.session.owesAck() && m.takesControl(p) {
		m.control(p, p.session.stamp(wire.Ack), nil)
	}
	if p.wantsRoom && p.hasRoom() {
		p.wantsRoom = false
		m.sink.Room(p.rank())
	}
}

func (m *module) tick() {
	m.tickInbox()
	m.watched = slices.DeleteFunc(m.watched, func(p *path) bool {
		p.isWatched = m.tickPath(p)
		return !p.isWatched
	})
	m.takeEvents(m.endpoint)
	if m.rma.endpoint != nil {
		m.takeEvents(m.rma.endpoint)
	}
	if m.cache.Age() || len(m.watched) > 0 || m.inbox.overtaken() {
		m.alarm.wantTick()
	}
}

// takeEvents empties the queue of errors that name no operation. If one has lost a message, its
// session will notice.
func (m *module) takeEvents(e *fabric.Endpoint) {
	for range receives {
		err := e.NextEvent()
		if err == nil {
			return
		}
		m.logger.Debug("an error of no known operation", "reason", err)
	}
}

func (m *module) Arm() (busy bool) {
	if m.broken != nil {
		return false
	}
	if m.alarm.stirring() {
		return true
	}
	var nap time.Duration
	for _, p := range m.due {
		if !p.waits() {
			return true
		}
		if at := p.outbox.retry.until; !at.IsZero() {
			if left := max(time.Until(at), shortestNap); nap == 0 || left < nap {
				nap = left
			}
		}
	}
	switch {
	case m.inbox.vacancies > 0:
		nap = shortestNap
	case len(m.rma.active) > 0 && nap == 0 && m.alarm.sleeps(): // the endpoint for RMA has no descriptor
		nap = m.alarm.nextNap()
	}
	if !m.alarm.sleeps() {
		return m.peek() || m.alarm.arm(m.alarm.nextNap())
	}
	switch err := m.endpoint.TryWait(); {
	case errors.Is(err, fabric.ErrAgain):
		return true
	case err != nil: // the descriptor cannot be relied on
		return m.peek() || m.alarm.arm(m.alarm.nextNap())
	}
	return m.alarm.arm(nap)
}

// peek reports whether there are completions, and keeps them for Poll.
func (m *module) peek() bool {
	if m.peeked != nil {
		return true
	}
	found, err := m.endpoint.Completions()
	if len(found) > 0 {
		m.peeked = found
	}
	return len(found) > 0 || err != nil
}
