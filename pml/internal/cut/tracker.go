package cut

import (
	"github.com/railyard-mpi/railyard/pml/internal/stored"
)

// A Tracker notes the order in which messages arrive, so that a cut can list them in it. It also
// owns the payloads of the messages that are stored.Absorbed.
type Tracker struct {
	store *stored.Messages

	clock    uint64    // counts the messages that have arrived
	arrivals []arrival // by stored.Ref
	absorbed map[stored.Ref]*Payload
	// guessed is the last order that is not known to be true: that of a message which a receive
	// or a matched probe took before there was a tracker.
	guessed uint64
	saved   uint64 // the order of the last message that has been captured
}

// An arrival is what the tracker knows of a stored message.
type arrival struct {
	order uint64 // among all messages; 0 once the message has been freed
	// count is among those from its sender, from 1. It is 0 if the message came before the
	// tracker, from a checkpoint, or from an earlier incarnation.
	count uint64
}

// NewTracker takes stock of the messages that have arrived so far: those that matched probes
// have claimed, and those that are queued, in the order of their queues.
func NewTracker(store *stored.Messages, claimed, queued []stored.Ref) *Tracker {
	t := &Tracker{store: store, absorbed: make(map[stored.Ref]*Payload)}
	for _, r := range claimed {
		t.Stored(r, 0)
	}
	t.guessed = t.clock
	for _, r := range queued {
		t.Stored(r, 0)
	}
	return t
}

// Matched hears that a message has gone straight to a receive, and returns its order.
func (t *Tracker) Matched() (order uint64) {
	t.clock++
	return t.clock
}

// Stored hears that a message has been stored. count is its place among those from its
// sender, from 1, or 0 if its sender does not count it.
func (t *Tracker) Stored(r stored.Ref, count uint64) {
	if missing := int(r) + 1 - len(t.arrivals); missing > 0 {
		t.arrivals = append(t.arrivals, make([]arrival, missing)...)
	}
	t.arrivals[r] = arrival{t.Matched(), count}
}

// Order returns a stored message's order.
func (t *Tracker) Order(r stored.Ref) uint64 { return t.arrivals[r].order }

// Captured reports whether a checkpoint has a stored message.
func (t *Tracker) Captured(r stored.Ref) bool { return t.Order(r) <= t.saved }

// Outlived hears that a stored message's sender is being replaced by one that counts afresh.
func (t *Tracker) Outlived(r stored.Ref) { t.arrivals[r].count = 0 }

// Freed hears that a stored message is being freed.
func (t *Tracker) Freed(r stored.Ref) {
	t.arrivals[r] = arrival{}
	if t.store.Is(r, stored.Absorbed) {
		p := t.absorbed[r]
		delete(t.absorbed, r)
		p.message = 0
		p.Drop()
	}
}
