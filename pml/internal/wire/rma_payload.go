package wire

import "iter"

// Blocks is the payload of a VerbBlocks: one verb for many runs of a region's bytes.
//
//	verb u8, count u16
//	count times: offset u64, length u32
//	the payload that the verb would have if the blocks lay one after another
type Blocks struct {
	Verb Verb
	Data []byte
	list []byte
}

// The bytes of a [Blocks] that has no block, and of each block.
const (
	BlocksHeaderSize = 3
	BlockSize        = 12
)

// NewBlocks begins a payload in which [AppendBlock] is to list blocks, and has room for size bytes.
func NewBlocks(v Verb, size int) []byte { return append(make([]byte, 0, size), byte(v), 0, 0) }

// AppendBlock adds to the list of a payload that has no data yet.
func AppendBlock(payload []byte, offset uint64, length uint32) []byte {
	le.PutUint16(payload[1:], le.Uint16(payload[1:])+1)
	return le.AppendUint32(le.AppendUint64(payload, offset), length)
}

// DecodeBlocks reads a payload, and reports whether it has as many blocks as it says.
func DecodeBlocks(payload []byte) (Blocks, bool) {
	if len(payload) < BlocksHeaderSize {
		return Blocks{}, false
	}
	end := BlocksHeaderSize + BlockSize*int(le.Uint16(payload[1:]))
	if end > len(payload) {
		return Blocks{}, false
	}
	return Blocks{Verb: Verb(payload[0]), list: payload[BlocksHeaderSize:end], Data: payload[end:]}, true
}

// All yields the offset and the length of each block.
func (b Blocks) All() iter.Seq2[uint64, uint64] {
	return func(yield func(offset, length uint64) bool) {
		for rest := b.list; len(rest) > 0; rest = rest[BlockSize:] {
			if !yield(le.Uint64(rest), uint64(le.Uint32(rest[8:]))) {
				return
			}
		}
	}
}

// A Place answers a VerbFind. It is the region that has the address, which is Offset bytes into it.
// If there is none, Size is 0.
type Place struct{ Region, Offset, Size uint64 }

// PlaceSize is the bytes of a [Place].
const PlaceSize = 24

// Append adds the place to a payload.
func (p Place) Append(payload []byte) []byte {
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(payload, p.Region), p.Offset), p.Size)
}

// DecodePlace reads [PlaceSize] bytes.
func DecodePlace(payload []byte) Place {
	return Place{Region: le.Uint64(payload), Offset: le.Uint64(payload[8:]), Size: le.Uint64(payload[16:])}
}
