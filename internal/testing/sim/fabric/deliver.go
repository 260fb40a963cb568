package fabric

import (
	"context"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// A notice is a call that a module owes its sink.
type notice struct {
	kind  noticeKind
	rank  int
	loan  *loan // for done
	error error
}

type noticeKind uint8

const (
	done noticeKind = iota
	room
	failed
)

// A loan is a buffer of the stack's. For a frame or a Put it must stay as it
// was until the very moment that it is handed back, since a module may read it
// as late as that.
type loan struct {
	token     btl.Token
	lent, was []byte
}

func newLoan(token btl.Token, buf []byte) *loan { return &loan{token, buf, slices.Clone(buf)} }

func (m *module) notify(n notice) {
	m.notices = append(m.notices, n)
	m.signal()
}

func (m *module) fail(rank int, err error) {
	if m.added.Test(uint(rank)) && !m.gone {
		m.notify(notice{kind: failed, rank: rank, error: err})
	}
}

// signal says that the module may have work. It wakes the stack only when the
// contract demands that, so a stack that forgets to arm is found out.
func (m *module) signal() {
	switch {
	case m.gone || m.sink == nil || !m.hasWork():
	case m.pump != nil:
		m.pump.Ring()
	case m.armed:
		m.armed = false
		m.sink.Wake()
	}
}

func (m *module) hasWork() bool {
	return len(m.notices) > 0 || m.nextArrival(0) != nil
}

func (m *module) runPump() {
	m.pumpID = m.net.loop.Goroutine()
	for !m.closed {
		if m.work() {
			m.process.YieldGoroutine()
		} else {
			m.pump.Wait(context.Background(), sched.Forever)
		}
	}
}

// work makes a few of the calls that are due, and reports whether there were any.
func (m *module) work() bool {
	if !m.hasWork() {
		return false
	}
	r := m.net.loop.Rand
	for budget := 1 + r.IntN(16); budget > 0 && !m.closed; budget-- {
		l := m.nextArrival(r.IntN(len(m.peers)))
		switch {
		case len(m.notices) > 0 && (l == nil || coin(r)):
			n := m.notices[0]
			m.notices = slices.Delete(m.notices, 0, 1)
			m.tell(n)
		case l != nil:
			m.receive(l)
		default:
			return true
		}
	}
	return true
}

func (m *module) nextArrival(start int) *link {
	for i := range m.links {
		if l := m.links[(start+i)%len(m.links)].back; l.deliverable() {
			return l
		}
	}
	return nil
}

func (m *module) tell(n notice) {
	switch {
	case n.kind == done:
		if n.loan.was != nil && string(n.loan.lent) != string(n.loan.was) {
			m.breach("%d bytes lent for rank %d were changed before they were handed back", len(n.loan.was), n.rank)
		}
		m.sink.Done(n.loan.token, n.error)
	case m.closed || m.removed.Test(uint(n.rank)) && btl.ScopeOf(n.error) != btl.ScopeModule:
	case n.kind == room:
		m.sink.Room(n.rank)
	default:
		m.reportFailure(n)
	}
}

// reportFailure resets the path at the moment that the stack is told, so that
// what was sent since the failure is covered too.
func (m *module) reportFailure(n notice) {
	m.net.loop.Tracef("%v: path to %d fails: %v", m, n.rank, n.error)
	for _, l := range m.links {
		if l.to.rank == n.rank || btl.ScopeOf(n.error) == btl.ScopeModule {
			l.reset()
		}
	}
	m.handBack()
	m.sink.Fail(n.rank, n.error)
}

// handBack reports at once every loan that has ended.
func (m *module) handBack() {
	for {
		i := slices.IndexFunc(m.notices, func(n notice) bool { return n.kind == done })
		if i < 0 {
			return
		}
		n := m.notices[i]
		m.notices = slices.Delete(m.notices, i, i+1)
		m.tell(n)
	}
}

func (m *module) handBackIfPrompt() {
	if m.rail.Prompt {
		m.handBack()
	}
}

// receive hands up the first frame of a link, or its next piece.
func (m *module) receive(l *link) {
	p, from := l.queue[0], l.from.rank
	if m.net.loop.Trace != nil {
		m.net.loop.Tracef("%v: receive from %d: %x +%d, at %d", m, from, p.header, len(p.payload), p.placed)
	}
	if p.inPieces && !m.placePiece(l, p) {
		return
	}
	l.pop()
	if p.inPieces {
		m.sink.Placed(from, p.header, len(p.payload))
	} else {
		m.sink.Frame(from, p.header, p.payload)
	}
	// The slices are the module's again, so a stack that kept them reads rubbish.
	clear(p.header)
	clear(p.payload)
}

// placePiece does one read of a Bulk frame, and reports whether it was the last.
func (m *module) placePiece(l *link, p *packet) bool {
	n := m.net
	size, end := len(p.payload), len(p.payload)
	if coin(n.loop.Rand) {
		end = p.placed + 1 + n.loop.Rand.IntN(size-p.placed)
	}
	switch buf := m.sink.Place(l.from.rank, p.header, size); {
	case buf == nil:
		n.counts[Discarded]++
	case len(buf) != size:
		m.breach("Place gave %d bytes for a payload of %d", len(buf), size)
	default:
		n.counts[Pieces]++
		copy(buf[p.placed:end], p.payload[p.placed:])
	}
	p.placed = end
	if end == size {
		return true
	}
	m.sink.Placing(l.from.rank, p.header, size, end)
	pause := n.loop.Between(100*time.Nanosecond, 20*time.Microsecond)
	if n.loop.Chance(4 * m.rail.Stall) {
		pause += n.stall()
	}
	p.due = n.loop.Now() + pause
	l.wakeAt(p.due)
	return false
}
