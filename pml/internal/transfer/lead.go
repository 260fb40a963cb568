package transfer

import (
	"encoding/binary"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A send leads if its chunks go right behind its announcement, under a handle of the sender's own. That
// saves a round trip if the receive is posted:
//
//	sender                     receiver
//	announce, with a handle  →
//	chunks                   →
//	                         ← chunk acks and done, which stand for the accept; or else missed
//
// A receiver that is not ready keeps nothing of the chunks, and later accepts the message as any other.
// What was sent until then is wasted, so a sender leads only while the peer's receives have been posted in time.

// A sender leads after firstStreak announcements in a row have found their receives posted. Each
// miss doubles that streak, within these bounds, and each lead that is taken shortens it by one.
const firstStreak, leastStreak, longestStreak = 2, 8, 256

// maxLeads is the most that are unanswered.
const maxLeads = 8

// leadBit marks the handles that senders make.
const leadBit = 1 << 63

// leads is the state of the leads to and from one peer.
type leads struct {
	unanswered int
	made       uint64
	// posted counts the announcements in a row that have found their receives posted. streak is 0
	// until the first miss.
	posted, streak int

	// dropped is the latest of the peer's handles under which a chunk has been dropped. Its
	// announcement may have been overtaken, and that chunk would never be sent again.
	dropped uint64
}

// mayLead reports whether a long send that offers no region is to lead. Behind chunks
// that have yet to go there is no need, and in shared memory the round trip is too short to matter.
func (p *Peer) mayLead() bool {
	l, path := &p.leads, p.conn.Route().Best()
	return l.posted >= max(l.streak, firstStreak) && l.unanswered < maxLeads && len(p.pushes) < maxPulls &&
		path != nil && path.Delivery() != btl.Durable && p.backlog() == 0
}

// nextLead returns the payload of the announcement of a send that is to lead.
func (s *Send) nextLead() []byte {
	return binary.LittleEndian.AppendUint64(s.region[:0], leadBit|(s.peer.leads.made+1))
}

// lead follows when that announcement has gone.
func (s *Send) lead() {
	l := &s.peer.leads
	l.made++
	l.unanswered++
	s.startPush(leadBit|l.made, len(s.buf)).leads = true
}

// answered records whether an announcement of a long send has found its receive posted.
func (l *leads) answered(posted bool) {
	l.posted++
	if !posted {
		l.posted = 0
	}
}

// taken hears that the receiver has some of a transfer's chunks, which may have led.
func (l *leads) taken(t *push) {
	if !t.leads {
		return
	}
	t.leads = false
	l.unanswered--
	if l.streak > leastStreak {
		l.streak--
	}
}

// missed drops the lead of a send whose chunks the receiver has not taken.
func (s *Send) missed() {
	l := &s.peer.leads
	l.posted, l.streak = 0, min(max(2*l.streak, leastStreak), longestStreak)
	s.dropPush(false)
}

func (p *Peer) missArrived(m wire.Missed) {
	if s := p.answered(m.Send, false); s != nil && s.push != nil {
		s.missed()
	}
}

// An Offer is what comes with an announcement: a region, a lead's handle, or nothing.
type Offer []byte

// Valid reports whether the offer is one of those.
func (o Offer) Valid() bool { return len(o) == 0 || o.Region() != nil || o.lead() != 0 }

// Region returns the region that is offered, or nil.
func (o Offer) Region() *wire.Region {
	if len(o) != wire.RegionSize {
		return nil
	}
	return (*wire.Region)(o)
}

func (o Offer) lead() uint64 {
	if len(o) != wire.LeadSize {
		return 0
	}
	return binary.LittleEndian.Uint64(o) | leadBit
}

// Unexpected hears of an announcement that no receive has taken. It returns what to keep of the offer.
func (p *Peer) Unexpected(send uint32, offer Offer) []byte {
	if offer.lead() == 0 {
		return offer
	}
	p.conn.Queue(wire.Missed{Send: send}.Encode())
	return nil
}

// Expected is Receive for a receive that was posted when the announcement of size bytes came.
func (p *Peer) Expected(op Op, buf []byte, send uint32, size int, offer Offer) *Receive {
	r := p.Receive(op, buf, send, offer.Region())
	if r == nil {
		return nil
	}
	r.posted = true
	if handle := offer.lead(); handle > p.leads.dropped && len(buf) == size && len(p.pulls) < maxPulls {
		r.becomePull(handle)
	}
	return r
}
