package pml

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// An Envelope describes a message of a cut.
type Envelope struct {
	// Comm is a communicator, or its Collective.
	Comm *Comm
	// Source is the sender's rank in Comm.
	Source, Tag int
	// Size is in bytes, and Signature that of the sender's layout.
	Size      int
	Signature uint32
}

// A captured is a message of a cut, which lies either with a receive that had
// matched it, or in an entry.
type captured struct {
	Envelope
	order uint64
	op    *op
	entry slab.Ref
	asked Envelope // the Comm, Source and Tag of what has taken it, if anything
}

func (o *op) asked() Envelope { return Envelope{Comm: o.comm, Source: o.rank, Tag: o.tag} }

func (m *captured) String() string {
	return fmt.Sprintf("a message of %d bytes from rank %d with tag %d on communicator %s", m.Size, m.Source, m.Tag, m.Comm.label())
}

// collect lists the messages of the cut in the order in which they arrived.
func (c *Cut) collect(x *expected, saves func(*Comm) bool) error {
	k, e := c.k, c.k.e
	stored := func(comm *Comm, r slab.Ref, asked Envelope) {
		entry, p := e.entries.At(r), e.senderOf(r)
		if entry.Flags&entryOrphaned != 0 && x.counts[p] == 0 || k.arrivals[r].count > x.counts[p] {
			return // it is lost with a rank outside the cut, or comes after its sender's
		}
		envelope := Envelope{comm, comm.rankOf(p.rank), int(entry.Key.Tag()), int(entry.Size), entry.Signature}
		c.messages = append(c.messages, captured{Envelope: envelope, order: k.arrivals[r].order, entry: r, asked: asked})
	}
	for _, o := range c.frozen {
		envelope := Envelope{o.comm, o.status.Source, o.status.Tag, o.stored(), o.status.Signature}
		c.messages = append(c.messages, captured{Envelope: envelope, order: o.arrival, op: o, asked: o.asked()})
	}
	for _, o := range e.ops.all {
		if o.holdsMessage() && o.comm.inCut() {
			stored(o.comm, o.entry, o.asked())
		}
	}
	for _, comm := range e.comms.sorted() {
		// Nothing can receive what a failed collective has left behind.
		if comm.inCut() && (comm.id&planeBits != planeCollective || !comm.failed.Any()) {
			for r := range comm.unexpected.All(&e.entries) {
				stored(comm, r, Envelope{})
			}
		}
	}
	slices.SortStableFunc(c.messages, func(a, b captured) int { return cmp.Compare(a.order, b.order) })
	return c.savable(saves)
}

func (c *Cut) savable(saves func(*Comm) bool) error {
	// fitting counts, for each possible receive, the messages of unknown order that fit it.
	fitting := make(map[Envelope]int)
	for i := range c.messages {
		m := &c.messages[i]
		if !m.Comm.added || saves != nil && !saves(m.Comm) {
			return invalid("%v is waiting, and that communicator is not protected", m)
		}
		if m.order > c.k.guessed {
			continue
		}
		for _, source := range [...]int{m.Source, AnySource} {
			for _, tag := range [...]int{m.Tag, AnyTag} {
				fitting[Envelope{Comm: m.Comm, Source: source, Tag: tag}]++
			}
		}
	}
	for i := range c.messages {
		if m := &c.messages[i]; m.order <= c.k.guessed && fitting[m.asked] > 1 {
			return invalid("%v and another like it met their receives before checkpointing began; wait for those first", m)
		}
	}
	return nil
}

// holds reports whether a captured entry is still there. Once absorb has
// run, only revoking its communicator takes it away.
func (k *Checkpointer) holds(m *captured) bool { return k.arrivals[m.entry].order == m.order }

// settled reports whether a message is whole, or never will be.
func (k *Checkpointer) settled(m *captured) bool {
	switch {
	case m.op != nil:
		return m.op.state == stateFrozen
	case !k.holds(m):
		return true
	}
	flags := k.e.entries.At(m.entry).Flags
	return flags&entryOrphaned != 0 || flags&entryPartial == 0 && (flags&entryAbsorbed == 0 || !k.absorbed[m.entry].pulling)
}

// loss returns why a settled message cannot be read, if so.
func (c *Cut) loss(m *captured) error {
	var cause error
	switch e := c.k.e; {
	case c.over:
		return invalid("the cut is over")
	case m.op != nil:
		cause = m.op.err
	case !c.k.holds(m):
		cause = m.Comm.broken
	case e.entries.At(m.entry).Flags&entryOrphaned != 0:
		cause = e.senderOf(m.entry).orphanCause()
	}
	if cause != nil {
		return fmt.Errorf("%v is lost: %w", m, cause)
	}
	return nil
}

