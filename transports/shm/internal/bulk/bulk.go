// Package bulk copies to memory that another processor has lately read.
//
// An ordinary store must first fetch its cache line from that processor. The string
// instructions of x86 write whole lines without that, which is more than twice as fast,
// but Go's copy uses them only on Intel's processors. Like any store, they are seen
// before the stores that follow them.
//
// The assembly is safe because it touches only the bytes of two slices, which hold no
// pointers.
package bulk

// minString is the length from which a string instruction repays its start.
const minString = 2048

// Copy is the built-in copy, for slices that do not overlap.
func Copy(dst, src []byte) int {
	if len(src) < minString {
		return copy(dst, src)
	}
	return copyLong(dst, src)
}
