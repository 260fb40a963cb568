package ofi

import (
	"errors"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// window is the most Data messages that may be unacknowledged. A provider's
// queues are shared by all peers, and this keeps a stalled one from filling them.
const window = 128

// tickets mark the messages of one session: in those from the peer, and out those
// to it. They are zero if there is none.
type tickets struct{ in, out uint64 }

// A session counts the Data messages in each direction. The counts wrap, and are
// never more than a window apart.
type session struct {
	tickets
	sent, acked uint16
	// announced is what the peer says it has sent, and received what has come.
	// A message that is announced and not received is on its way, or lost.
	announced, received uint16
	reported            uint16 // received, as last told to the peer
	asked               bool   // the peer wants to be told
	heard               bool   // since the last tick
	// quiet counts the ticks for which nothing more has been acknowledged.
	quiet int
}

var errCounts = errors.New("its counts of messages are impossible")

// stamp returns the prefix of a message that is about to be sent.
func (s *session) stamp(kind wire.Kind) wire.Prefix {
	if kind == wire.Data {
		s.sent++
	}
	s.reported, s.asked = s.received, false
	return wire.Prefix{Ticket: s.out, Sent: s.sent, Received: s.received, Kind: kind}
}

// hear takes the prefix of a message from the peer. They may come out of order.
func (s *session) hear(p wire.Prefix) error {
	if p.Kind == wire.Data {
		s.received++
	}
	s.heard = true
	s.asked = s.asked || p.Kind == wire.Ping
	if int16(p.Sent-s.announced) > 0 {
		s.announced = p.Sent
	}
	if int16(p.Received-s.acked) > 0 {
		s.acked, s.quiet = p.Received, 0
	}
	if s.announced-s.received > window || s.sent-s.acked > window {
		return errCounts
	}
	return nil
}

func (s *session) hasRoom() bool { return s.sent-s.acked < window }
func (s *session) settled() bool { return s.sent == s.acked }
func (s *session) missing() bool { return s.announced != s.received }
func (s *session) owesAck() bool { return s.asked || s.received-s.reported >= window/4 }
