package stream

import "slices"

// A socket that the poller watches costs each packet a call into the poller, which is some 6% of a short
// message's time. So a link that every poll reads anyway is taken out of the poller until that ends.
//
// Invariant: a link is unwatched only from one Arm to the next, and while it is, each sweep reads it.

// unwatchAfter is how many reads pay for the two system calls.
const unwatchAfter = 64

// noteRead follows each read of a link that has found something.
func (m *module) noteRead(l *link) {
	m.pace.touch(l)
	l.reads++
	switch {
	case l.reads != unwatchAfter:
	case m.pace.readsOutright(l) && !l.blocked && l.watch(false) == nil:
		m.unwatched = append(m.unwatched, l)
	default:
		l.reads = 0
	}
}

// sweepUnwatched reads the unwatched links, and has those watched again that are no longer hot.
func (m *module) sweepUnwatched() (worked bool) {
	for i := len(m.unwatched) - 1; i >= 0; i-- {
		if l := m.unwatched[i]; l.closed || !m.pace.readsOutright(l) {
			m.rewatch(l)
			m.unwatched = slices.Delete(m.unwatched, i, i+1)
		} else if m.receive(l) {
			worked = true
		}
	}
	return worked
}

// rewatchAll comes before the poller is armed.
func (m *module) rewatchAll() {
	for _, l := range m.pace.hot {
		if l != nil {
			l.reads = 0
		}
	}
	for _, l := range m.unwatched {
		m.rewatch(l)
	}
	m.unwatched = slices.Delete(m.unwatched, 0, len(m.unwatched))
}

func (m *module) rewatch(l *link) {
	l.reads = 0
	if l.closed {
		return
	}
	if err := l.watch(true); err != nil {
		l.writeErr, l.blocked = err, true
		m.mail.post(l.rank)
	}
}
