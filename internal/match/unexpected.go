package match

import (
	"iter"

	"github.com/railyard-mpi/railyard/internal/slab"
)

// Unexpected holds the messages that wait for a receive. The caller makes and
// frees their entries. The zero value is empty.
type Unexpected struct{ queue }

// Add queues a message, whose key has no wildcard.
func (q *Unexpected) Add(t *Entries, r slab.Ref) { q.push(t, r, t.At(r)) }

// Remove takes a message out of the queue.
func (q *Unexpected) Remove(t *Entries, r slab.Ref) { q.remove(t, r, t.At(r)) }

// Find returns the oldest message that fits a receive, or 0. Since it is the
// oldest of all that fit, a wildcard starves no sender.
func (q *Unexpected) Find(t *Entries, receive Key) slab.Ref {
	if q.oldest == 0 {
		return 0
	}
	p := receive.pattern()
	if t.At(q.oldest).Key|wildcards[p&3] == receive {
		return q.oldest
	}
	return q.find(t, receive, p)
}

// With yields the messages that have a key without wildcards, alternately from
// the oldest and the newest end. The loop must stop if it changes the queue.
func (q *Unexpected) With(t *Entries, k Key) iter.Seq[slab.Ref] {
	return func(yield func(slab.Ref) bool) {
		if q.oldest == 0 {
			return
		}
		front := q.find(t, k, exact)
		for back := front; front != 0; {
			back = t.At(back).links[exact].prev
			if !yield(front) || back == front || !yield(back) {
				return
			}
			if front = t.At(front).links[exact].next; front == back {
				return
			}
		}
	}
}
