package match

import "math/bits"

// A Receive is the place of one receive among those that are posted. The caller
// keeps it inside its own record, T.
type Receive[T any] struct {
	Key   Key
	Owner T
	// next is the following receive in the list, or else the following one with
	// the same key. The first with a key has the last as its prev, and is on
	// the chain of its bucket. All are nil outside a queue, or one record that is
	// kept for reuse would keep alive all that were posted after it.
	next, prev, chain *Receive[T]
	order             uint64
}

// shortScan is how far down the list of receives a search goes before it hashes them. It is
// enough for the halo of a cube, whose faces arrive in any order.
const shortScan = 8

// Posted holds the receives that wait for a message. While messages arrive in about
// the order of their receives, a plain list is all it takes. The first that does
// not moves the list into a hash table, under the keys with their wildcards.
//
// Invariant: everything in the table is older than everything in the list. The
// zero value is empty.
type Posted[T any] struct {
	first, last *Receive[T]
	hashed      int
	patterns    [4]int // how many in the table have each pattern
	posts       uint64
	keys        int
	buckets     []*Receive[T]
}

// Empty reports whether no receive waits.
func (q *Posted[T]) Empty() bool { return q.first == nil && q.hashed == 0 }

// Add queues a receive.
func (q *Posted[T]) Add(r *Receive[T], k Key) {
	r.Key = k
	if q.first == nil {
		q.first = r
	} else {
		q.last.next = r
	}
	q.last = r
}

// Oldest returns the oldest receive if that takes no search, and otherwise nil.
func (q *Posted[T]) Oldest() *Receive[T] {
	if q.hashed > 0 {
		return nil
	}
	return q.first
}

// Find returns the oldest receive that fits a message, or nil.
func (q *Posted[T]) Find(message Key) *Receive[T] {
	if q.hashed == 0 {
		r := q.first
		for range shortScan {
			if r == nil || r.Key.Fits(message) {
				return r
			}
			r = r.next
		}
	}
	if q.first != nil {
		q.hashList()
	}
	if q.patterns[exact] == q.hashed {
		return *q.link(message)
	}
	var oldest *Receive[T]
	for _, wild := range wildcards {
		if r := *q.link(message | wild); r != nil && (oldest == nil || r.order < oldest.order) {
			oldest = r
		}
	}
	return oldest
}

// Remove takes a receive out.
func (q *Posted[T]) Remove(r *Receive[T]) {
	if r == q.first {
		q.first, r.next = r.next, nil
	} else {
		q.removeLater(r)
	}
}

// removeLater is Remove for a receive that is not the first of the list.
func (q *Posted[T]) removeLater(r *Receive[T]) {
	for before, steps := q.first, 1; before != nil && steps < shortScan; before, steps = before.next, steps+1 {
		if before.next == r {
			before.next, r.next = r.next, nil
			if q.last == r {
				q.last = before
			}
			return
		}
	}
	q.unhash(r)
}

// link returns what points to the first receive with a key, or the nil at the
// end of its bucket. Consecutive tags fall in consecutive buckets, which suits
// the cache, and the rest of the key scatters those runs.
func (q *Posted[T]) link(k Key) **Receive[T] {
	size := uint64(len(q.buckets))
	scatter := uint64(k) >> (bits.TrailingZeros64(size) & 63)
	scatter, _ = bits.Mul64(scatter*golden, golden)
	link := &q.buckets[(uint64(k)+scatter)&(size-1)]
	for *link != nil && (*link).Key != k {
		link = &(*link).chain
	}
	return link
}

func (q *Posted[T]) hashList() {
	for r := q.first; r != nil; r = q.first {
		q.first, r.next = r.next, nil
		q.posts++
		r.order = q.posts
		q.hashed++
		q.patterns[r.Key.pattern()&3]++
		if q.keys >= len(q.buckets) {
			q.resize(max(minSlots, 2*len(q.buckets)))
		}
		link := q.link(r.Key)
		if head := *link; head != nil {
			r.prev, head.prev.next, head.prev = head.prev, r, r
		} else {
			*link, r.prev, r.chain = r, r, nil
			q.keys++
		}
	}
	q.last = nil
}

func (q *Posted[T]) resize(buckets int) {
	old := q.buckets
	q.buckets = make([]*Receive[T], buckets)
	for _, r := range old {
		for r != nil {
			next := r.chain
			r.chain = nil
			*q.link(r.Key), r = r, next
		}
	}
}

func (q *Posted[T]) unhash(r *Receive[T]) {
	if q.first != nil {
		q.hashList()
	}
	q.hashed--
	q.patterns[r.Key.pattern()&3]--
	link := q.link(r.Key)
	switch head := *link; {
	case r != head && r.next == nil:
		r.prev.next, head.prev = nil, r.prev
	case r != head:
		r.prev.next, r.next.prev = r.next, r.prev
	case r.next != nil:
		*link, r.next.prev, r.next.chain = r.next, r.prev, r.chain
	default:
		*link = r.chain
		q.keys--
		if sparse(len(q.buckets), q.keys) {
			q.resize(len(q.buckets) / 4)
		}
	}
	r.next, r.prev, r.chain = nil, nil, nil
}
