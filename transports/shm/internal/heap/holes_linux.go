package heap

import "math/bits"

// alignment is that of every allocation, and so of every hole.
const alignment = 64

type extent struct{ from, to int }

// holes is the free bytes of an arena. The steps of take and give grow with the logarithm
// of the arena's size, however many holes it has.
//
// Invariant: no hole touches another, and the tree and the two maps have the same holes.
type holes struct {
	root         *span
	width        int         // of the root, a power of two
	ends, starts map[int]int // of the hole that starts, or ends, at an offset
	steps        int         // the spans that have been visited, for tests
}

// A span is a range of offsets in which at least one hole starts. It is halved again and
// again, down to one offset, so the tree needs no balancing.
type span struct {
	longest   int // of those holes
	low, high *span
}

// longestHole may be called on a nil span.
func (s *span) longestHole() int {
	if s == nil {
		return 0
	}
	return s.longest
}

// newHoles returns one hole of size bytes.
func newHoles(size int) *holes {
	h := &holes{width: 1 << bits.Len(uint(size-1)), ends: make(map[int]int), starts: make(map[int]int)}
	h.add(extent{0, size})
	return h
}

// take removes the first n free bytes that lie together.
func (h *holes) take(n int) (extent, bool) {
	if h.root.longestHole() < n {
		return extent{}, false
	}
	s, from := h.root, 0
	for half := h.width / 2; half >= alignment; half /= 2 {
		h.steps++
		if s.low.longestHole() >= n {
			s = s.low
		} else {
			s, from = s.high, from+half
		}
	}
	hole := extent{from, from + s.longest}
	if rest := (extent{from + n, hole.to}); rest.from < rest.to {
		h.add(rest) // before the removal, so that the spans that they share are kept
	} else {
		delete(h.starts, hole.to)
	}
	h.unlist(hole.from)
	return extent{from, from + n}, true
}

// give adds e to the free bytes, and returns it joined with its neighbours.
func (h *holes) give(e extent) extent {
	joined := e
	if from, ok := h.starts[e.from]; ok {
		joined.from = from
		delete(h.starts, e.from)
	}
	if to, ok := h.ends[e.to]; ok {
		joined.to = to
	}
	h.add(joined)
	if joined.to != e.to {
		h.unlist(e.to)
	}
	return joined
}

// add records a hole, in the place of any that has the same start or end.
func (h *holes) add(e extent) {
	h.ends[e.from], h.starts[e.to] = e.to, e.from
	h.root = h.set(h.root, h.width, e.from, e.to-e.from)
}

// unlist records that no hole starts at an offset.
func (h *holes) unlist(from int) {
	delete(h.ends, from)
	h.root = h.set(h.root, h.width, from, 0)
}

// set records the length of the hole that starts at an offset, in a span of the given
// width. It returns that span, or nil if no hole starts in it any more.
func (h *holes) set(s *span, width, from, length int) *span {
	h.steps++
	if s == nil {
		s = new(span)
	}
	if half := width / 2; half >= alignment {
		if from&half == 0 {
			s.low = h.set(s.low, half, from, length)
		} else {
			s.high = h.set(s.high, half, from, length)
		}
		length = max(s.low.longestHole(), s.high.longestHole())
	}
	if length == 0 {
		return nil
	}
	s.longest = length
	return s
}
