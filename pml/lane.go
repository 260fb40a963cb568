package pml

import (
	"math/bits"
	"slices"
)

// A lane numbers the messages between this rank and one member on one Comm.
type lane struct {
	comm           *Comm
	peer           *peer
	rank           int // the member's, once this rank has named it
	sent, received uint64
	heard          bool
	lastFrame      uint32 // the sequence number with which the last message sent began
	firstHeard     uint64 // the number of the first message received
}

// noLane stands where there is no lane yet. The fast path is never open on it.
var noLane = lane{comm: &Comm{slow: true}}

func (l *lane) messagesSent() uint64     { return l.sent - uint64(l.comm.e.cfg.Rails.FirstSequence) }
func (l *lane) messagesReceived() uint64 { return l.received - l.firstHeard }

// lane returns the lane between this rank and a peer.
func (c *Comm) lane(p *peer) *lane {
	l := c.lanes[p.rank]
	if l == nil {
		if c.lanes == nil {
			c.lanes = make(map[int]*lane)
		}
		l = &lane{comm: c, peer: p, sent: uint64(c.e.cfg.Rails.FirstSequence)}
		c.lanes[p.rank] = l
	}
	return l
}

// laneTo returns the lane to a member, whose peer is p, and remembers it.
func (c *Comm) laneTo(rank int, p *peer) *lane {
	l := c.named.at(rank)
	if l.peer != p {
		l = c.lane(p)
		l.rank = rank
		c.named.add(l)
	}
	return l
}

// namedLanes has the lanes of one Comm whose member the program has named, by the low bits of
// that member's rank. Its length is a power of two, and grows only as far as it must to keep
// those members apart. The other places have noLane.
type namedLanes []*lane

// These bound its length. Members that share a place in the longest take turns in it.
const minNamed, maxNamed = 8, 4096

// noneNamed is shared by the Comms on which no member has been named, and is never written.
var noneNamed = namedLanes{&noLane}

// at returns the lane to a member if that is in the table, and otherwise some other lane.
func (n namedLanes) at(rank int) *lane { return n[rank&(len(n)-1)] }

func (n *namedLanes) add(l *lane) {
	length := minNamed
	if other := n.at(l.rank); other != &noLane && other.rank != l.rank {
		length = min(2<<bits.TrailingZeros(uint(other.rank^l.rank)), maxNamed)
	}
	if old := *n; length > len(old) {
		*n = slices.Repeat(noneNamed, length)
		for _, other := range old {
			if other != &noLane {
				n.put(other)
			}
		}
	}
	n.put(l)
}

func (n namedLanes) put(l *lane) { n[l.rank&(len(n)-1)] = l }

// heardLanes has the lanes on which a peer has lately sent, by the low bits of their Comm's id.
// So the planes of a communicator never share a place. The others have noLane.
type heardLanes [16]*lane

func newHeardLanes() (h heardLanes) {
	for i := range h {
		h[i] = &noLane
	}
	return h
}

// slot returns the place of a Comm's lane, which may hold another.
func (h *heardLanes) slot(id CommID) **lane { return &h[id%CommID(len(h))] }

// forget drops the lanes of a group.
func (h *heardLanes) forget(g *group) {
	for i := range g.planes {
		if slot := h.slot(g.planes[i].id); (*slot).comm.group == g {
			*slot = &noLane
		}
	}
}

// ageLanes moves up the lanes' numbers of frames long acknowledged, before the peer's sequence
// comes round to them again.
func (p *peer) ageLanes() {
	for _, c := range p.e.comms.sorted() {
		if l := c.lanes[p.rank]; l != nil && !p.conn.IsUnacked(l.lastFrame) {
			l.lastFrame = p.conn.Acked() - 1
		}
	}
}
