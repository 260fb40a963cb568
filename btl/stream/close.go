package stream

import "time"

// Close waits for its last bytes to leave while they keep moving, within these bounds.
const (
	lingerStep  = time.Millisecond
	lingerStall = 250 * time.Millisecond
	lingerLimit = 2 * time.Second
)

func (m *module) Close() error {
	if m.closed {
		return nil
	}
	m.closed = true
	m.connector.close()
	m.linger()
	for _, l := range m.links {
		m.drop(l)
	}
	m.pumps.Wait()
	if m.descriptors != nil {
		m.descriptors.close()
	}
	return nil
}

// linger gives what was accepted its chance to arrive. The last frames are the
// ones that say goodbye, and nobody will be left to send them again.
func (m *module) linger() {
	start := time.Now()
	moved, before := start, -1
	for {
		left := 0
		for _, l := range m.links {
			left += m.windDown(l)
		}
		now := time.Now()
		if left != before {
			moved, before = now, left
		}
		if left == 0 || now.Sub(moved) > lingerStall || now.Sub(start) > lingerLimit {
			return
		}
		time.Sleep(lingerStep)
	}
}

// windDown writes what it can, and returns how many bytes have yet to arrive. It
// throws input away: closing a socket with bytes unread resets it, and a peer that
// is closing too needs the room.
func (m *module) windDown(l *link) int {
	if l.out.size() > 0 {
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
	return l.out.size() + l.wire.undelivered()
}
