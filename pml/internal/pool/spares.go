// Package pool keeps values for reuse, so that a steady state allocates nothing, and
// gives them the numbers by which modules and peers name them.
package pool

import "slices"

// Spares holds values that are not in use. The zero Spares is empty.
type Spares[T any] struct{ free []*T }

// Get returns a value as it was put, or else a zero one.
func (s *Spares[T]) Get() *T {
	last := len(s.free) - 1
	if last < 0 {
		return new(T)
	}
	v := s.free[last]
	s.free = s.free[:last]
	return v
}

// Put keeps a value for a later Get.
func (s *Spares[T]) Put(v *T) { s.free = append(s.free, v) }

// Trim lets go of all but some of the values.
func (s *Spares[T]) Trim(keep int) { s.free = slices.Clone(s.free[:min(keep, len(s.free))]) }
