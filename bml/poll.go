package bml

import (
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// Poll does the waiting work of every rail, and reports whether there was any. It hands up
// the frames that have arrived, and acts on the errors that modules have reported.
func (m *Manager) Poll() (worked bool) {
	for _, r := range m.polled {
		if r.module.Poll() {
			worked = true
			if r != m.hot {
				m.hot = r
			}
		}
	}
	if m.inbox.Waiting() {
		m.inbox.Deliver()
		worked = true
	}
	if len(m.failures) > 0 {
		m.handleFailures()
		worked = true
	}
	return worked
}

// maxHotPolls is how often PollHot polls the rail that last had work, for each poll of all.
const maxHotPolls = 16

// PollHot is Poll for a caller that spins. It first polls the rail that last had work a few
// times, if that costs no system call, and returns as soon as that rail has more. A run of
// calls polls every rail.
func (m *Manager) PollHot() (worked bool) {
	if r := m.hot; r != nil && r.info.Priority >= btl.PriorityNode {
		module := r.module
		for m.hotPolls < maxHotPolls {
			m.hotPolls++
			if module.Poll() {
				return true
			}
		}
		m.hotPolls = 0
	}
	return m.Poll()
}

// Arm prepares for sleep. If it returns true, work is waiting, and the caller must Poll
// instead. Otherwise Owner.Wake will be called once there is work.
func (m *Manager) Arm() (busy bool) {
	if len(m.failures) > 0 || m.inbox.Arm() {
		return true
	}
	return slices.ContainsFunc(m.polled, func(r *rail) bool { return r.module.Arm() })
}

// Flush sends the frames that modules have held back because of Frame.More.
func (m *Manager) Flush() {
	if len(m.holding) > 0 {
		m.flush()
	}
}

// flush is kept out of line so that Flush is inlined.
//
//go:noinline
func (m *Manager) flush() {
	for _, r := range m.holding {
		r.holding = false
		r.module.Flush()
	}
	m.holding = m.holding[:0]
}
