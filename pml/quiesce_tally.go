package pml

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// The messages from one rank to another arrive in the order in which they were
// numbered, whatever their lanes. So the sum of the lanes' numbers marks a place
// in that order, and one count for each peer is all that a cut needs. An
// announcement that was withdrawn counts at both ends.

// A messageCount is the messages between this rank and a peer that the lanes do
// not show. Once there is a checkpointer, received is all that have arrived.
type messageCount struct{ sent, received uint64 }

// retireLanes keeps the counts of a group that is being forgotten.
func (g *group) retireLanes() {
	g.forgotten = true
	for i := range g.planes {
		c := &g.planes[i]
		for _, l := range c.lanes {
			p := l.peer
			p.count.sent += l.sent - uint64(c.e.first)
			if c.e.checkpointer == nil {
				p.count.received += l.received - l.firstHeard
			}
			if p.recvLane == l {
				p.recvLane, p.unchecked = nil, nil
			}
		}
	}
}

// An arrival is what the checkpointer knows of a queued message.
type arrival struct {
	order uint64 // among all messages; 0 once the entry is free
	// count is among those from its sender, from 1. It is 0 if the message
	// came before the checkpointer, or from a checkpoint.
	count uint64
}

// catchUp takes stock of what arrived before there was a checkpointer.
func (k *Checkpointer) catchUp() {
	e := k.e
	for _, p := range e.peers.used {
		p.unchecked = nil // the inline protocol notes no arrival
	}
	for _, o := range e.ops.all {
		if o.holdsMessage() {
			k.noteEntry(o.entry, 0)
		}
	}
	k.guessed = k.clock
	for _, c := range e.comms.sorted() {
		for _, l := range c.lanes {
			l.peer.count.received += l.received - l.firstHeard
		}
		for r := range c.unexpected.All(&e.entries) {
			k.noteEntry(r, 0)
		}
	}
}

// noteEntry records the arrival of a message that is stored.
func (k *Checkpointer) noteEntry(r slab.Ref, count uint64) {
	if missing := int(r) + 1 - len(k.arrivals); missing > 0 {
		k.arrivals = append(k.arrivals, make([]arrival, missing)...)
	}
	k.clock++
	k.arrivals[r] = arrival{k.clock, count}
}

// A count says how many messages one member had sent another by its cut.
type count struct {
	from, to uint32
	messages uint64
}

// sentCounts returns this rank's counts for the members, other than zeros.
func (e *Engine) sentCounts(among *Comm) (counts []count) {
	sent := make(map[*peer]uint64)
	for _, c := range e.comms.sorted() {
		for _, l := range c.lanes {
			sent[l.peer] += l.sent - uint64(e.first)
		}
	}
	for _, p := range e.peers.used {
		if to, n := among.rankOf(p.rank), sent[p]+p.count.sent; to != Undefined && n > 0 {
			counts = append(counts, count{uint32(among.rank), uint32(to), n})
		}
	}
	return counts
}

// expected is the messages that belong in this rank's cut.
type expected struct {
	counts  map[*peer]uint64
	missing []*peer // those whose messages may not all be here
}

func (k *Checkpointer) expect(among *Comm, counts []count) *expected {
	x := &expected{counts: make(map[*peer]uint64, len(counts))}
	for _, n := range counts {
		p := k.e.peer(among.member(int(n.from)))
		x.counts[p] = n.messages
		x.missing = append(x.missing, p)
	}
	return x
}

func (x *expected) allArrived() bool {
	for len(x.missing) > 0 && x.missing[0].count.received >= x.counts[x.missing[0]] {
		x.missing = x.missing[1:]
	}
	return len(x.missing) == 0
}

func (x *expected) whatIsMissing() string {
	p := x.missing[0]
	return fmt.Sprintf("has %d of the %d messages from rank %d", p.count.received, x.counts[p], p.rank)
}

// countSize is a count on the wire: from (4), to (4) and messages (8).
const countSize = 16

func appendCounts(b []byte, counts []count) []byte {
	b = slices.Grow(b, len(counts)*countSize)
	for _, n := range counts {
		b = le.AppendUint64(le.AppendUint32(le.AppendUint32(b, n.from), n.to), n.messages)
	}
	return b
}

// parseCounts reads counts among a number of members, and reports whether it could.
func parseCounts(b []byte, members int) (counts []count, ok bool) {
	for ; len(b) >= countSize; b = b[countSize:] {
		n := count{le.Uint32(b), le.Uint32(b[4:]), le.Uint64(b[8:])}
		if max(n.from, n.to) >= uint32(members) {
			return nil, false
		}
		counts = append(counts, n)
	}
	return counts, len(b) == 0
}
