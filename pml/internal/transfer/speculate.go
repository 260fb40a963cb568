package transfer

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A send is speculative if its chunks go right behind its announcement. That saves a round trip if the
// receive is posted:
//
//	sender            receiver
//	speculative     →
//	chunks          →
//	                ← chunk acks and done, which stand for the accept; or else missed
//
// A receiver that is not ready keeps nothing of the chunks, and later accepts the message as any other.
// What was sent until then is wasted, so a sender speculates only while the peer's receives have been
// posted in time.

// A sender speculates after firstStreak announcements in a row have found their receives posted. Each
// miss doubles that streak, within these bounds, and each hit shortens it by one.
const firstStreak, leastStreak, longestStreak = 2, 8, 256

// maxSpeculative is the most speculative sends that are unanswered.
const maxSpeculative = 8

// The handle of a speculative send is its number among those to its peer, with speculativeBit.
const speculativeBit = 1 << 63

// speculation is the state of the speculative sends to and from one peer.
type speculation struct {
	sent       uint64
	unanswered int
	// posted counts the announcements in a row that have found their receives posted. streak is 0
	// until the first miss.
	posted, streak int

	heard uint64
	// dropped is the latest handle under which a chunk has been dropped. That chunk may have overtaken
	// its announcement, and would never be sent again.
	dropped uint64
}

// maySpeculate reports whether a long send that offers no remote memory is to. Behind chunks that have yet
// to go there is no need.
func (p *Peer) maySpeculate() bool {
	s := &p.speculation
	return s.posted >= max(s.streak, firstStreak) && s.unanswered < maxSpeculative && len(p.pushes) < maxPulls &&
		p.overNetwork() && p.backlog() == 0
}

// overNetwork reports whether the best path is up, and is not one through memory, whose round trips
// are too short to matter.
func (p *Peer) overNetwork() bool {
	path := p.conn.Route().Best()
	return path != nil && path.Delivery() != btl.Durable
}

// speculate follows when a send's speculative announcement has gone.
func (s *Send) speculate() {
	all := &s.peer.speculation
	all.sent++
	all.unanswered++
	s.startPush(speculativeBit|all.sent, len(s.buf)).speculative = true
}

// accepted records whether the announcement of a long send has found its receive posted.
func (s *speculation) accepted(posted bool) {
	s.posted++
	if !posted {
		s.posted = 0
	}
}

// hit hears that the receiver is taking a transfer's chunks, which may have been speculative.
func (s *speculation) hit(t *push) {
	if !t.speculative {
		return
	}
	t.speculative = false
	s.unanswered--
	if s.streak > leastStreak {
		s.streak--
	}
}

func (p *Peer) missArrived(m wire.Missed) {
	if s := p.answered(m.Send, false); s != nil {
		all := &p.speculation
		all.posted, all.streak = 0, min(max(2*all.streak, leastStreak), longestStreak)
		s.dropPush(false)
	}
}

// accepted counts the pushes that an accept has started. Only those are sure to be within the
// receiver's limit, since the acks of a speculative one may overtake the dones of others.
func (p *Peer) accepted() (pushes int) {
	for _, t := range p.pushes {
		if t.handle&speculativeBit == 0 {
			pushes++
		}
	}
	return pushes
}

// An Announcement is what the receiver is told of a transfer.
type Announcement struct {
	wire.Announce
	Offer       wire.Keys
	Speculative bool
}

// Unexpected hears of an announcement that no receive has taken.
func (p *Peer) Unexpected(a Announcement) {
	if a.Speculative {
		p.speculation.heard++
		p.conn.Queue(wire.Missed{Send: a.Send}.Encode())
	}
}

// Expected is Receive for a receive that was posted when the announcement came.
func (p *Peer) Expected(op Op, buf []byte, a Announcement) *Receive {
	s := &p.speculation
	handle := speculativeBit | (s.heard + 1)
	hit := a.Speculative && handle > s.dropped && len(buf) > 0 && uint64(len(buf)) == a.Size && len(p.pulls) < maxPulls
	if hit {
		s.heard++
	} else {
		p.Unexpected(a) // Its turn may be long in coming, and its chunks would count as stalled.
	}
	r := p.Receive(op, buf, a.Send, a.Offer)
	switch {
	case hit:
		r.becomePull(handle)
	case r != nil:
		r.posted = true
	}
	return r
}
