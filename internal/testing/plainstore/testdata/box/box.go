// Package box publishes a value by a plain store.
package box

type Box struct{ value, seen, full uint64 }

func (b *Box) Put(value uint64) (seen uint64) {
	b.value = value
	seen = b.seen
	publish(&b.full)
	return seen
}