func (c *Cut) intact() error {
	for i := range c.messages {
		if err := c.loss(&c.messages[i]); err != nil {
			return err
		}
	}
	return nil
}

// Capture calls save for each message of the cut, in the order in which they
// arrived, and stops at its first error. save must not change or keep payload.
// The messages stay where they are, and are received as usual after Resume.
func (c *Cut) Capture(save func(m Envelope, payload []byte) error) error {
	e := c.k.e
	var scratch []byte
	for i := range c.messages {
		m := &c.messages[i]
		e.lock()
		if err := c.loss(m); err != nil {
			e.unlock()
			return e.errorOf("capture", err)
		}
		c.k.saved = max(c.k.saved, m.order)
		payload, held, err := c.k.payload(m, &scratch)
		e.unlock()
		if err == nil {
			err = save(m.Envelope, payload)
		}
		if held != nil {
			e.lock()
			held.drop()
			e.unlock()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// payload returns a message's bytes, from where they lie if that is one piece.
// The caller drops held, if there is one, when it has read them.
func (k *Checkpointer) payload(m *captured, scratch *[]byte) (payload []byte, held *absorbed, err error) {
	if o := m.op; o != nil && (o.refill == nil || !o.notified) {
		return o.buf[:m.Size], nil, nil
	}
	if a := k.absorbed[m.entry]; a != nil {
		a.users++
		return a.buf, a, nil
	}
	if len(*scratch) < m.Size {
		if *scratch, err = allocHeap(m.Size); err != nil {
			return nil, nil, fmt.Errorf("there is no room for %v: %w", m, err)
		}
	}
	payload = (*scratch)[:m.Size]
	if m.op != nil {
		m.op.refill(payload)
	} else {
		k.e.store.Read(k.e.entries.At(m.entry).Data, payload)
	}
	return payload, nil, nil
}

// Restore queues saved messages, all or none, as if they had just arrived in that
// order. It has read fill in the payload of each in turn. No rank may send anything
// new until all have restored.
func (k *Checkpointer) Restore(messages []Envelope, room Room, read func(i int, payload []byte) error) error {
	e := k.e
	payloads, err := k.load(messages, room, read)
	e.enter()
	if err == nil {
		err = k.requeue(messages, payloads)
	}
	for _, a := range payloads {
		a.drop()
	}
	e.unlock()
	if err != nil {
		return e.errorOf("restore", err)
	}
	return nil
}

// Restarted calls the Restart hooks. A checkpointer calls it when every rank has
// restored.
func (k *Checkpointer) Restarted() {
	for _, h := range k.currentHooks() {
		if h.Restart != nil {
			h.Restart()
		}
	}
}

func (k *Checkpointer) load(messages []Envelope, room Room, read func(int, []byte) error) (payloads []*absorbed, err error) {
	for i, m := range messages {
		if m.Comm == nil || m.Comm.e != k.e || uint(m.Source) >= uint(m.Comm.size) || uint(m.Tag) > MaxTag || uint(m.Size) > maxMessage {
			return payloads, invalid("message %d has a communicator, a source, a tag or a size that cannot be", i)
		}
		a := &absorbed{users: 1}
		if a.buf, a.free, err = room.take(m.Size); err != nil {
			return payloads, fmt.Errorf("there is no room for a message of %d bytes: %w", m.Size, err)
		}
		payloads = append(payloads, a)
		if err := read(i, a.buf); err != nil {
			return payloads, err
		}
	}
	return payloads, nil
}

func (k *Checkpointer) requeue(messages []Envelope, payloads []*absorbed) error {
	e := k.e
	if e.cut != nil {
		return invalid("a cut is being taken")
	}
	for _, m := range messages {
		if p := e.peer(m.Comm.member(m.Source)); m.Comm.broken != nil || e.peers.byRank[p.rank] == nil {
			return cmp.Or(m.Comm.broken, p.gone)
		}
	}
	for i, m := range messages {
		p, a := e.peer(m.Comm.member(m.Source)), payloads[i]
		a.entry = e.entries.New()
		*e.entries.At(a.entry) = match.Entry{
			Key: match.KeyOf(uint32(p.rank), uint32(m.Tag)), Size: uint64(m.Size), Signature: m.Signature, Flags: entryAbsorbed,
		}
		a.users++
		k.absorbed[a.entry] = a
		k.noteEntry(a.entry, 0)
		p.account.hold(&e.credit, entryCost)
		m.Comm.unexpected.Add(&e.entries, a.entry)
		e.offer(m.Comm, a.entry)
	}
	e.sendDue()
	return nil
}
