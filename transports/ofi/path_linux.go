package ofi

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// A path is the way to one peer. It holds buffers, its own and lent ones, only
// while it is in use.
type path struct {
	peer    wire.Identity
	address fabric.Address
	state   pathState
	// epoch counts the times that the path has ended.
	epoch uint64

	session session
	// retired holds the tickets of the session that ended, whose peer may have to
	// be told so. offered holds those of the last Welcome, until the peer takes them up.
	retired, offered tickets
	welcome          wire.Greeting
	nonce            wire.Nonce // of the dial in progress
	dialTicks        int

	// The peer's card says how to reach it from the endpoint for RMA, and how to check what is read.
	name       []byte
	seals      wire.Remote
	salt       uint64
	rmaAddress fabric.Address
	insertedIn uint64 // the opening of that endpoint for which the address holds
	shunsUntil time.Time

	outbox    outbox
	direct    direct
	transfers transfers
	owed      []debt // answers to the peer's requests

	wantsRoom                             bool // Send has answered Full
	isHolding, isDue, isWatched, isActive bool // it is in that list of the module's
}

type pathState uint8

const (
	closed pathState = iota
	dialing
	established
)

func (p *path) rank() int { return int(p.peer.Rank) }

// setTickets changes one of a path's pairs of tickets, and the module's index.
func (m *module) setTickets(field *tickets, t tickets, p *path) {
	delete(m.tickets, field.in)
	*field = t
	if t.in != 0 {
		m.tickets[t.in] = p
	}
}

// end closes a path, and hands back all that was lent on it. The staging buffers
// that the provider still has are written off, and return to the pool whenever they complete.
func (m *module) end(p *path, why error) {
	if p.state == established {
		m.setTickets(&p.retired, p.session.tickets, p)
	}
	m.discardQueue(p)
	m.fence(p, why)
	m.abandonTransfers(p, why)
	p.state, p.session, p.owed, p.wantsRoom = closed, session{}, nil, false
	p.outbox.posted = watchdog[*slot]{}
	p.epoch++
}

// hangUp ends a path, and tells the peer if it can.
func (m *module) hangUp(p *path, why error) {
	open := p.state == established
	m.end(p, why)
	if open {
		m.sayBye(p)
	}
}

func (m *module) sayBye(p *path) {
	m.control(p, wire.Prefix{Ticket: p.retired.out, Kind: wire.Bye}, nil)
}

// fail reports an error that has broken a path, or the whole module.
func (m *module) fail(p *path, why error) {
	switch {
	case m.broken != nil:
	case scopeOf(why) == btl.ScopeModule:
		m.failModule(why)
	case p.state == closed:
		m.discardQueue(p) // nobody is waiting for a Bye or a Welcome
	default:
		m.hangUp(p, why)
		m.sink.Fail(p.rank(), why)
	}
}

// reject fails a path on which the peer has broken the protocol.
func (m *module) reject(p *path, why error) {
	m.fail(p, fmt.Errorf("the peer cannot be understood: %w", why))
}

// scopeOf says how much a provider's error has broken. None is proof that the
// peer is dead. A message that fails may have held frames that were accepted, so it takes its
// path with it. A read or a write does not.
func scopeOf(err error) btl.Scope {
	switch fabric.CodeOf(err) {
	case unix.ENODEV, fabric.BadState, fabric.Overrun:
		return btl.ScopeModule
	}
	return btl.ScopePath
}

const (
	// tickInterval paces all that is repeated until the peer answers.
	tickInterval = 50 * time.Millisecond
	// dialTimeout counts only the time in which this rank is polling.
	dialTimeout = 10 * time.Second
)

var errNoAnswer = errors.New("the peer did not answer within " + dialTimeout.String())

// watch has a path looked at on each tick, until nothing is expected of its peer.
func (m *module) watch(p *path) {
	if !p.isWatched {
		p.isWatched, m.watched = true, append(m.watched, p)
		m.alarm.wantTick()
	}
}

// tickPath repeats what has not been answered, and reports whether anything is
// still expected. A connection that the provider lost, and with it the last
// messages, is noticed only because a Ping follows them.
func (m *module) tickPath(p *path) (again bool) {
	switch {
	case p.state == dialing:
		p.dialTicks++
		if p.dialTicks >= int(dialTimeout/tickInterval) {
			m.fail(p, errNoAnswer)
		} else if backedOff(p.dialTicks) {
			m.sayHello(p)
		}
	case p.state == established && p.expects():
		m.tickSession(p)
	default:
		return false
	}
	return true
}

// expects reports whether the peer or the provider owes the path anything. That includes the
// answer to a request that has been acknowledged, since the peer's Bye may be lost in its place.
func (p *path) expects() bool {
	return !p.session.settled() || p.transfers.unanswered() > 0 || p.outbox.posted.len() > 0 || p.direct.busy()
}

func (m *module) tickSession(p *path) {
	s, sends, pieces := &p.session, &p.outbox.posted, &p.direct.posted
	answered := s.heard
	s.heard = false
	// The provider is timed by the peer's answers, so one that answers is asked on every tick.
	ask := answered && (sends.suspects() || pieces.suspects())
	switch {
	case sends.len() > 0 && sends.tick(answered):
		m.fail(p, errStalled)
		return
	case p.direct.busy() && pieces.tick(answered):
		p.shunsUntil = time.Now().Add(shunFor)
		m.fail(p, errStalled)
		return
	}
	s.quiet++
	if (ask || backedOff(s.quiet)) && m.takesControl(p) {
		m.control(p, s.stamp(wire.Ping), nil)
	}
}

// backedOff reports whether to repeat something at the nth tick: the 2nd, the
// 4th, the 8th and so on, and then every 32nd.
func backedOff(n int) bool { return n > 1 && (n&(n-1) == 0 || n%32 == 0) }
