package pml

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// An absorbed is the payload of a queued message that lies in a Room: one that a
// cut has pulled from its sender, or that has come from a checkpoint.
type absorbed struct {
	buf  []byte
	free func()
	// users counts its entry, its pull and its readers.
	users int

	pulling bool
	entry   slab.Ref // 0 once the message has left the queue
	taker   *op      // the receive that it met while it was being pulled
}

type absorbedTable map[slab.Ref]*absorbed

func (a *absorbed) drop() {
	a.users--
	if a.users == 0 && a.free != nil {
		a.free()
	}
}

// absorb starts to pull each message of the cut that has only been announced.
// Until then its sender can withdraw it, and it leaves the cut.
func (c *Cut) absorb(room Room) error {
	k, e := c.k, c.k.e
	for i := range c.messages {
		m := &c.messages[i]
		if m.op != nil || !k.holds(m) || e.entries.At(m.entry).Flags&(entryAnnounced|entryOrphaned) != entryAnnounced {
			continue
		}
		e.unlock()
		buf, free, err := room.take(m.Size)
		e.enter()
		if err != nil {
			return fmt.Errorf("there is no room for %v: %w", m, err)
		}
		a := &absorbed{buf: buf, free: free, users: 1}
		if !c.over && k.holds(m) && e.entries.At(m.entry).Flags&entryOrphaned == 0 {
			k.pull(m, a)
		}
		a.drop()
		if c.over {
			return c.k.e.closer.closed()
		}
	}
	c.messages = slices.DeleteFunc(c.messages, func(m captured) bool { return m.op == nil && !k.holds(&m) && m.Comm.broken == nil })
	return nil
}

// pull receives an announced message on behalf of its own entry, which keeps its
// place in the queue. To the sender it is a receive like any other.
func (k *Checkpointer) pull(m *captured, a *absorbed) {
	e := k.e
	p, entry := e.senderOf(m.entry), e.entries.At(m.entry)
	var offer []byte
	if entry.Data != 0 {
		offer = make([]byte, regionSize)
		e.store.Read(entry.Data, offer)
	}
	p.account.hold(&e.credit, entryCost-footprint(entry))
	e.store.FreeFrom(entry.Data)
	entry.Flags, entry.Data = entryAbsorbed, 0
	a.entry = m.entry
	a.pulling = true
	a.users = a.users + 2
	k.absorbed[m.entry] = a

	o := e.newOp(opRecv, e.comms.system, p.rank, m.Tag)
	o.peer = p
	o.buf = a.buf
	o.detached = true
	o.extras().then = func(Status, error) { k.pulled(a, o.err) }
	e.accept(p, o, entry.ID, offer)
}

func (k *Checkpointer) pulled(a *absorbed, err error) {
	a.pulling = false
	switch o := a.taker; {
	case o != nil && err != nil:
		k.e.fail(o, err)
	case o != nil:
		copy(o.buf, a.buf)
		k.e.complete(o)
	case err != nil && a.entry != 0:
		k.e.entries.At(a.entry).Flags |= entryOrphaned
	}
	a.drop()
}

// consume gives an absorbed message to its receive. It is still being pulled only
// if its cut was given up.
func (k *Checkpointer) consume(o *op, r slab.Ref) {
	if a := k.absorbed[r]; a.pulling {
		o.state, a.taker = stateAbsorbing, o
	} else {
		copy(o.buf, a.buf)
		k.e.complete(o)
	}
}

// forget hears that an entry is being freed.
func (k *Checkpointer) forget(r slab.Ref) {
	k.arrivals[r] = arrival{}
	if k.e.entries.At(r).Flags&entryAbsorbed != 0 {
		a := k.absorbed[r]
		delete(k.absorbed, r)
		a.entry = 0
		a.drop()
	}
}
