package pml

import (
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// A send that has been announced can be taken back until the receiving program has seen
// it. A standard send must end even if the receiver never answers, so the last word is the
// sender's:
//
//	sender                 receiver
//	withdraw             →
//	                     ← reserved: nothing can match it for now; or too late
//	retract, or keep it  →
//
// It keeps the message if it has tired of waiting, and has told its program that the send
// succeeded (overdue.go). Any other send does wait, so its withdrawal is final: the receiver
// refuses the announcement, or says nothing if it is too late.

// A withdrawalState is the state of that exchange with one peer.
type withdrawalState struct {
	unanswered int
	// ignored is set while the peer has left one unanswered for too long. Nothing is announced
	// to it then, so that later sends stay where they can be withdrawn without a copy.
	ignored bool
	// reserved holds the peer's messages that wait for its last word, by its names for them.
	reserved map[uint32]reservation
}

type reservation struct {
	comm  *Comm
	entry slab.Ref
}

func (e *Engine) askWithdrawal(o *op, why error) {
	if o.withdrawal != nil {
		return
	}
	o.extras().withdrawal = why
	b := e.tell(o.peer, kindWithdraw)
	b.putU64(atComm, uint64(o.comm.id))
	b.putU32(atTag, uint32(o.tag))
	b.putU32(atSend, o.name())
	if o.mode == Standard && !e.closer.begun {
		b.putU32(atTentative, 1)
		o.peer.withdrawals.unanswered++
	}
}

func (e *Engine) withdrawalArrived(p *peer, h header) {
	send := h.u32(atSend)
	c, r := e.unseenAnnouncement(p, CommID(h.u64(atComm)), h.u32(atTag), send)
	if h.u32(atTentative) == 0 {
		if r == 0 {
			return
		}
		if c.logged() {
			e.replay.forbid(fmt.Errorf("rank %d has withdrawn a synchronous send", p.rank), false)
		}
		c.unexpected.Remove(&e.entries, r)
		e.discardMessage(c, r, refusedWithdrawn)
		return
	}
	b := e.tell(p, kindReserved)
	b.putU32(atSend, send)
	w := &p.withdrawals
	// A cut takes the message in, which ends the send as well.
	if _, repeated := w.reserved[send]; r == 0 || c.frozen() || c.logged() || repeated {
		return
	}
	b.putU32(atYes, 1)
	if w.reserved == nil {
		w.reserved = make(map[uint32]reservation)
	}
	w.reserved[send] = reservation{c, r}
	e.entries.At(r).Flags |= entryReserved
	e.comms.reservations++
	c.reserved++
}

// unseenAnnouncement finds a queued announcement that the program knows nothing of, if there is one.
func (e *Engine) unseenAnnouncement(p *peer, id CommID, tag, send uint32) (*Comm, slab.Ref) {
	g := e.comms.groups[id&^planeBits]
	if g == nil || id&planeBits >= planes || tag > MaxTag {
		return nil, 0
	}
	c := &g.planes[id&planeBits]
	for r := range c.unexpected.With(&e.entries, match.KeyOf(uint32(p.rank), tag)) {
		if entry := e.entries.At(r); entry.Flags == entryAnnounced && entry.ID == send {
			return c, r
		}
	}
	return nil, 0
}

// reservationArrived takes the answer to a withdrawal, and gives the last word.
func (e *Engine) reservationArrived(p *peer, h header) {
	w, send, reserved := &p.withdrawals, h.u32(atSend), h.u32(atYes) != 0
	o := e.sendNamed(send)
	if w.unanswered == 0 || reserved && (o == nil || o.peer != p || o.state != stateAnnounced) {
		e.fault(p, "it answered a withdrawal that was never made")
		return
	}
	w.unanswered = w.unanswered - 1
	w.ignored = false
	e.schedule(p)
	if !reserved {
		return
	}
	b := e.tell(p, kindRetract)
	b.putU32(atSend, send)
	if o.withdrawal != nil {
		b.putU32(atYes, 1)
		p.announced--
		e.fail(o, o.withdrawal)
	}
}

func (e *Engine) retractionArrived(p *peer, h header) {
	send := h.u32(atSend)
	held, ok := p.withdrawals.reserved[send]
	if !ok {
		e.fault(p, "it retracted a message that was not reserved")
		return
	}
	e.endReservation(p, send)
	c := held.comm
	if h.u32(atYes) != 0 {
		c.unexpected.Remove(&e.entries, held.entry)
		e.freeMessage(p, held.entry)
	}
	e.resume(c)
}

func (e *Engine) endReservation(p *peer, send uint32) {
	held := p.withdrawals.reserved[send]
	delete(p.withdrawals.reserved, send)
	e.entries.At(held.entry).Flags &^= entryReserved
	e.comms.reservations--
	held.comm.reserved--
}

// endReservations does without the last word of a peer that has gone.
func (e *Engine) endReservations(p *peer) {
	if len(p.withdrawals.reserved) == 0 {
		return
	}
	for send := range p.withdrawals.reserved {
		e.endReservation(p, send)
	}
	for _, c := range e.comms.sorted() {
		e.resume(c)
	}
}

// dropReserved frees the messages whose last word an engine that is ending will never hear.
// It refuses none, since their senders may have retracted them and used their names again.
func (e *Engine) dropReserved() {
	for _, p := range e.peers.used {
		for _, send := range slices.Sorted(maps.Keys(p.withdrawals.reserved)) {
			held := p.withdrawals.reserved[send]
			e.endReservation(p, send)
			held.comm.unexpected.Remove(&e.entries, held.entry)
			e.freeMessage(p, held.entry)
		}
	}
}

// mustPostpone reports whether a receive or a probe, whose first fit is r, has to wait for
// a reservation to end. So it does behind any other that may want the same message.
func (e *Engine) mustPostpone(o *op, r slab.Ref) bool {
	rival := func(other *op) bool { return other.rank == o.rank || other.rank == AnySource || o.rank == AnySource }
	return r != 0 && e.entries.At(r).Flags&entryReserved != 0 || slices.ContainsFunc(o.comm.postponed, rival)
}

// reserves reports whether any of the peer's messages on a communicator is reserved.
func (w *withdrawalState) reserves(c *Comm) bool {
	for _, held := range w.reserved {
		if held.comm == c {
			return true
		}
	}
	return false
}

// firstSettled returns the first message that fits a key from some sender that has none reserved,
// so that one which stalls before its last word holds up nobody else. No postponed
// receive fits such a message, since they are all matched again when one appears.
func (e *Engine) firstSettled(c *Comm, key match.Key) slab.Ref {
	if source := key.Source(); source != match.Any {
		if e.peer(int(source)).withdrawals.reserves(c) {
			return 0
		}
		return c.unexpected.Find(&e.entries, key)
	}
	for _, p := range e.peers.used {
		if r := e.firstSettled(c, match.KeyOf(uint32(p.rank), key.Tag())); r != 0 {
			return r
		}
	}
	return 0
}

// resume matches what has been postponed, in order, and then drops the messages that were
// spared meanwhile. A cut does that when it is over.
func (e *Engine) resume(c *Comm) {
	if c.frozen() {
		return
	}
	waiting := c.postponed
	c.postponed = nil
	for _, o := range waiting {
		e.countWaiter(o, -1)
		o.postponed = false
		e.match(o, nil)
	}
	switch {
	case e.closer.begun:
		e.discardUnexpected(c, refusedClosed)
	case c.revoked && !c.exempt:
		e.discardUnexpected(c, refusedRevoked)
	case c.removed:
		e.discardUnexpected(c, refusedRemoved)
	}
}
