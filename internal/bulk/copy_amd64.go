//go:build !race

package bulk

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// canStream says whether a Copier has a choice.
	canStream = true
	lineSize  = 64
)

// copyCached uses the string instructions where they are fast. They write whole lines without
// first fetching them from the reader, but Go's copy uses them only on Intel's processors.
func copyCached(dst, src []byte) {
	if !cpu.X86.HasERMS {
		copy(dst, src)
		return
	}
	moveString(&dst[:len(src)][0], &src[0], len(src))
}

// stream writes the whole lines of at least MinSize bytes past the caches, and the two ends as usual.
func stream(dst, src []byte) {
	from := int(-uintptr(unsafe.Pointer(&dst[0])) % lineSize)
	to := from + (len(src)-from)&^(lineSize-1)
	copy(dst, src[:from])
	copy(dst[to:len(src)], src[to:])
	streamLines(&dst[from], &src[from], to-from)
}

//go:noescape
func moveString(dst, src *byte, n int)

// streamLines needs a dst that starts a line, and an n that is a positive multiple of lineSize.
//
//go:noescape
func streamLines(dst, src *byte, n int)
