package fabric

import "time"

// This file says how long a frame takes.

// A card is a node's way on to a rail. It carries one frame at a time in each direction, and the
// network between cards is never the limit.
type card struct{ sendingUntil, receivingUntil time.Duration }

type cardKey struct {
	rail *Rail
	node string
}

func (m *module) card() *card {
	key := cardKey{m.rail, m.node}
	if m.net.cards[key] == nil {
		m.net.cards[key] = new(card)
	}
	return m.net.cards[key]
}

// occupy gives a frame its turn on the wire, and sets when it is due.
func (l *link) occupy(p *packet) {
	n, info := l.from.net, &l.from.rail.Info
	size := len(p.header) + len(p.payload)
	length := time.Duration(int64(size) * int64(time.Second) / info.Bandwidth)
	crosses := l.from.node != l.to.node
	if crosses {
		n.counts[BytesBetweenNodes] += size
	}
	if !crosses || !l.from.rail.OneCard {
		l.busyUntil = max(l.busyUntil, l.now()) + length
		p.due = l.busyUntil + info.Latency
		return
	}

	from, to := l.from.card(), l.to.card()
	from.sendingUntil = max(from.sendingUntil, l.now()) + length
	p.due = from.sendingUntil + info.Latency
	// The far card takes frames in the order in which their first bytes reach it.
	n.loop.After(p.due-length-l.now(), func() {
		to.receivingUntil = max(to.receivingUntil, l.now()) + length
		if to.receivingUntil > p.due {
			p.due = to.receivingUntil
			l.wakeAt(p.due)
		}
	})
}
