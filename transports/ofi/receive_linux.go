package ofi

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

const (
	// receives is how many are kept posted. The provider holds what else comes.
	receives = 32
	// writeOffTicks is how long a receive may stay half filled, by a sender that
	// has stopped, before another is posted in its place.
	writeOffTicks = 40
)

// An inbox accounts for the posted receives. They are matched in order, so when
// none has been overtaken, all that was sent before the last message has come.
type inbox struct {
	vacancies int    // receives yet to be posted
	posted    uint64 // ever
	finished  uint64 // completed or written off
	frontier  uint64 // posted up to the latest that has completed
}

// overtaken reports whether a receive is still filling behind a completed one.
func (in *inbox) overtaken() bool { return in.finished < in.frontier }

var (
	errLost      = errors.New("messages from the peer were lost: the provider's connection must have broken")
	errLongFrame = errors.New("it sent a frame that is too long")
)

// replenish posts receives until there are enough, or the provider is busy.
func (m *module) replenish() error {
	for in := &m.inbox; in.vacancies > 0; in.vacancies-- {
		s, err := m.pool.Get()
		if err != nil && in.posted == 0 {
			return err
		} else if err != nil {
			return nil // one will come back
		}
		s.Bytes = s.Bytes[:cap(s.Bytes)]
		if err := m.endpoint.Receive(&s.Buffer); err != nil {
			m.pool.Put(s)
			if errors.Is(err, fabric.ErrAgain) {
				return nil
			}
			return err
		}
		in.posted++
		s.Use = use{role: receiving, order: in.posted}
	}
	return nil
}

// received takes a completed receive.
func (m *module) received(s *slot, c *fabric.Completion) {
	if in := &m.inbox; s.Use.overdue < writeOffTicks {
		in.vacancies++
		in.finished++
		in.frontier = max(in.frontier, s.Use.order)
		if in.overtaken() {
			m.alarm.wantTick()
		}
	}
	if c.Size >= longMessage {
		m.alarm.stir()
	}
	var refusal error
	switch {
	case fabric.CodeOf(c.Err) == fabric.Truncated || c.Err == nil && c.Size > len(s.Bytes):
		refusal = errors.New("its message is too long")
	case c.Err == nil:
		refusal = m.arrived(s.Bytes[:c.Size])
	}
	if refusal != nil {
		m.sink.Refused(fmt.Errorf("a sender on domain %s: %w", m.info.Rail, refusal))
	}
	m.pool.Put(s)
}

// tickInbox writes off the receives that have long been overtaken.
func (m *module) tickInbox() {
	in := &m.inbox
	if !in.overtaken() {
		return
	}
	for _, s := range m.pool.All() {
		if u := &s.Use; u.role == receiving && u.order < in.frontier && u.overdue < writeOffTicks {
			u.overdue++
			if u.overdue == writeOffTicks {
				in.vacancies++
				in.finished++
			}
		}
	}
}

// arrived takes a message, and returns why its sender is refused.
func (m *module) arrived(message []byte) error {
	prefix, body, err := wire.Split(message)
	if err != nil {
		return err
	}
	if prefix.Kind == wire.Hello || prefix.Kind == wire.Welcome {
		return m.greeted(prefix.Kind, body)
	}
	p := m.tickets[prefix.Ticket]
	switch {
	case p == nil:
		return errTicket
	case prefix.Ticket != p.session.in && !m.admit(p, prefix):
		return nil
	case prefix.Kind == wire.Bye:
		m.end(p, errPeerReset)
		m.sink.Fail(p.rank(), errPeerReset)
		return nil
	}
	m.schedule(p)
	if err = p.session.hear(prefix); err == nil && prefix.Kind == wire.Data {
		err = m.unpack(p, body)
	}
	if err != nil {
		m.reject(p, err)
	}
	return nil
}

// unpack takes the records of a message. It sends nothing, so the path stays open.
func (m *module) unpack(p *path, body []byte) error {
	for len(body) > 0 {
		t, header, payload, rest, err := wire.NextRecord(body)
		switch {
		case err != nil:
		case t == wire.Question:
			err = m.requested(p, header, payload)
		case t == wire.Reply:
			err = m.answered(p, header, payload)
		case len(header) > btl.MaxHeader || len(payload) > m.info.MaxPayload:
			err = errLongFrame
		default:
			m.sink.Frame(p.rank(), header, payload)
		}
		if err != nil {
			return err
		}
		body = rest
	}
	return nil
}
