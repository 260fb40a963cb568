// Package extent tells whether a buffer lies within one of a set of others.
//
// It uses unsafe only to compare addresses, and never turns one back into a pointer.
package extent

import (
	"cmp"
	"slices"
	"sync"
	"unsafe"
)

// A Set holds buffers that do not overlap. It is safe for concurrent use, and its zero
// value is empty.
type Set struct {
	mu     sync.Mutex
	sorted []extent
}

type extent struct{ start, end uintptr }

func extentOf(buf []byte) extent {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(buf)))
	return extent{start, start + uintptr(len(buf))}
}

// find returns the index of the first extent that ends after x starts, and whether x lies
// within that one.
func (s *Set) find(x extent) (i int, within bool) {
	i, _ = slices.BinarySearchFunc(s.sorted, x.start+1, func(e extent, at uintptr) int { return cmp.Compare(e.end, at) })
	return i, i < len(s.sorted) && s.sorted[i].start <= x.start && x.end <= s.sorted[i].end
}

// Add adds a buffer.
func (s *Set) Add(buf []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := s.find(extentOf(buf))
	s.sorted = slices.Insert(s.sorted, i, extentOf(buf))
}

// Remove removes the buffer that holds buf, if there is one.
func (s *Set) Remove(buf []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, within := s.find(extentOf(buf)); within {
		s.sorted = slices.Delete(s.sorted, i, i+1)
	}
}

// Holds reports whether all of buf lies within one buffer of the set.
func (s *Set) Holds(buf []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, within := s.find(extentOf(buf))
	return within
}
