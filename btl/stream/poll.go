package stream

import "cmp"

func (m *module) Poll() bool {
	if m.pace.direct == 0 && !m.mail.full.Load() {
		return false
	}
	return m.poll()
}

func (m *module) poll() (worked bool) {
	if m.mail.full.Load() {
		for _, rank := range m.mail.take() {
			m.attend(rank)
		}
		worked = true
	}
	if len(m.wide) > 0 {
		m.ageSides()
	}
	if m.pace.direct == 0 {
		return worked
	}
	if m.pace.tick() {
		worked = m.sweepUnwatched() || worked
		return m.sweep() || worked
	}
	for _, l := range m.pace.hot {
		if l != nil && m.receive(l) {
			return true // The caller may be waiting for just this.
		}
	}
	return worked
}

func (m *module) Arm() (busy bool) {
	if m.pace.direct > 0 {
		m.pace.sweepNext()
		m.rewatchAll()
		if m.descriptors.arm() {
			return true
		}
	}
	return m.mail.full.Load()
}

// serve does what a link is ready for, unless it is nil or has been closed.
func (m *module) serve(l *link, readable, writable bool) {
	if l == nil || l.closed {
		return
	}
	if writable && l.blocked && l.writeErr == nil {
		m.resume(l)
	}
	if readable {
		m.receive(l)
	}
}

// resume goes on with a write that fell short.
func (m *module) resume(l *link) {
	lent := l.out.loan != nil
	m.write(l)
	if lent && l.out.loan == nil {
		m.sink.Done(l.token, nil)
	}
	switch {
	case l.leaving:
		m.part(l)
	case !l.blocked:
		m.giveRoom(l.path())
	}
}

// receive reads a link, ends it if it has failed, and reports whether it did either.
func (m *module) receive(l *link) bool {
	// What was sent first is mostly wanted first, as an announcement is before its chunks.
	first := l.main != nil && m.receive(l.main)
	if l.closed {
		return true
	}
	got, err := l.read()
	switch {
	case err != nil && l.main != nil && l.endsAlone(err):
		m.dropSide(l)
		m.giveRoom(l.main)
		return true
	case err != nil || (l.writeErr != nil && !got):
		m.fail(l, cmp.Or(err, l.writeErr))
		return true
	case l.writeErr != nil:
		m.mail.post(l.rank) // Until nothing is left to read.
	case got:
		m.noteRead(l)
	}
	return got || first
}

// attend acts on whatever news there is of the path to rank.
func (m *module) attend(rank int) {
	defer m.attendSides(rank)
	conn, err := m.connector.claim(rank)
	if conn != nil {
		m.retire(rank)
		err = m.install(rank, conn)
	}
	awaited := m.opening[rank]
	switch {
	case conn == nil && err == nil:
		m.serve(m.links[rank], true, true)
		return
	case err == nil && awaited:
		m.sink.Room(rank)
	case err != nil && (awaited || conn != nil):
		m.sink.Fail(rank, err)
	}
	delete(m.opening, rank)
}

// retire ends the link to rank, if there is one, to make way for a newer one.
func (m *module) retire(rank int) {
	l := m.links[rank]
	if l == nil {
		return
	}
	l.drain()
	m.fail(l, errReplaced)
}
