package fifo

import "iter"

// A List is a queue whose items carry their own links, so that any of them can leave
// it at once. The zero List is empty.
type List[T any] struct{ head, tail *Link[T] }

// A Link is an item's place in a List. An item is in at most one list for each Link that it has.
type Link[T any] struct {
	next, prev *Link[T]
	item       *T
}

// Empty reports whether the list has no item.
func (q *List[T]) Empty() bool { return q.head == nil }

// Front returns the oldest item, or nil.
func (q *List[T]) Front() *T {
	if q.head == nil {
		return nil
	}
	return q.head.item
}

// Push adds an item at the back.
func (q *List[T]) Push(item *T, l *Link[T]) { q.insert(item, l, q.tail, nil) }

// PushFront adds an item ahead of all others.
func (q *List[T]) PushFront(item *T, l *Link[T]) { q.insert(item, l, nil, q.head) }

func (q *List[T]) insert(item *T, l, prev, next *Link[T]) {
	*l = Link[T]{next: next, prev: prev, item: item}
	q.join(prev, l)
	q.join(l, next)
}

// Remove takes an item out of the list, which it must be in.
func (q *List[T]) Remove(l *Link[T]) {
	q.join(l.prev, l.next)
	*l = Link[T]{}
}

// join makes two links neighbours. Nil stands for an end of the list.
func (q *List[T]) join(first, second *Link[T]) {
	if first == nil {
		q.head = second
	} else {
		first.next = second
	}
	if second == nil {
		q.tail = first
	} else {
		second.prev = first
	}
}

// All yields the items, oldest first. The caller may remove the one that it was just given.
func (q *List[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for l := q.head; l != nil; {
			next := l.next
			if !yield(l.item) {
				return
			}
			l = next
		}
	}
}
