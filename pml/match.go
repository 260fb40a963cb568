package pml

import (
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file takes a receive or a probe to its message: at once if that is stored, and otherwise
// by way of the queue of those that are posted. arrival.go is the other half.

// key returns what a receive or a probe asks for. The matcher knows a sender by
// its rank in the job, which is the only rank that an early message has.
func (o *op) key() match.Key {
	source := uint32(match.Any)
	if o.rank != AnySource {
		source = uint32(o.comm.member(o.rank))
	}
	return match.KeyOf(source, tagKey(o.tag))
}

func tagKey(tag int) uint32 {
	if tag == AnyTag {
		return match.Any
	}
	return uint32(tag)
}

// match gives a receive or a probe the first message that fits. If there is none it has the op
// wait for one, or fails it if err is not nil.
func (o *op) match(err error) {
	e, c, key := o.e, o.comm, o.key()
	r := c.unexpected.Find(&e.store.Entries, key)
	if c.reserved > 0 && err == nil && o.mustPostpone(r) {
		o.postpone(key)
		return
	}
	if o.rank != AnySource {
		o.peer = e.peers.get(int(key.Source()))
	}
	if r != 0 && (c.reserved == 0 || !e.store.Is(r, stored.Reserved)) {
		o.nameLane()
		o.take(r)
		return
	}
	if err == nil {
		err = o.hopeless()
	}
	if err != nil {
		o.fail(err)
		return
	}
	o.state.Post()
	o.countWaiter(1)
	o.nameLane()
	o.queue().Add(&o.place, key)
}

// nameLane lets the next receive or probe that names the same source take the fast path.
func (o *op) nameLane() {
	if o.rank != AnySource && o.peer.gone() == nil {
		o.comm.laneTo(o.rank, o.peer)
	}
}

// queue returns where a receive or a probe waits for its message.
func (o *op) queue() *match.Posted[*op] {
	if o.kind == opProbe {
		return &o.comm.probes
	}
	return &o.comm.posted
}

// hopeless returns why a receive or a probe is not to wait for a message, if so.
func (o *op) hopeless() error {
	switch {
	case o.rank == AnySource && o.comm.failed.Any() && !o.discards:
		return o.comm.unacknowledgedFailure()
	case o.rank != AnySource && o.peer.gone() != nil && !o.outlives(o.peer.gone()):
		return o.peer.gone()
	}
	return nil
}

// countWaiter keeps track of whom this rank waits for, so that their paths are probed.
func (o *op) countWaiter(n int) {
	if o.rank == AnySource {
		o.e.comms.wildcards += n
	} else {
		o.peer.waiting += n
	}
}

// unpost takes a waiting receive or probe out of its communicator.
func (o *op) unpost() {
	o.countWaiter(-1)
	if !o.postponed {
		o.queue().Remove(&o.place)
		return
	}
	o.comm.postponed = slices.DeleteFunc(o.comm.postponed, func(other *op) bool { return other == o })
	o.postponed = false
}

// take gives a queued message to a receive or a probe.
func (o *op) take(r stored.Ref) {
	if o.kind == opProbe {
		o.see(r)
		o.complete()
		return
	}
	o.comm.unexpected.Remove(&o.e.store.Entries, r)
	if o.kind == opClaim {
		o.claim(r)
	} else {
		o.consume(r)
	}
}

// see describes a stored message to an op. From then on its sender cannot withdraw it.
func (o *op) see(r stored.Ref) {
	entry := o.e.store.At(r)
	entry.Flags |= stored.Seen
	o.describe(o.e.peers.byRank[entry.Key.Source()], entry.Key.Tag(), int(entry.Size), entry.Signature)
}

func (o *op) claim(r stored.Ref) {
	o.see(r)
	o.claimed = r
	o.complete()
}

// consume receives a stored message that is in no queue.
func (o *op) consume(r stored.Ref) {
	o.see(r)
	o.bind()
	store, p := &o.e.store, o.peer
	switch entry := store.At(r); {
	case o.onConsume(r):
	case entry.Flags&stored.Orphaned != 0:
		o.err = p.orphanCause()
		o.status.Count = 0
		p.told = true
		o.complete()
	case entry.Flags&stored.Carried != 0:
		store.Read(r, o.buf)
		p.transfers.Received(o, entry.ID)
	case entry.Flags&stored.Announced != 0:
		o.pull(entry.ID, store.Offer(r))
	case entry.Flags&stored.Partial != 0:
		o.offset = min(p.assembly.chain.Len, len(o.buf))
		store.Read(r, o.buf[:o.offset])
		o.assemble()
	default:
		store.Read(r, o.buf)
		o.complete()
	}
	p.free(r)
}

// pull has package transfer move the announced message that a receive has matched.
func (o *op) pull(send uint32, offer wire.Keys) {
	o.state.Pull()
	o.pulls(o.peer.transfers.Receive(o, o.buf, send, offer))
}

// pulls takes the op's transfer, which is nil if that is over already.
func (o *op) pulls(receive *transfer.Receive) {
	if receive != nil {
		o.extras().receive = receive
	}
}

// assemble completes a receive, or has the rest of the message's fragments go to it.
func (o *op) assemble() {
	a := &o.peer.assembly
	if a.missing == 0 {
		o.complete()
		return
	}
	o.state.Assemble()
	a.op, a.message = o, 0
}

// offer gives a queued message to the receive or the probes that wait for it, if any.
func (c *Comm) offer(r stored.Ref) {
	if posted := c.posted.Find(c.e.store.At(r).Key); posted != nil {
		posted.Owner.unpost()
		posted.Owner.take(r)
	} else {
		c.showProbes(r)
	}
}

// showProbes answers the probes that wait for a message like the new one.
func (c *Comm) showProbes(r stored.Ref) {
	message := c.e.store.At(r).Key
	for probe := c.probes.Find(message); probe != nil; probe = c.probes.Find(message) {
		probe.Owner.unpost()
		probe.Owner.take(r)
	}
}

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
			c.noteGap(p)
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

// noteGap records that a sender has taken a message back, for the port to tell a collective.
func (c *Comm) noteGap(sender *peer) {
	if c.isCollective() {
		c.gaps.Set(uint(sender.rank))
	}
}

// unseenAnnouncement finds a queued announcement that the program knows nothing of, if there is one.
func (p *peer) unseenAnnouncement(m wire.Withdraw) (*Comm, stored.Ref) {
	store, c := &p.e.store, p.e.comms.find(CommID(m.Comm))
	if c == nil || m.Tag > MaxTag {
		return nil, 0
	}
	for r := range c.unexpected.With(&store.Entries, match.KeyOf(uint32(p.rank), m.Tag)) {
		if entry := store.At(r); entry.Flags&^stored.Carried == stored.Announced && entry.ID == m.Send {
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
	if m.Retracted {
		held.comm.noteGap(p)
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
