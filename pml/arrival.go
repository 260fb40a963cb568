package pml

import (
	"fmt"

	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file takes a message from its first frame to its receive: at once if that is posted, and
// otherwise by way of the queue of unexpected messages. match.go is the other half.

// A receiver is the receiving side of a peer.
type receiver struct {
	lanes    heardLanes
	assembly assembly
	waiting  int // the receives and probes that name the peer
	polled   int // the health ticks for which a failed Iprobe counts as waiting
	// reserved holds the messages that wait for the peer's last word, by its names for them.
	reserved map[uint32]reservation
	// unsupplied holds the stored announcements whose bytes the peer may yet send unasked.
	unsupplied stored.Names
	// arrived counts the peer's messages on lanes that have been forgotten. Once there is a
	// checkpointer it counts them all.
	arrived   uint64
	messaged  bool // any has come
	wantsRoom bool // it has asked for room for announcements, and has had none
}

// An assembly is the pipelined message that a peer is in the middle of. Its fragments go to a
// receive, or else to a stored message, or else nowhere.
type assembly struct {
	missing int
	op      *op
	message stored.Ref
	chain   slab.Chain
}

// An arrival is a message whose first frame is being acted on.
type arrival struct {
	peer      *peer
	comm      *Comm
	key       match.Key
	size      int
	signature uint32
	arrivalAttachments
}

// open checks and counts a message's envelope. It reports false if the peer has broken the protocol.
func (a *arrival) open(p *peer, m wire.Envelope, size int) bool {
	a.peer = p
	a.key = match.KeyOf(uint32(p.rank), m.Tag&^wire.Logged)
	a.size, a.signature = size, m.Signature
	if m.Tag&wire.Logged != 0 {
		if !a.openLogged(m) {
			return false
		}
	} else {
		l := *p.lanes.slot(CommID(m.Comm))
		if l.comm.id != CommID(m.Comm) || l == &noLane {
			l = p.openLane(CommID(m.Comm), m.Number)
			if l == nil {
				return false
			}
		}
		if m.Number != l.received || p.assembly.missing > 0 {
			p.Fault("it sent a message out of turn, or with a bad tag")
			return false
		}
		l.received++
		a.comm = l.comm
	}
	p.e.counters.received++
	a.onArrival()
	return true
}

// commOf returns the communicator on which the peer has sent, or nil if it cannot have.
func (p *peer) commOf(id CommID) *Comm {
	c := p.e.comms.findOrAdd(id)
	if c == nil || c.added && c.rankOf(p.rank) == Undefined {
		p.Fault("it sent on a communicator that cannot be its own")
		return nil
	}
	p.messaged = true
	return c
}

func (p *peer) openLane(id CommID, number uint64) *lane {
	c := p.commOf(id)
	if c == nil {
		return nil
	}
	l := c.lane(p)
	if !l.heard {
		// This may be a straggler on a communicator long since forgotten.
		l.heard = true
		l.received, l.firstHeard = number, number
	}
	*p.lanes.slot(id) = l
	return l
}

// takePosted returns the receive or the matched probe that the message goes to, or nil. A receive
// has been described and bound.
func (a *arrival) takePosted() *op {
	o, decided := a.predestined()
	if !decided {
		posted := a.comm.posted.Find(a.key)
		if posted == nil {
			return nil
		}
		o = posted.Owner
		a.onMatch(o)
		o.unpost()
	}
	if o != nil && o.kind == opRecv {
		o.describe(a.peer, a.key.Tag(), a.size, a.signature)
		o.bind()
	}
	return o
}

func (p *peer) firstFragmentArrived(m wire.First, fragment []byte) {
	if m.Size > maxExempt || m.Size <= uint64(len(fragment)) {
		p.Fault("it began a message of an impossible size")
		return
	}
	p.messageArrived(m.Envelope, int(m.Size), fragment)
}

// messageArrived takes an eager message, or the first fragment of a pipelined one.
func (p *peer) messageArrived(m wire.Envelope, size int, fragment []byte) {
	var a arrival
	if !a.open(p, m, size) {
		return
	}
	review, paid := a.pay()
	if !paid {
		return
	}
	p.assembly.missing = size - len(fragment)
	switch o := a.takePosted(); {
	case o != nil && o.kind == opRecv:
		o.offset = o.store(0, fragment)
		o.assemble()
	case size > len(fragment):
		a.store(stored.Partial, 0, fragment, o)
	default:
		a.store(0, 0, fragment, o)
	}
	if review {
		p.reviewCredit()
	}
}

// pay takes the credit for a message whose bytes have come unasked, unless the peer has broken
// the protocol. review says that its credit is to be reviewed once the message has been dealt with.
func (a *arrival) pay() (review, paid bool) {
	if a.comm.exempt {
		return false, true
	}
	return a.peer.pay(a.size)
}

func (p *peer) pay(size int) (review, paid bool) {
	account := &p.account
	account.Spend(credit.Cost(size))
	if account.Unspent() < 0 {
		p.Fault("it sent more than its credit")
		return false, false
	}
	return account.LowAfter(0), true
}

// synchronousArrived takes an announcement that has brought its message along.
func (p *peer) synchronousArrived(m wire.Synchronous, payload []byte) {
	var a arrival
	if !a.open(p, m.Envelope, len(payload)) {
		return
	}
	review, paid := a.pay()
	if !paid {
		return
	}
	if o := a.takePosted(); o != nil && o.kind == opRecv {
		o.store(0, payload)
		p.transfers.Received(o, m.Send)
	} else {
		a.store(stored.Announced|stored.Carried, m.Send, payload, o)
	}
	if review {
		p.reviewCredit()
	}
}

func (p *peer) fragmentArrived(fragment []byte) {
	a := &p.assembly
	if len(fragment) > a.missing {
		p.Fault("it sent more of a message than there is")
		return
	}
	a.missing -= len(fragment)
	p.e.counters.steps++
	switch o := a.op; {
	case o != nil:
		o.offset += o.store(o.offset, fragment)
		if a.missing == 0 {
			a.op = nil
			o.complete()
		}
	case a.message != 0:
		p.e.store.Append(a.message, &a.chain, fragment, a.missing == 0)
		if a.missing == 0 {
			a.message = 0
		}
	}
}

// fitsMessage reports whether b is one offer, with no more keys than a message of that size may have.
func fitsMessage(b []byte, size uint64) bool {
	offer, rest, ok := wire.NextKeys(b)
	return ok && len(rest) == 0 && offer.Rails().Len() <= wire.MostKeys(size)
}

func (p *peer) announcementArrived(m transfer.Announcement, payload []byte) {
	offer, whole := m.Unspill(payload)
	if !whole || m.Size > transfer.MaxSize || len(offer) != 0 && !fitsMessage(offer, m.Size) {
		p.Fault("it announced an impossible message")
		return
	}
	var a arrival
	if !a.open(p, m.Envelope, int(m.Size)) {
		return
	}
	m.Offer = offer
	if o := a.takePosted(); o == nil || o.kind != opRecv {
		p.transfers.Unexpected(m)
		a.store(stored.Announced, m.Send, offer, o)
	} else {
		o.state.Pull()
		o.pulls(p.transfers.Expected(o, o.buf, m))
	}
	if p.account.LowAfter(0) {
		p.reviewCredit() // perhaps it was announced for want of credit
		if a.size <= p.conn.Limits().Pipeline && p.account.Unspent() < credit.Cost(a.size) {
			p.logLimit()
		}
	}
}

// store keeps a message that no receive has taken. claim is the matched probe that has taken it,
// or nil. send is the sender's name for a message that is announced.
func (a *arrival) store(flags uint8, send uint32, data []byte, claim *op) {
	p, c, e := a.peer, a.comm, a.peer.e
	entry := match.Entry{Key: a.key, Size: uint64(a.size), Signature: a.signature, ID: send, Flags: flags}
	var chain slab.Chain
	r := a.hole(&entry)
	queued := r != 0
	if queued {
		chain = e.store.Fill(r, &entry, data)
	} else {
		r, chain = e.store.Add(&entry, data)
	}
	a.onStore(r, queued)
	if flags == stored.Announced && a.size <= p.conn.Limits().Pipeline {
		p.unsupplied.Add(send, r)
	}
	if flags&stored.Partial != 0 {
		p.assembly.message, p.assembly.chain = r, chain
	}
	if p.account.Held() > credit.MaxHeld {
		p.Fault(fmt.Sprintf("it made this rank hold over %d bytes of unreceived messages", credit.MaxHeld))
	}
	switch {
	case queued:
	case claim != nil:
		claim.claim(r)
	default:
		c.enqueue(p, r)
	}
}

// enqueue puts a stored message in the queue, unless nothing can ever receive it.
func (c *Comm) enqueue(from *peer, r stored.Ref) {
	e := c.e
	switch {
	case c.revoked && !c.exempt:
		c.discard(r, wire.RefusedRevoked)
	case e.closer.begun:
		c.discard(r, wire.RefusedClosed)
	case c.frozen() && (!c.removed || !c.posted.Empty() || !c.probes.Empty()):
		c.unexpected.Add(&e.store.Entries, r)
	case c.removed && c.probes.Empty() && len(c.postponed) == 0:
		c.discard(r, wire.RefusedRemoved)
	default:
		c.unexpected.Add(&e.store.Entries, r)
		if !c.probes.Empty() {
			c.showProbes(r)
		}
		if len(c.postponed) > 0 && !from.reserves(c) {
			c.resume()
		}
	}
}

// free forgets a stored message of the peer's that is in no queue.
func (p *peer) free(r stored.Ref) {
	if p.assembly.message == r {
		p.assembly.message = 0
	}
	p.unsupplied.Remove(p.e.store.At(r).ID, r)
	p.e.onFree(r)
	p.e.store.Free(r)
	if p.account.Unsettled() {
		p.reviewCredit()
	}
}

// maxControl is the most frames that wait for a peer: an answer to each of its announcements,
// and a withdrawal of each of this rank's.
const maxControl = 2 * credit.MaxAnnounced

// discard drops a stored message that is in no queue, and tells a sender that still waits.
func (c *Comm) discard(r stored.Ref, reason wire.Refusal) {
	store := &c.e.store
	p, orphaned := c.e.peers.byRank[store.Source(r)], store.Is(r, stored.Orphaned)
	if store.Is(r, stored.Announced) && !orphaned {
		p.conn.Queue(wire.Refuse{Send: store.At(r).ID, Reason: reason}.Encode())
		if p.conn.Queued() > maxControl {
			p.Fault("it goes on announcing messages, and takes none of the refusals")
		}
	}
	if reason != wire.RefusedWithdrawn && !orphaned {
		c.e.closer.noteUnreceived(c, p, r)
	}
	p.free(r)
}

// dequeue is discard for a message that is queued.
func (c *Comm) dequeue(r stored.Ref, reason wire.Refusal) {
	c.unexpected.Remove(&c.e.store.Entries, r)
	c.discard(r, reason)
}

// discardUnexpected drops the queued messages, but for those that a reservation spares for now.
func (c *Comm) discardUnexpected(reason wire.Refusal) {
	if reason == wire.RefusedRemoved && len(c.postponed) > 0 {
		return
	}
	for r := range c.queued() {
		if !c.e.store.Is(r, stored.Reserved) {
			c.dequeue(r, reason)
		}
	}
}
