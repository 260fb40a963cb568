package layout

import (
	"cmp"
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
	// Each run is sorted, and longer than the next, so there are few.
	runs [][]Extent
}

// Claim adds an extent, unless it overlaps one that is there, and reports whether it did.
func (c *Claims) Claim(e Extent) bool {
	if len(c.overlapping(e)) > 0 {
		return false
	}
	c.add(e)
	return true
}

// Fill is copy for the parts of to that have not been claimed, and claims those. It reports
// whether that was all of it.
func (c *Claims) Fill(to, from []byte) bool {
	whole, filled := ExtentOfBytes(to), 0
	for _, gap := range c.Cover(whole) {
		filled += copy(to[gap.start-whole.start:gap.end-whole.start], from[gap.start-whole.start:])
	}
	return filled == len(to)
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
	for _, run := range c.runs {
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
	run := []Extent{e}
	for n := len(c.runs); n > 0 && len(c.runs[n-1]) <= len(run); n-- {
		run, c.runs = append(c.runs[n-1], run...), c.runs[:n-1]
	}
	slices.SortFunc(run, byStart)
	c.runs = append(c.runs, run)
}
