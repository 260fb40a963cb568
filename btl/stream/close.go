package stream

import "time"

// Close waits for its last bytes to leave while they keep moving, within these bounds.
const (
	lingerStep  = time.Millisecond
	lingerStall = 250 * time.Millisecond
	// lingerAnswer takes the place of lingerStall while a goodbye is unanswered, since
	// bytes may then be moving where Close cannot see them.
	lingerAnswer = time.Second
	lingerLimit  = 2 * time.Second
)

func (m *module) Close() error {
	if m.closed {
		return nil
	}
	m.closed = true
	m.connector.stop()
	m.linger()
	for _, l := range m.links {
		m.drop(l)
	}
	m.pumps.Wait()
	m.connector.close() // Closing a listener may end its connections, so that comes last.
	if m.descriptors != nil {
		m.descriptors.close()
	}
	return nil
}

// linger gives what was accepted its chance to arrive. The last frames are the
// ones that take leave of the peer, and nobody will be left to send them again.
func (m *module) linger() {
	start := time.Now()
	moved, before := start, -1
	for {
		left, stall := 0, lingerStall
		for _, path := range m.links {
			for _, l := range path.all() {
				n := m.windDown(l)
				left += n
				if n > 0 && l.opaque {
					stall = lingerAnswer
				}
			}
		}
		now := time.Now()
		if left != before {
			moved, before = now, left
		}
		if left == 0 || now.Sub(moved) > stall || now.Sub(start) > lingerLimit {
			return
		}
		time.Sleep(lingerStep)
	}
}

// windDown writes what it can, and returns how many bytes have yet to arrive. It
// throws input away: closing a socket with bytes unread resets it, and a peer that
// is closing too needs the room.
//
// Closing an opaque connection may drop what the peer has not read. So it ends with a
// goodbye, which counts as a byte that has yet to arrive until the peer hangs up.
func (m *module) windDown(l *link) int {
	if l.opaque && !l.parting && l.out.size() == 0 {
		l.parting = true
		l.out.addGoodbye()
	}
	if l.out.size()+l.wire.unwritten() > 0 {
		lent := l.out.loan != nil
		l.write()
		if lent && l.out.loan == nil {
			m.sink.Done(l.token, nil)
		}
	}
	for range lastTurns {
		n, err := l.wire.read(nil, m.intake.scratch)
		if err != nil || l.writeErr != nil {
			return 0
		}
		if n == 0 {
			break
		}
	}
	left := l.out.size() + l.wire.undelivered()
	if l.opaque {
		left++
	}
	return left
}
