package pml

import (
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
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
	if r != 0 && (c.reserved == 0 || !e.store.Is(r, stored.Reserved)) {
		o.take(r)
		return
	}
	if o.rank != AnySource {
		o.peer = e.peers.get(int(key.Source()))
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
	if o.peer != nil {
		c.laneTo(o.rank, o.peer)
	}
	if o.kind == opProbe {
		c.probes = append(c.probes, o)
	} else {
		c.posted.Add(&o.place, key)
	}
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
	switch c, it := o.comm, func(other *op) bool { return other == o }; {
	case o.postponed:
		c.postponed = slices.DeleteFunc(c.postponed, it)
		o.postponed = false
	case o.kind == opProbe:
		c.probes = slices.DeleteFunc(c.probes, it)
	default:
		c.posted.Remove(&o.place)
	}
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
	case entry.Flags&stored.Announced != 0:
		var region wire.Region
		o.pull(entry.ID, store.Region(r, &region))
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
func (o *op) pull(send uint32, region *wire.Region) {
	o.state.Pull()
	if receive := o.peer.transfers.Receive(o, o.buf, send, region); receive != nil {
		o.extras().receive = receive
	}
}

// assemble completes a receive, or has the rest of the message's parts go to it.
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
	for i := 0; i < len(c.probes); {
		if o := c.probes[i]; o.key().Fits(message) {
			o.unpost()
			o.take(r)
		} else {
			i++
		}
	}
}
