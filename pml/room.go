package pml

import (
	"cmp"
	"maps"
	"slices"
)

// Announcements take memory at the receiver too. A sender may have a few outstanding, and
// asks for room for more. The receiver gives it while it is below its limit, and beyond
// that only while its program waits for a message which may be among them. To refuse then
// could deadlock a valid program.

const (
	// freeAnnouncements is how many a sender may have outstanding without asking.
	freeAnnouncements = 64
	// maxRoom is the most that it is given at once, and neededRoom what it gets beyond the limit.
	maxRoom, neededRoom = 4096, 256
)

// room is the state of that exchange with one peer.
type room struct {
	spare  int  // the announcements that this rank may make beyond the free ones
	asked  bool // it has asked for more
	urgent bool // the backlog has a message of the library's, which must not wait for the program
	wanted bool // the peer has asked, and has yet to be given any
}

// mayAnnounce reports whether a send to the peer may be announced now.
func (e *Engine) mayAnnounce(p *peer) bool {
	r := &p.room
	switch {
	case p.announced >= maxAnnounced:
		return false
	case r.urgent || e.cut != nil:
		return true
	case p.announced >= freeAnnouncements && r.spare < neededRoom/2 && !r.asked:
		r.asked = true
		e.tell(p, kindAskRoom)
	}
	return !p.withdrawals.ignored && (p.announced < freeAnnouncements || r.spare > 0)
}

// countAnnouncement notes that one has gone.
func (p *peer) countAnnouncement() {
	if p.announced >= freeAnnouncements && p.room.spare > 0 {
		p.room.spare--
	}
	p.announced++
}

func (e *Engine) roomArrived(p *peer, h header) {
	p.room.spare = p.room.spare + int(min(h.u32(atCount), maxRoom))
	p.room.asked = false
	e.schedule(p)
}

// giveRoom answers a peer that wants room, if it may have some.
func (e *Engine) giveRoom(p *peer) {
	count := min(e.credit.free/2/costOf(regionSize), maxRoom)
	if count < freeAnnouncements {
		e.logLimit(p)
		if !e.waitsFor(p) && e.cut == nil {
			e.timers.restless = true
			return
		}
		count = neededRoom
	}
	p.room.wanted = false
	e.tell(p, kindRoom).putU32(atCount, uint32(count))
}

// waitsFor reports whether the program waits for a message that may be the peer's.
func (e *Engine) waitsFor(p *peer) bool {
	return p.waiting > 0 || p.polled > 0 || e.comms.wildcards > 0 || e.comms.polled > 0
}

// logLimit tells, once, that a peer is being held back because too many of its messages
// wait here. A program that abandons messages would otherwise stall with no word of why.
func (e *Engine) logLimit(p *peer) {
	if e.credit.limitLogged || !p.account.full(&e.credit) {
		return
	}
	e.credit.limitLogged = true
	source := slices.MaxFunc(e.peers.used, func(a, b *peer) int { return cmp.Compare(a.account.held, b.account.held) })
	type label struct {
		comm string
		tag  uint32
	}
	held := make(map[label]int)
	for _, c := range e.comms.sorted() {
		name := c.label()
		for r := range c.unexpected.All(&e.entries) {
			if entry := e.entries.At(r); int(entry.Key.Source()) == source.rank {
				held[label{name, entry.Key.Tag()}] += footprint(entry)
			}
		}
	}
	attrs := []any{"limit", e.cfg.UnexpectedLimit, "bytes", e.credit.held, "source", source.rank, "source_bytes", source.account.held}
	if len(held) > 0 {
		most := slices.MaxFunc(slices.Collect(maps.Keys(held)), func(a, b label) int {
			return cmp.Or(cmp.Compare(held[a], held[b]), cmp.Compare(b.tag, a.tag), cmp.Compare(b.comm, a.comm))
		})
		attrs = append(attrs, "comm", most.comm, "tag", most.tag, "tag_bytes", held[most], "tags", len(held))
	}
	e.cfg.Rails.Logger.Warn("a sender has used up its share of RAILYARD_UNEXPECTED_LIMIT, and now waits for its messages to be received or discarded", attrs...)
}
