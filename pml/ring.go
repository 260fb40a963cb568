package pml

// A ring is a first-in, first-out queue that grows as needed.
type ring[T any] struct {
	items      []T // its length is a power of two
	first, len int
}

// at returns the item that is i places from the front.
func (r *ring[T]) at(i int) *T { return &r.items[(r.first+i)&(len(r.items)-1)] }

// push adds a place at the back, for the caller to fill.
func (r *ring[T]) push() *T {
	if r.len == len(r.items) {
		items := make([]T, max(4, 2*r.len))
		copy(items[copy(items, r.items[r.first:]):], r.items[:r.first])
		r.items, r.first = items, 0
	}
	r.len++
	return r.at(r.len - 1)
}

func (r *ring[T]) pop() {
	r.first = (r.first + 1) & (len(r.items) - 1)
	r.len = r.len - 1
}
