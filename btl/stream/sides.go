package stream

import (
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A side connection carries bulk frames one way, from the end that has dialled it. It belongs to
// the path's main connection, and if either fails both do. Its dialler ends it with a goodbye, to which the
// other end hangs up. While there are sides, the main connection has only short frames, which
// so wait behind no long one.

const (
	// MaxConnections is the most that Config.Connections may be.
	MaxConnections = 16
	// A module dials at most maxSidesOut sides, for all its peers, and takes at most maxSidesIn.
	maxSidesOut, maxSidesIn = 32, 64
	// agePolls is how many polls there are from one look for idle sides to the next.
	agePolls = 256
)

// sides is what a main link has of them.
type sides struct {
	spread
	in, out []*link // out is in the order of their turns
	parting []*link
	dialled int // those that count against maxSidesOut
}

// all returns the path's links, in a slice of their own. The main one is first.
func (l *link) all() []*link {
	if l.sides == nil {
		return []*link{l}
	}
	return slices.Concat([]*link{l}, l.sides.in, l.sides.out, l.sides.parting)
}

func (l *link) useSides() *sides {
	if l.sides == nil {
		l.sides = new(sides)
	}
	return l.sides
}

// bulkLink returns the link of a path that is to take a bulk frame, or one that is blocked if none can.
func (l *link) bulkLink() *link {
	s := l.useSides()
	if len(s.out) < 2 {
		return l
	}
	i := max(slices.IndexFunc(s.out, func(side *link) bool { return !side.blocked }), 0)
	side := s.out[i]
	s.out = append(slices.Delete(s.out, i, i+1), side)
	side.used, s.usedAt = true, time.Now()
	return side
}

// awaitRoom follows when a frame has found no room on a link.
func (l *link) awaitRoom(f *btl.Frame) {
	main := l.path()
	main.awaited = true
	// Sides that are ending would slow the one connection. Without sides, it may be the sum of a chunk
	// that finds the link full of that chunk.
	if s := main.sides; s != nil && main.spreads && !s.waiting() && len(s.parting) == 0 && (f.Bulk || len(s.out) < 2) {
		s.wait(time.Now(), main.delivered())
	}
}

// giveRoom tells the sink of room on a path that has answered Full.
func (m *module) giveRoom(l *link) {
	if !l.awaited {
		return
	}
	l.awaited = false
	if s := l.sides; s != nil && s.waiting() {
		s.room(time.Now(), l.delivered())
		m.fitSides(l)
	}
	m.sink.Room(l.rank)
}

// delivered returns a count that grows with the bytes that a path has delivered.
func (l *link) delivered() int {
	bytes := l.written - l.wire.undelivered()
	for _, side := range l.sides.out {
		bytes += side.written - side.wire.undelivered()
	}
	return bytes
}

// fitSides opens or closes a path's outgoing sides, as its spread has decided.
func (m *module) fitSides(l *link) {
	s := l.sides
	switch {
	case s.wide && s.dialled == 0 && m.sidesOut+m.cfg.Connections <= maxSidesOut:
		s.dialled = m.cfg.Connections
		m.connector.dialSides(l.rank, s.dialled)
		m.sidesOut += s.dialled
		m.wide = append(m.wide, l)
	case !s.wide && s.dialled > 0:
		m.stopSpreading(l)
		for _, side := range s.out {
			m.part(side)
		}
		s.parting, s.out = append(s.parting, s.out...), nil
	}
}

func (m *module) stopSpreading(l *link) {
	if s := l.sides; s != nil && s.dialled > 0 {
		m.sidesOut -= s.dialled
		s.dialled = 0
		m.wide = slices.DeleteFunc(m.wide, func(other *link) bool { return other == l })
	}
}

// part sends a side's goodbye, unless it is blocked. It is called again when it has room.
func (m *module) part(side *link) {
	side.leaving = true
	if !side.blocked && !side.parting {
		side.parting = true
		side.out.addGoodbye()
		m.write(side)
	}
}

func (m *module) ageSides() {
	m.polls++
	if m.polls%agePolls != 0 {
		return
	}
	for i := len(m.wide) - 1; i >= 0; i-- {
		m.wide[i].sides.age(time.Now())
		m.fitSides(m.wide[i])
	}
}

// attendSides takes the sides that have been opened with rank, and serves those that have news.
func (m *module) attendSides(rank int) {
	for _, c := range m.connector.claimSides(rank) {
		m.addSide(rank, c.conn, c.outgoing)
	}
	if l := m.links[rank]; l != nil && l.sides != nil {
		for _, side := range l.all()[1:] {
			m.serve(side, true, true)
		}
	}
}

func (m *module) addSide(rank int, conn net.Conn, outgoing bool) {
	l := m.links[rank]
	if l == nil || outgoing && (l.sides == nil || len(l.sides.out) >= l.sides.dialled) {
		conn.Close()
		return
	}
	side, err := m.newLink(rank, conn)
	if err != nil {
		return // The path does without it.
	}
	side.main = l
	s := l.useSides()
	if !outgoing {
		s.in = append(s.in, side)
		m.connector.sidesIn.Inc()
		return
	}
	s.out = append(s.out, side)
	s.waitingSince = time.Time{} // That wait was another connection's.
	m.giveRoom(l)
}

// endsAlone reports whether an error in reading a side leaves its path as it was, since no frame can
// have been lost that the other end will not report.
func (l *link) endsAlone(err error) bool {
	return errors.Is(err, errHungUp) || errors.Is(err, io.EOF) && (!l.used || l.parting && !l.blocked)
}

func (m *module) dropSide(side *link) {
	s, is := side.main.sides, func(l *link) bool { return l == side }
	if slices.Contains(s.in, side) {
		m.connector.sidesIn.Dec()
	}
	s.in, s.out, s.parting = slices.DeleteFunc(s.in, is), slices.DeleteFunc(s.out, is), slices.DeleteFunc(s.parting, is)
	s.waitingSince = time.Time{} // What it has delivered no longer counts.
	m.closeLink(side)
}
