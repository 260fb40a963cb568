package pml

import (
	"fmt"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// This file takes a message from its first frame to its receive: at once if
// that is posted, and otherwise by way of the queue of unexpected messages.

// The flags of an unexpected message.
const (
	entryAnnounced = 1 << iota // the sender has its bytes; Data is its region, if any
	entryPartial               // the rest of its parts are on their way
	entrySeen                  // it has been probed, and cannot be withdrawn
	entryOrphaned              // its sender went before it was whole
	entryAbsorbed              // the checkpointer has its bytes
	entryHole                  // its sender's replacement is to send it again
	entryReserved              // its sender may retract it
)

// An assembly is the pipelined message that a peer is in the middle of. Its
// parts go to a receive, or else to an entry, or else nowhere.
type assembly struct {
	missing int
	op      *op
	entry   slab.Ref
	chain   slab.Chain
}

// envelope checks a message's envelope, and returns its communicator and key.
// The communicator is nil if the peer has broken the protocol.
func (e *Engine) envelope(p *peer, h header) (*Comm, match.Key) {
	id, tag, number := CommID(h.u64(atComm)), h.u32(atTag), h.u64(atNumber)
	if r := e.replay; r != nil {
		r.arrivals.place = (place{})
		r.arrivals.filling = nil
		if tag&loggedTag != 0 {
			return r.envelope(p, id, tag, number)
		}
	}
	l := p.recvLane
	if l == nil || l.comm.id != id {
		l = e.openLane(p, id, number)
		if l == nil {
			return nil, 0
		}
	}
	if number != l.received || tag > MaxTag || p.assembly.missing > 0 {
		e.fault(p, "it sent a message out of turn, or with a bad tag")
		return nil, 0
	}
	l.received++
	e.stats.MessagesReceived++
	if e.checkpointer != nil {
		p.count.received++
	}
	return l.comm, match.KeyOf(uint32(p.rank), tag)
}

// commFrom returns the communicator on which a peer has sent, or nil if it cannot have.
func (e *Engine) commFrom(p *peer, id CommID) *Comm {
	c := e.comms.named(e, id)
	if c == nil || c.added && c.rankOf(p.rank) == Undefined {
		e.fault(p, "it sent on a communicator that cannot be its own")
		return nil
	}
	p.messaged = true
	return c
}

func (e *Engine) openLane(p *peer, id CommID, number uint64) *lane {
	c := e.commFrom(p, id)
	if c == nil {
		return nil
	}
	l := c.lane(p)
	if !l.heard {
		// This may be a straggler on a communicator long since forgotten.
		l.heard = true
		l.received = number
		l.firstHeard = number
	}
	p.recvLane = l
	return l
}

// takePosted returns the receive or matched probe that a message goes to.
func (e *Engine) takePosted(c *Comm, key match.Key) *op {
	if e.replay != nil && e.replay.arrivals.filling != nil {
		return e.replay.resumed()
	}
	r := c.posted.Find(key)
	if r == nil || c.frozen() {
		return nil
	}
	if n := r.Owner.note; n != nil {
		n.place = e.replay.arrivals.place
	}
	if k := e.checkpointer; k != nil {
		k.clock++
		r.Owner.arrival = k.clock
	}
	e.unpost(r.Owner)
	return r.Owner
}

func (e *Engine) firstPartArrived(p *peer, h header, part []byte) {
	size := h.u64(atSize)
	if size > maxExempt || size <= uint64(len(part)) {
		e.fault(p, "it began a message of an impossible size")
		return
	}
	e.messageArrived(p, h, int(size), part)
}

// messageArrived takes an eager message, or the first part of a pipelined one.
func (e *Engine) messageArrived(p *peer, h header, size int, part []byte) {
	c, key := e.envelope(p, h)
	if c == nil {
		return
	}
	if e.recorder != nil {
		e.traceArrived(p, c, key.Tag(), uint64(size))
	}
	review := !c.exempt && p.account.spend(costOf(size))
	if review && p.account.unspent() < 0 {
		e.fault(p, "it sent more than its credit")
		return
	}
	p.assembly.missing = size - len(part)
	if o := e.takePosted(c, key); o != nil && o.kind == opRecv {
		o.describe(p, key.Tag(), size, h.u32(atSignature))
		o.bind()
		o.offset = copy(o.buf, part)
		e.assemble(p, o)
	} else {
		entry := match.Entry{Key: key, Size: uint64(size), Signature: h.u32(atSignature)}
		if size > len(part) {
			entry.Flags = entryPartial
		}
		e.keepUnexpected(p, c, &entry, part, o)
	}
	if review {
		e.reviewCredit(p)
	}
}

// assemble completes a receive, or has the rest of the message's parts go to it.
func (e *Engine) assemble(p *peer, o *op) {
	if p.assembly.missing == 0 {
		e.complete(o)
		return
	}
	o.state = stateAssembling
	p.assembly.op = o
	p.assembly.entry = 0
}

func (e *Engine) partArrived(p *peer, part []byte) {
	a := &p.assembly
	if len(part) > a.missing {
		e.fault(p, "it sent more of a message than there is")
		return
	}
	a.missing -= len(part)
	e.waiters.bulk++
	switch o := a.op; {
	case o != nil:
		o.offset += copy(o.buf[o.offset:], part)
		if a.missing == 0 {
			a.op = nil
			e.complete(o)
		}
	case a.entry != 0:
		e.store.Append(&a.chain, part)
		entry := e.entries.At(a.entry)
		entry.Data = a.chain.Head
		if a.missing == 0 {
			entry.Flags &^= entryPartial
			a.entry = 0
		}
	}
}

// keepUnexpected stores a message that no receive has taken, for the matched
// probe that has if there is one.
func (e *Engine) keepUnexpected(p *peer, c *Comm, message *match.Entry, data []byte, claim *op) {
	var chain slab.Chain
	e.store.Append(&chain, data)
	r, queued := e.entryFor(p, message)
	entry := e.entries.At(r)
	if queued {
		entry.Flags = message.Flags | entrySeen
		entry.ID = message.ID
	} else if *entry = *message; e.checkpointer != nil {
		e.checkpointer.noteEntry(r, p.count.received)
	}
	entry.Data = chain.Head
	if entry.Flags&entryPartial != 0 {
		p.assembly.entry, p.assembly.chain = r, chain
	}
	p.account.hold(&e.credit, footprint(entry))
	if p.account.held > maxHeld {
		e.fault(p, fmt.Sprintf("it made this rank hold over %d bytes of unreceived messages", maxHeld))
	}
	switch {
	case queued:
	case claim != nil:
		e.claim(claim, r)
	case c.revoked && !c.exempt:
		e.discardMessage(c, r, refusedRevoked)
	case e.closer.begun:
		e.discardMessage(c, r, refusedClosed)
	case c.frozen() && (!c.removed || !c.posted.Empty() || len(c.probes) > 0):
		c.unexpected.Add(&e.entries, r)
	case c.removed && len(c.probes)+len(c.postponed) == 0:
		e.discardMessage(c, r, refusedRemoved)
	default:
		c.unexpected.Add(&e.entries, r)
		if len(c.probes) > 0 {
			e.showProbes(c, r)
		}
		if len(c.postponed) > 0 && !p.withdrawals.reserves(c) {
			e.resume(c)
		}
	}
}

// entryFor returns the entry for a message that is arriving. It is in a queue already
// if the message fills a hole.
func (e *Engine) entryFor(p *peer, message *match.Entry) (r slab.Ref, queued bool) {
	if e.replay != nil {
		return e.replay.entryFor(p, message)
	}
	return e.entries.New(), false
}

// footprint returns the memory that an unexpected message takes.
func footprint(entry *match.Entry) int {
	switch {
	case entry.Flags&(entryAbsorbed|entryHole) != 0:
	case entry.Flags&entryAnnounced == 0:
		return costOf(int(entry.Size))
	case entry.Data != 0:
		return costOf(regionSize)
	}
	return entryCost
}

func (e *Engine) senderOf(r slab.Ref) *peer { return e.peers.byRank[e.entries.At(r).Key.Source()] }

// found gives a queued message to a receive or a probe.
func (e *Engine) found(o *op, r slab.Ref) {
	if o.kind == opProbe {
		e.show(o, r)
		e.complete(o)
		return
	}
	o.comm.unexpected.Remove(&e.entries, r)
	if o.kind == opClaim {
		e.claim(o, r)
	} else {
		e.consume(o, r)
	}
}

func (e *Engine) show(o *op, r slab.Ref) {
	entry := e.entries.At(r)
	entry.Flags |= entrySeen
	o.describe(e.senderOf(r), entry.Key.Tag(), int(entry.Size), entry.Signature)
}

func (e *Engine) claim(o *op, r slab.Ref) {
	e.show(o, r)
	o.entry = r
	e.complete(o)
}

// consume receives a stored message that is in no queue.
func (e *Engine) consume(o *op, r slab.Ref) {
	e.show(o, r)
	o.bind()
	p := o.peer
	if k := e.checkpointer; k != nil {
		o.arrival = k.arrivals[r].order
	}
	switch entry := e.entries.At(r); {
	case e.replay != nil && e.replay.consumes(o, r):
	case entry.Flags&entryOrphaned != 0:
		o.err = p.orphanCause()
		o.status.Count = 0
		p.fate.told = true
		e.complete(o)
	case entry.Flags&entryAnnounced != 0:
		var where [regionSize]byte
		n := 0
		if entry.Data != 0 {
			n = regionSize
			e.store.Read(entry.Data, where[:])
		}
		e.accept(p, o, entry.ID, where[:n])
	case entry.Flags&entryAbsorbed != 0:
		e.checkpointer.consume(o, r)
	case entry.Flags&entryPartial != 0:
		o.offset = min(p.assembly.chain.Len, len(o.buf))
		e.store.Read(entry.Data, o.buf[:o.offset])
		e.assemble(p, o)
	default:
		e.store.Read(entry.Data, o.buf)
		e.complete(o)
	}
	e.freeMessage(p, r)
}

func (e *Engine) freeMessage(p *peer, r slab.Ref) {
	entry := e.entries.At(r)
	p.account.hold(&e.credit, -footprint(entry))
	if p.assembly.entry == r {
		p.assembly.entry = 0
	}
	if k := e.checkpointer; k != nil {
		k.forget(r)
		if e.replay != nil {
			e.replay.forget(r)
		}
	}
	e.store.FreeFrom(entry.Data)
	e.entries.Free(r)
	if a := &p.account; a.unspent() < a.low || a.held == 0 && a.borrowed > a.unspent() {
		e.reviewCredit(p)
	}
}

func (e *Engine) reviewCredit(p *peer) {
	if p.account.review(&e.credit) && p.lastPath != nil {
		e.answer(p, p.lastPath)
	}
	if p.room.wanted && p.gone == nil {
		e.giveRoom(p)
	}
}

// discardMessage drops a stored message that is in no queue, and tells a sender
// that still waits.
func (e *Engine) discardMessage(c *Comm, r slab.Ref, reason uint32) {
	p, entry := e.senderOf(r), e.entries.At(r)
	if entry.Flags&(entryAnnounced|entryOrphaned) == entryAnnounced {
		b := e.tell(p, kindRefuse)
		b.putU32(atSend, entry.ID)
		b.putU32(atReason, reason)
		if p.control.len > maxControl {
			e.fault(p, "it goes on announcing messages, and takes none of the refusals")
		}
	}
	if reason != refusedWithdrawn && entry.Flags&entryOrphaned == 0 {
		e.noteUnreceived(c, r)
	}
	e.freeMessage(p, r)
}

func (e *Engine) discardUnexpected(c *Comm, reason uint32) {
	if reason == refusedRemoved && len(c.postponed) > 0 {
		return
	}
	for r := range c.unexpected.All(&e.entries) {
		if e.entries.At(r).Flags&entryReserved == 0 {
			c.unexpected.Remove(&e.entries, r)
			e.discardMessage(c, r, reason)
		}
	}
}
