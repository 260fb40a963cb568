package value

import "github.com/vmihailenco/msgpack/v5/msgpcode"

// A message that is mostly one slice need not be copied again once it has arrived: the slice
// can stay in the buffer. For that its elements must be aligned, which the sender sees to with
// filler at the start of the message.

// worthKeeping reports whether a slice of so many bytes may keep a buffer of a size alive.
// That wastes at most a third as much as the slice takes.
func worthKeeping(slice, buffer int) bool {
	const least = 16 << 10 // below which a copy costs less than a new buffer
	return slice >= least && slice >= buffer-buffer/4
}

const (
	maxAlignment = 8
	// fillerHeader opens an array of two, and in it an extension.
	fillerHeader = 4
	maxFiller    = fillerHeader + maxAlignment
)

// fillerBefore returns the filler that aligns what would otherwise be at an offset.
func fillerBefore(offset int) []byte {
	if offset%maxAlignment == 0 {
		return nil
	}
	zeros := maxAlignment - (offset+fillerHeader)%maxAlignment
	filler := [maxFiller]byte{msgpcode.FixedArrayLow | 2, msgpcode.Ext8, byte(zeros), extFiller}
	return filler[:fillerHeader+zeros]
}

// fillerLength returns the length of the filler that data starts with, or 0.
func fillerLength(data []byte) int {
	if len(data) < fillerHeader || data[0] != msgpcode.FixedArrayLow|2 || data[1] != msgpcode.Ext8 || data[3] != extFiller {
		return 0
	}
	if n := fillerHeader + int(data[2]); n <= min(len(data), maxFiller) {
		return n
	}
	return 0
}
