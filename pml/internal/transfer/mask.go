package transfer

import "github.com/bits-and-blooms/bitset"

// maskChunks is how far past the first missing chunk a sender may run. It bounds the state
// of a transfer, whatever its size.
const maskChunks = 128

// A chunkMask records which chunks of a transfer have arrived.
//
// Invariant: every chunk before base has, base has not, and for the next maskChunks
// chunks bit i%maskChunks tells.
type chunkMask struct {
	base  uint64
	bits  bitset.BitSet
	words [maskChunks / 64]uint64 // the storage of bits
}

// set gives the mask a state, as it travels in a chunk ack.
func (m *chunkMask) set(base uint64, words [maskChunks / 64]uint64) {
	m.base, m.words = base, words
	m.bits.SetBitsetFrom(m.words[:])
}

// reset leaves only the chunks before base.
func (m *chunkMask) reset(base uint64) { m.set(base, [maskChunks / 64]uint64{}) }

// spans reports whether a chunk is within the mask or before it.
func (m *chunkMask) spans(i uint64) bool { return i < m.base || i-m.base < maskChunks }

func (m *chunkMask) has(i uint64) bool {
	return i < m.base || m.spans(i) && m.bits.Test(uint(i%maskChunks))
}

// add records a chunk that is within the mask.
func (m *chunkMask) add(i uint64) {
	m.bits.Set(uint(i % maskChunks))
	for m.bits.Test(uint(m.base % maskChunks)) {
		m.bits.Clear(uint(m.base % maskChunks))
		m.base++
	}
}

// A chunking divides a transfer into chunks, of which only the first and the last may be short.
type chunking struct {
	size, chunk int
	// These are as in wire.Chunk.
	shift    int
	division uint32
}

func (c chunking) count() uint64 { return c.within(c.size + c.chunk - 1) }

// within returns how many chunks lie wholly within the first so many bytes.
func (c chunking) within(bytes int) uint64 { return uint64((bytes + c.shift) / c.chunk) }

func (c chunking) offset(i uint64) int { return min(max(int(i)*c.chunk-c.shift, 0), c.size) }

func (c chunking) length(i uint64) int { return c.offset(i+1) - c.offset(i) }
