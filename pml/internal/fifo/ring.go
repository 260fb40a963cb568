// Package fifo has first-in, first-out queues that allocate nothing in a steady state.
package fifo

// A Ring is a queue of values that grows as needed. The zero Ring is empty.
type Ring[T any] struct {
	items      []T // its length is a power of two
	first, len int
}

// Len returns the number of items.
func (r *Ring[T]) Len() int { return r.len }

// At returns the item that is i places from the front.
func (r *Ring[T]) At(i int) *T { return &r.items[(r.first+i)&(len(r.items)-1)] }

// Push adds a place at the back, for the caller to fill.
func (r *Ring[T]) Push() *T {
	if r.len == len(r.items) {
		items := make([]T, max(4, 2*r.len))
		n := copy(items, r.items[r.first:])
		copy(items[n:], r.items[:r.first])
		r.items, r.first = items, 0
	}
	r.len++
	return r.At(r.len - 1)
}

// Pop removes the item at the front. It does not clear its place.
func (r *Ring[T]) Pop() {
	r.first = (r.first + 1) & (len(r.items) - 1)
	r.len--
}
