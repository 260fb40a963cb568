package layout

import (
	"slices"
	"unsafe"
)

// Blocks is a list of slices whose elements hold no pointers, seen as their memory. It shares the
// list, and copies nothing.
type Blocks struct {
	// slices has the right addresses, but its lengths count elements.
	slices [][]byte
	size   int
}

// BlocksOf views a list. Slices have the same form in memory, whatever their elements.
func BlocksOf[T any](list [][]T) Blocks {
	var zero T
	return Blocks{*(*[][]byte)(unsafe.Pointer(&list)), int(unsafe.Sizeof(zero))}
}

// Clone returns a list of its own, of the same slices.
func (b Blocks) Clone() Blocks { return Blocks{slices.Clone(b.slices), b.size} }

// Len returns the number of slices.
func (b Blocks) Len() int { return len(b.slices) }

// At returns the memory of one.
func (b Blocks) At(i int) []byte {
	return unsafe.Slice(unsafe.SliceData(b.slices[i]), len(b.slices[i])*b.size)
}
