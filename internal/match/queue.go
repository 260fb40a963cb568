// Package match pairs messages with receives by MPI's rules, at a cost that
// does not grow with the number of either.
//
// Both sides are queues in order of arrival. A search looks at the oldest entry
// first, which is nearly always the answer. Only when it is not does the queue
// bring a hash index up to date, so each entry is indexed at most once for each
// kind of search, and an orderly program never hashes at all.
package match

import (
	"iter"

	"github.com/railyard-mpi/railyard/internal/slab"
)

// Any is the wildcard in either half of a Key.
const Any = 1<<32 - 1

// A Key is a source and a tag.
type Key uint64

// KeyOf returns the key of a source and a tag, either of which may be Any.
func KeyOf(source, tag uint32) Key { return Key(source)<<32 | Key(tag) }

// Source returns the key's source.
func (k Key) Source() uint32 { return uint32(k >> 32) }

// Tag returns the key's tag.
func (k Key) Tag() uint32 { return uint32(k) }

// Fits reports whether a receive with this key takes a message.
func (k Key) Fits(message Key) bool { return k == message|wildcards[k.pattern()&3] }

// A pattern says which halves of a key are wildcards.
type pattern uint8

const (
	exact pattern = iota
	anyTag
	anySource
	anyBoth
)

// wildcards holds, for each pattern, the bits that turn a key into it.
var wildcards = [4]Key{anyTag: Any, anySource: Any << 32, anyBoth: Any<<32 | Any}

func (k Key) pattern() pattern {
	var p pattern
	if k.Tag() == Any {
		p |= anyTag
	}
	if k.Source() == Any {
		p |= anySource
	}
	return p
}

// An Entry is a queued message or receive. It fills one cache line, because a
// flooded rank holds one for each message.
type Entry struct {
	Key Key
	// Size is a message's length. For a receive, Posted keeps its order here.
	Size uint64
	// The rest is the caller's own.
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

// A queue is a ring of entries, oldest first, with an index for each other
// pattern. The entries in any one index are a prefix of the queue.
type queue struct {
	oldest  slab.Ref
	length  int
	indexes [anyBoth]index
}

// Len returns the number of entries.
func (q *queue) Len() int { return q.length }

// All yields the entries, oldest first. The loop may remove the one in hand.
func (q *queue) All(t *Entries) iter.Seq[slab.Ref] {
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

func (q *queue) push(t *Entries, r slab.Ref, e *Entry) {
	e.indexed = 0
	q.length++
	link(t, &q.oldest, r, e, anyBoth)
}

func (q *queue) remove(t *Entries, r slab.Ref, e *Entry) {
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

// find returns the oldest entry whose key, under pattern p, is k. The queue is
// not empty.
func (q *queue) find(t *Entries, k Key, p pattern) slab.Ref {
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
		if r = e.links[anyBoth].next; r == q.oldest {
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
