package match

import (
	"iter"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// An Entry is an unexpected message. It fills one cache line, because a
// flooded rank holds one for each message.
type Entry struct {
	Key Key
	// These are the caller's own.
	Size      uint64
	ID        uint32
	Signature uint32
	Data      slab.Ref
	Flags     uint8

	indexed uint8 // bit p is set if the entry is in the index of pattern p
	// links[p] is the entry's place in a ring of those that are alike under
	// pattern p. Under anyBoth all are alike: that ring is the queue itself.
	links [4]struct{ prev, next slab.Ref }
}

// Entries is where the queues of one rank keep their entries.
type Entries = slab.Table[Entry]

// Unexpected holds the messages that wait for a receive, in a ring, oldest first,
// with an index for each other pattern. The caller makes and frees the entries.
//
// Invariant: the entries in any one index are a prefix of the queue. The zero
// value is empty.
type Unexpected struct {
	oldest  slab.Ref
	length  int
	indexes [anyBoth]index
}

// Len returns the number of entries.
func (q *Unexpected) Len() int { return q.length }

// All yields the entries, oldest first. The loop may remove the one in hand.
func (q *Unexpected) All(t *Entries) iter.Seq[slab.Ref] {
	return func(yield func(slab.Ref) bool) {
		for r, left := q.oldest, q.length; left > 0; left-- {
			next := t.At(r).links[anyBoth].next
			if !yield(r) {
				return
			}
			r = next
		}
	}
}

// Add queues a message, whose key has no wildcard.
func (q *Unexpected) Add(t *Entries, r slab.Ref) {
	e := t.At(r)
	e.indexed = 0
	q.length++
	link(t, &q.oldest, r, e, anyBoth)
}

// Remove takes a message out of the queue.
func (q *Unexpected) Remove(t *Entries, r slab.Ref) {
	e := t.At(r)
	q.length--
	unlink(t, &q.oldest, r, e, anyBoth)
	if e.indexed == 0 {
		return
	}
	for p := range anyBoth {
		if e.indexed&(1<<p) != 0 {
			q.indexes[p].remove(t, r, e, p)
		}
	}
}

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
			front = t.At(front).links[exact].next
			if front == back {
				return
			}
		}
	}
}

// find returns the oldest entry whose key, under pattern p, is k. The queue is
// not empty.
func (q *Unexpected) find(t *Entries, k Key, p pattern) slab.Ref {
	var first slab.Ref
	for r := t.At(q.oldest).links[anyBoth].prev; first != q.oldest; {
		e := t.At(r)
		if e.indexed&(1<<p) != 0 {
			break
		}
		first, r = r, e.links[anyBoth].prev
	}
	for r := first; r != 0; {
		e := t.At(r)
		e.indexed |= 1 << p
		q.indexes[p].add(t, r, e, p)
		r = e.links[anyBoth].next
		if r == q.oldest {
			break
		}
	}
	x := &q.indexes[p]
	return x.slots[x.slot(t, k, p)]
}

// link adds e to the end of the ring whose oldest entry is *head.
func link(t *Entries, head *slab.Ref, r slab.Ref, e *Entry, p pattern) {
	l := &e.links[p&3]
	if *head == 0 {
		*head, l.prev, l.next = r, r, r
		return
	}
	first := &t.At(*head).links[p&3]
	l.prev, l.next = first.prev, *head
	t.At(first.prev).links[p&3].next = r
	first.prev = r
}

// unlink takes e out of the ring whose oldest entry is *head.
func unlink(t *Entries, head *slab.Ref, r slab.Ref, e *Entry, p pattern) {
	l := e.links[p&3]
	if l.next == r {
		*head = 0
		return
	}
	t.At(l.prev).links[p&3].next = l.next
	t.At(l.next).links[p&3].prev = l.prev
	if *head == r {
		*head = l.next
	}
}
