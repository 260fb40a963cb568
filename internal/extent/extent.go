// Package extent finds where a buffer lies among a set of others.
//
// It uses unsafe only to compare addresses, and never turns one back into a pointer.
package extent

import (
	"math/rand/v2"
	"sync"
	"unsafe"
)

// A Set holds buffers that do not overlap. Each call takes a time that grows with the
// logarithm of their number. It is safe for concurrent use, and its zero value is empty.
type Set struct {
	mu   sync.Mutex
	root *node
}

type extent struct{ start, end uintptr }

func extentOf(buf []byte) extent {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(buf)))
	return extent{start, start + uintptr(len(buf))}
}

func (e extent) holds(x extent) bool { return e.start <= x.start && x.end <= e.end }

// Add adds a buffer, unless it is empty.
func (s *Set) Add(buf []byte) {
	if len(buf) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n := &node{extent: extentOf(buf), priority: rand.Uint32()}
	below, above := split(s.root, n.start)
	s.root = join(join(below, n), above)
}

// Remove removes the buffer that holds buf, if there is one.
func (s *Set) Remove(buf []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := extentOf(buf)
	if link := s.find(x); *link != nil && (*link).holds(x) {
		*link = join((*link).below, (*link).above)
	}
}

// Holds reports whether all of buf lies within one buffer of the set.
func (s *Set) Holds(buf []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := extentOf(buf)
	n := *s.find(x)
	return n != nil && n.holds(x)
}

// Overlaps reports whether any of buf lies within a buffer of the set.
func (s *Set) Overlaps(buf []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(buf) > 0 && *s.find(extentOf(buf)) != nil
}

// find returns what points to a node that x overlaps, or to nil if there is none. An
// empty x stands for its first byte.
func (s *Set) find(x extent) **node {
	link := &s.root
	for n := *link; n != nil; n = *link {
		switch {
		case n.end <= x.start:
			link = &n.above
		case n.start >= max(x.end, x.start+1):
			link = &n.below
		default:
			return link
		}
	}
	return link
}

// A node is part of a treap: a search tree by address in which no node has a higher
// priority than its parent. Random priorities keep it shallow.
type node struct {
	extent
	priority     uint32
	below, above *node
}

// split parts a tree into the nodes that start below an address, and the rest.
func split(n *node, at uintptr) (below, above *node) {
	switch {
	case n == nil:
		return nil, nil
	case n.start < at:
		n.above, above = split(n.above, at)
		return n, above
	}
	below, n.below = split(n.below, at)
	return below, n
}

// join makes one tree of two, of which the first has only lower addresses.
func join(below, above *node) *node {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.priority > above.priority:
		below.above = join(below.above, above)
		return below
	}
	above.below = join(below, above.below)
	return above
}
