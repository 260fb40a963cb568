package pml

import "github.com/bits-and-blooms/bitset"

// windowChunks is how far past the first missing chunk a sender may run. It
// bounds the state of a transfer, whatever its size.
const windowChunks = 128

// A chunkWindow records which chunks of a transfer have arrived.
//
// Invariant: every chunk before base has, base has not, and for the next
// windowChunks chunks bit i%windowChunks of the mask tells.
type chunkWindow struct {
	base  uint64
	mask  bitset.BitSet
	words [windowChunks / 64]uint64 // the mask's storage
}

// reset sets the window's state, as it travels in an acknowledgement.
func (w *chunkWindow) reset(base uint64, words [windowChunks / 64]uint64) {
	w.base, w.words = base, words
	w.mask.SetBitsetFrom(w.words[:])
}

// spans reports whether a chunk is in the window or before it.
func (w *chunkWindow) spans(i uint64) bool { return i < w.base || i-w.base < windowChunks }

func (w *chunkWindow) has(i uint64) bool {
	return i < w.base || w.spans(i) && w.mask.Test(uint(i%windowChunks))
}

// add records a chunk that is in the window.
func (w *chunkWindow) add(i uint64) {
	w.mask.Set(uint(i % windowChunks))
	for w.mask.Test(uint(w.base % windowChunks)) {
		w.mask.Clear(uint(w.base % windowChunks))
		w.base++
	}
}

// A chunking cuts a transfer into chunks, of which only the last may be short.
type chunking struct{ size, chunk int }

func (c chunking) count() uint64 { return uint64((c.size + c.chunk - 1) / c.chunk) }

func (c chunking) offset(i uint64) int { return int(i) * c.chunk }

func (c chunking) length(i uint64) int { return min(c.chunk, c.size-c.offset(i)) }
