package ofi

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// A session opens in three messages:
//
//	caller                  callee
//	Hello             →
//	                  ←     Welcome
//	any, with a ticket →
//
// Until the third, the callee changes nothing but its offer, so a Hello that is
// late or replayed cannot disturb a session. If both ends call, the lower rank's
// call goes ahead.

var (
	errPeerReset = errors.New("the peer reset the path")
	errTicket    = errors.New("its message belongs to no session")
)

func (m *module) dial(p *path) {
	p.state, p.dialTicks = dialing, 0
	rand.Read(p.nonce[:])
	m.watch(p)
	m.sayHello(p)
}

func (m *module) sayHello(p *path) {
	m.control(p, wire.Prefix{Kind: wire.Hello}, m.key.Seal(wire.Hello, wire.Greeting{From: m.self, To: p.peer, Caller: p.nonce}))
}

// greeted takes a Hello or a Welcome, and returns why its sender is refused.
func (m *module) greeted(kind wire.Kind, body []byte) error {
	g, err := m.key.Unseal(kind, body)
	if err != nil {
		return err
	}
	p := m.pathTo(int(g.From.Rank))
	switch {
	case g.To != m.self:
		return fmt.Errorf("it wants rank %d, incarnation %d", g.To.Rank, g.To.Incarnation)
	case p == nil || p.peer != g.From:
		return fmt.Errorf("it is rank %d, incarnation %d, which has not been added", g.From.Rank, g.From.Incarnation)
	case kind == wire.Hello:
		m.offer(p, g.Caller)
	case p.state == dialing && g.Caller == p.nonce:
		toCaller, toCallee := m.key.Tickets(g)
		m.establish(p, tickets{in: toCaller, out: toCallee})
		// An empty Data message is counted, so it is followed up if it is lost.
		if m.reserve(p, 0) {
			m.dispatch(p)
		}
	}
	return nil
}

// offer answers a Hello.
func (m *module) offer(p *path, caller wire.Nonce) {
	if p.state == dialing && m.self.Rank < p.peer.Rank {
		m.sayHello(p) // the last one may have come before the peer had added us
		return
	}
	if p.offered.in == 0 || p.welcome.Caller != caller {
		p.welcome = wire.Greeting{From: m.self, To: p.peer, Caller: caller}
		rand.Read(p.welcome.Callee[:])
		toCaller, toCallee := m.key.Tickets(p.welcome)
		m.setTickets(&p.offered, tickets{in: toCallee, out: toCaller}, p)
	}
	m.control(p, wire.Prefix{Kind: wire.Welcome}, m.key.Seal(wire.Welcome, p.welcome))
}

func (m *module) establish(p *path, t tickets) {
	m.setTickets(&p.offered, tickets{}, p)
	m.setTickets(&p.session.tickets, t, p)
	p.state = established
	m.schedule(p)
}

// admit deals with a message that is not of the path's session, and reports
// whether it has begun a new one.
func (m *module) admit(p *path, prefix wire.Prefix) bool {
	if prefix.Ticket == p.retired.in {
		if prefix.Kind == wire.Ping { // the first Bye may have been lost
			m.sayBye(p)
		}
		return false
	}
	if p.state == established {
		m.end(p, errPeerReset)
		m.sink.Fail(p.rank(), errPeerReset)
	}
	m.establish(p, p.offered)
	return true
}
