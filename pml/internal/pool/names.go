package pool

// Names gives values small numbers, which are used again. No value has the name 0.
// The zero Names is empty.
type Names[T any] struct {
	values []*T // by name, less one
	free   []uint32
}

// Len returns how many names are in use.
func (n *Names[T]) Len() int { return len(n.values) - len(n.free) }

// Add names a value.
func (n *Names[T]) Add(v *T) (name uint32) {
	if last := len(n.free) - 1; last >= 0 {
		name = n.free[last]
		n.free = n.free[:last]
		n.values[name-1] = v
		return name
	}
	n.values = append(n.values, v)
	return uint32(len(n.values))
}

// Get returns the value that has a name, or nil. The name may come from a peer.
func (n *Names[T]) Get(name uint32) *T {
	if i := uint(name - 1); i < uint(len(n.values)) {
		return n.values[i]
	}
	return nil
}

// Set gives a name that is in use to another value.
func (n *Names[T]) Set(name uint32, v *T) { n.values[name-1] = v }

// Remove frees a name that is in use.
func (n *Names[T]) Remove(name uint32) {
	n.values[name-1] = nil
	n.free = append(n.free, name)
}

// Trim gives back the memory of a burst, if no name is in use.
func (n *Names[T]) Trim() {
	if n.Len() == 0 {
		*n = Names[T]{}
	}
}
