package cut

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
)

// An Envelope describes a message of a cut.
type Envelope struct {
	Pattern
	Size      int
	Signature uint32
}

// A Pattern is what a message is matched by, or what a receive asks for. Source is a member of Comm.
type Pattern struct {
	Comm        Comm
	Source, Tag int
}

// Any stands for the source or the tag of a receive that takes any.
const Any = -1

// A Receive has matched a message, and has not been reported.
type Receive interface {
	// Message describes the message, and gives its order from the Tracker, or 0 if it has none.
	Message() (m Envelope, order uint64)
	// Asked returns what the receive asked for.
	Asked() Pattern
	// Outcome reports whether the message is whole or never will be, and then why not.
	Outcome() (settled bool, err error)
	// Bytes returns the buffer that holds the message. If that does not hold all of it, it reports
	// false, and Refill must put the message into other memory.
	Bytes() ([]byte, bool)
	Refill(dst []byte)
}

// Stored is a stored message.
type Stored struct {
	Ref  stored.Ref
	Comm Comm
	// Claim is what the matched probe asked for that has taken it. It is zero if none has.
	Claim Pattern
}

// A message of a cut lies either with a receive, or in the store.
type message struct {
	Envelope
	order   uint64
	receive Receive
	ref     stored.Ref
	asked   Pattern // by what has taken it, if anything
}

func (m *message) String() string {
	return fmt.Sprintf("a message of %d bytes from rank %d with tag %d on communicator %s", m.Size, m.Source, m.Tag, m.Comm.Label())
}

// collect lists the messages of the cut in the order in which they arrived.
func (c *Cut) collect(x *expected, saves func(Comm) bool) error {
	for _, r := range c.host.Receives() {
		envelope, order := r.Message()
		c.messages = append(c.messages, message{Envelope: envelope, order: order, receive: r, asked: r.Asked()})
	}
	store := c.tracker.store
	for s := range c.host.Stored() {
		entry, arrival, source := store.At(s.Ref), c.tracker.arrivals[s.Ref], store.Source(s.Ref)
		if store.Is(s.Ref, stored.Orphaned) && x.counts[source] == 0 {
			continue // it is lost with a rank outside the cut
		}
		if arrival.count > x.counts[source] {
			continue // it was sent after its sender's cut
		}
		envelope := Envelope{Pattern{s.Comm, s.Comm.RankOf(source), int(entry.Key.Tag())}, int(entry.Size), entry.Signature}
		c.messages = append(c.messages, message{Envelope: envelope, order: arrival.order, ref: s.Ref, asked: s.Claim})
	}
	slices.SortStableFunc(c.messages, func(a, b message) int { return cmp.Compare(a.order, b.order) })
	return c.savable(saves)
}

// savable returns why the messages could not be put back as they are, if so.
func (c *Cut) savable(saves func(Comm) bool) error {
	// fitting counts, for each possible receive, the messages of unknown order that fit it.
	fitting := make(map[Pattern]int)
	for i := range c.messages {
		m := &c.messages[i]
		if !saves(m.Comm) {
			return errs.Invalid("%v is waiting, and that communicator is not protected", m)
		}
		if m.order > c.tracker.guessed {
			continue
		}
		for _, source := range [...]int{m.Source, Any} {
			for _, tag := range [...]int{m.Tag, Any} {
				fitting[Pattern{m.Comm, source, tag}]++
			}
		}
	}
	for i := range c.messages {
		if m := &c.messages[i]; m.order <= c.tracker.guessed && fitting[m.asked] > 1 {
			return errs.Invalid("%v and another like it met their receives before checkpointing began; wait for those first", m)
		}
	}
	return nil
}

// holds reports whether a stored message of the cut is still there. Once absorb has run, only
// revoking its communicator takes it away.
func (c *Cut) holds(m *message) bool { return c.tracker.Order(m.ref) == m.order }

// settled reports whether a message is whole, or never will be.
func (c *Cut) settled(m *message) bool {
	switch t := c.tracker; {
	case m.receive != nil:
		settled, _ := m.receive.Outcome()
		return settled
	case !c.holds(m), t.store.Is(m.ref, stored.Orphaned):
		return true
	case t.store.Is(m.ref, stored.Absorbed):
		return !t.absorbed[m.ref].pulling
	}
	return !c.tracker.store.Is(m.ref, stored.Partial)
}

// loss returns why a settled message cannot be read, if so.
func (c *Cut) loss(m *message) error {
	var cause error
	switch store := c.tracker.store; {
	case c.over():
		return errs.Invalid("the cut is over")
	case m.receive != nil:
		_, cause = m.receive.Outcome()
	case !c.holds(m):
		cause = m.Comm.Broken()
	case store.Is(m.ref, stored.Orphaned):
		cause = c.host.OrphanCause(store.Source(m.ref))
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
