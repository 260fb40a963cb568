package pml

import (
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A message whose sender has asked for it back is reserved until the sender's last word, as
// transfer.Send.Withdraw describes. A receive that it might go to is postponed until then.

type reservation struct {
	comm    *Comm
	message stored.Ref
}

func (p *peer) withdrawalArrived(m wire.Withdraw) {
	c, r := p.unseenAnnouncement(m)
	if !m.Tentative {
		if r != 0 {
			c.onWithdrawn(p)
			c.dequeue(r, wire.RefusedWithdrawn)
		}
		return
	}
	_, repeated := p.reserved[m.Send]
	reserved := r != 0 && c.mayReserve() && !repeated
	p.conn.Queue(wire.Reserved{Send: m.Send, Reserved: reserved}.Encode())
	if !reserved {
		return
	}
	if p.reserved == nil {
		p.reserved = make(map[uint32]reservation)
	}
	p.reserved[m.Send] = reservation{c, r}
	p.e.store.At(r).Flags |= stored.Reserved
	p.e.comms.reservations++
	c.reserved++
}

// unseenAnnouncement finds a queued announcement that the program knows nothing of, if there is one.
func (p *peer) unseenAnnouncement(m wire.Withdraw) (*Comm, stored.Ref) {
	store, c := &p.e.store, p.e.comms.find(CommID(m.Comm))
	if c == nil || m.Tag > MaxTag {
		return nil, 0
	}
	for r := range c.unexpected.With(&store.Entries, match.KeyOf(uint32(p.rank), m.Tag)) {
		if entry := store.At(r); entry.Flags == stored.Announced && entry.ID == m.Send {
			return c, r
		}
	}
	return nil, 0
}

func (p *peer) retractionArrived(m wire.Retract) {
	held, ok := p.reserved[m.Send]
	if !ok {
		p.Fault("it retracted a message that was not reserved")
		return
	}
	p.endReservation(m.Send, m.Retracted)
	held.comm.resume()
}

// endReservation lets a reserved message be matched again, or else drops it.
func (p *peer) endReservation(send uint32, drop bool) {
	e, held := p.e, p.reserved[send]
	delete(p.reserved, send)
	e.store.At(held.message).Flags &^= stored.Reserved
	e.comms.reservations--
	held.comm.reserved--
	if drop {
		held.comm.unexpected.Remove(&e.store.Entries, held.message)
		p.free(held.message)
	}
}

// endReservations does without the last word of a peer that has gone.
func (p *peer) endReservations() {
	if len(p.reserved) == 0 {
		return
	}
	for send := range p.reserved {
		p.endReservation(send, false)
	}
	for _, c := range p.e.comms.sorted() {
		c.resume()
	}
}

// dropReserved frees the messages whose last word an engine that is ending will never hear.
// It refuses none, since their sender may have retracted them and used their names again.
func (p *peer) dropReserved() {
	for _, send := range slices.Sorted(maps.Keys(p.reserved)) {
		p.endReservation(send, true)
	}
}

// reserves reports whether any of the peer's messages on a communicator is reserved.
func (p *peer) reserves(c *Comm) bool {
	for _, held := range p.reserved {
		if held.comm == c {
			return true
		}
	}
	return false
}

// mustPostpone reports whether a receive or a probe, whose first fit is r, has to wait for a
// reservation to end. It also waits behind any other op that may want the same message.
func (o *op) mustPostpone(r stored.Ref) bool {
	rival := func(other *op) bool { return other.rank == o.rank || other.rank == AnySource || o.rank == AnySource }
	return r != 0 && o.e.store.Is(r, stored.Reserved) || slices.ContainsFunc(o.comm.postponed, rival)
}

// postpone has such an op wait, unless a message fits it whose sender has none reserved. So a
// sender that stalls before its last word holds up nobody else.
func (o *op) postpone(key match.Key) {
	c := o.comm
	if other := c.firstSettled(key); other != 0 {
		o.take(other)
		return
	}
	if o.rank != AnySource {
		o.peer = o.e.peers.get(int(key.Source()))
	}
	o.state.Post()
	o.extras().postponed = true
	c.postponed = append(c.postponed, o)
	o.countWaiter(1)
}

// firstSettled returns the first message that fits a key from some sender that has none reserved.
// No postponed receive fits such a message, since they are all matched again when one appears.
func (c *Comm) firstSettled(key match.Key) stored.Ref {
	e := c.e
	if source := key.Source(); source != match.Any {
		if e.peers.get(int(source)).reserves(c) {
			return 0
		}
		return c.unexpected.Find(&e.store.Entries, key)
	}
	for _, p := range e.peers.used {
		if r := c.firstSettled(match.KeyOf(uint32(p.rank), key.Tag())); r != 0 {
			return r
		}
	}
	return 0
}

// resume matches what has been postponed, in order, and then drops the messages that were
// spared meanwhile. A communicator that is frozen does that when it thaws.
func (c *Comm) resume() {
	if c.frozen() {
		return
	}
	waiting := c.postponed
	c.postponed = nil
	for _, o := range waiting {
		o.countWaiter(-1)
		o.postponed = false
		o.match(nil)
	}
	switch {
	case c.e.closer.begun:
		c.discardUnexpected(wire.RefusedClosed)
	case c.revoked && !c.exempt:
		c.discardUnexpected(wire.RefusedRevoked)
	case c.removed:
		c.discardUnexpected(wire.RefusedRemoved)
	}
}
