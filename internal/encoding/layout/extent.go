package layout

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"unsafe"
)

// An Extent is a range of addresses. It keeps nothing alive.
type Extent struct{ start, end uintptr }

// ExtentOf returns where n values of a type lie that begin at the address which a
// pointer, a slice or a map holds.
func ExtentOf(reference reflect.Value, n int, of reflect.Type) Extent {
	start := uintptr(reference.UnsafePointer())
	return Extent{start, start + uintptr(n)*of.Size()}
}

// ExtentOfBytes returns where memory lies.
func ExtentOfBytes(memory []byte) Extent {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return Extent{start, start + uintptr(len(memory))}
}

// Claims is a set of extents that do not overlap. The zero value is empty.
type Claims struct {
	// extents is a few sorted runs, the longest first: one for each bit that is set in its length.
	extents []Extent
}

// Claim adds an extent, unless it overlaps one that is there, and reports whether it did.
func (c *Claims) Claim(e Extent) bool {
	if len(c.overlapping(e)) > 0 {
		return false
	}
	c.add(e)
	return true
}

// Fill is copy for the parts of to that have not been claimed, and claims those.
func (c *Claims) Fill(to, from []byte) {
	for offset, gap := range c.Gaps(to) {
		copy(gap, from[offset:])
	}
}

// Gaps claims the parts of memory that have not been claimed, and yields them with their offsets.
func (c *Claims) Gaps(memory []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		whole := ExtentOfBytes(memory)
		for _, gap := range c.Cover(whole) {
			start, end := int(gap.start-whole.start), int(gap.end-whole.start)
			if !yield(start, memory[start:end]) {
				return
			}
		}
	}
}

// Cover claims the parts of an extent that have not been claimed, and returns them.
func (c *Claims) Cover(e Extent) (gaps []Extent) {
	at := e.start
	for _, next := range append(c.overlapping(e), Extent{e.end, e.end}) {
		if gap := (Extent{at, next.start}); gap.start < gap.end {
			gaps = append(gaps, gap)
			c.add(gap)
		}
		at = next.end
	}
	return gaps
}

func byStart(a, b Extent) int { return cmp.Compare(a.start, b.start) }

// overlapping returns the claims that e overlaps, in order.
func (c *Claims) overlapping(e Extent) (found []Extent) {
	if e.start == e.end {
		return nil
	}
	for n := len(c.extents); n > 0; n &= n - 1 {
		run := c.extents[n&(n-1) : n]
		i, _ := slices.BinarySearchFunc(run, e.start+1, func(x Extent, at uintptr) int { return cmp.Compare(x.end, at) })
		for ; i < len(run) && run[i].start < e.end; i++ {
			found = append(found, run[i])
		}
	}
	slices.SortFunc(found, byStart)
	return found
}

func (c *Claims) add(e Extent) {
	if e.start == e.end {
		return
	}
	if n := len(c.extents); n > 0 && c.extents[n-1].end == e.start {
		c.extents[n-1].end = e.end // as is usual for what was allocated in a loop
		return
	}
	c.extents = append(c.extents, e)
	n := len(c.extents)
	slices.SortFunc(c.extents[n&(n-1):], byStart)
}
