package datatype

// external32 is the packed form with each number big-endian, long and wchar_t narrowed, and
// long double in IEEE's 128-bit format. Every processor that the library runs on is little-endian.

import (
	"encoding/binary"
	"slices"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// ExternalSize returns the bytes that one element takes in external32. It is at most Size.
func (t *Type) ExternalSize() int {
	if t.size == 0 {
		return 0
	}
	return t.size / t.signature.size * t.signature.external
}

// ToExternal converts whole packed elements to external32, for which external must have room.
// It fails for an integer that does not fit there.
func (t *Type) ToExternal(external, packed []byte) error {
	if len(packed) > 0 && !t.signature.eachNumber(external, packed, (*Basic).toExternal) {
		return fault.New(abi.ERR_CONVERSION, "a value does not fit in external32, where a long has 4 bytes and a wchar_t has 2: use a type of fixed size, such as MPI_INT64_T")
	}
	return nil
}

// FromExternal fills packed, which has room for whole elements, from their form in external32.
func (t *Type) FromExternal(packed, external []byte) {
	if len(packed) > 0 {
		t.signature.eachNumber(external, packed, (*Basic).fromExternal)
	}
}

// eachNumber calls convert with the two forms of each number in packed, which holds the
// signature some whole number of times. It stops, and returns false, if convert does.
func (s *signature) eachNumber(external, packed []byte, convert func(b *Basic, external, native []byte) bool) bool {
	if s.terms == nil {
		b, size := s.basic, s.external
		if b.Kind == Complex {
			b, size = b.Value, size/2
		}
		for ; len(packed) > 0; external, packed = external[size:], packed[b.Size:] {
			if !convert(b, external[:size], packed[:b.Size]) {
				return false
			}
		}
	}
	for len(packed) > 0 {
		for _, t := range s.terms {
			if !t.eachNumber(external, packed[:t.count*t.size], convert) {
				return false
			}
			external, packed = external[t.count*t.external:], packed[t.count*t.size:]
		}
	}
	return true
}

func (b *Basic) toExternal(external, native []byte) bool {
	if b.Kind == LongDouble {
		quadFromX87(external, native)
		return true
	}
	copy(external, native)
	slices.Reverse(external)
	for _, dropped := range native[len(external):] {
		if dropped != b.extension(external) {
			return false
		}
	}
	return true
}

func (b *Basic) fromExternal(external, native []byte) bool {
	if b.Kind == LongDouble {
		x87FromQuad(native, external)
		return true
	}
	copy(native, external)
	slices.Reverse(native[:len(external)])
	for i := len(external); i < len(native); i++ {
		native[i] = b.extension(external)
	}
	return true
}

// extension returns the byte with which a big-endian integer is widened.
func (b *Basic) extension(external []byte) byte {
	if b.Kind == Signed && external[0] >= 0x80 {
		return 0xff
	}
	return 0
}

// Both formats have a sign and the same 15-bit exponent. After them x87's has an integer bit
// and 63 bits of fraction, and the 128-bit one has 112 bits of fraction.
const (
	exponentMask = 1<<15 - 1
	integerBit   = 1 << 63
)

func quadFromX87(quad, x87 []byte) {
	clear(quad)
	binary.BigEndian.PutUint16(quad, binary.LittleEndian.Uint16(x87[8:]))
	binary.BigEndian.PutUint64(quad[2:], binary.LittleEndian.Uint64(x87)<<1)
}

// x87FromQuad rounds to the nearest value, and to the even one of two.
func x87FromQuad(x87, quad []byte) {
	head := binary.BigEndian.Uint16(quad)
	fraction := binary.BigEndian.Uint64(quad[2:]) >> 1
	const half = 1 << 48
	dropped := binary.BigEndian.Uint64(quad[8:]) % (2 * half)
	switch {
	case head&exponentMask == exponentMask:
		if dropped != 0 {
			fraction |= 1 // A NaN must not become an infinity.
		}
	case dropped > half || dropped == half && fraction%2 == 1:
		fraction++
	}
	if fraction == integerBit {
		head, fraction = head+1, 0
	}
	if head&exponentMask != 0 {
		fraction |= integerBit
	}
	clear(x87)
	binary.LittleEndian.PutUint64(x87, fraction)
	binary.LittleEndian.PutUint16(x87[8:], head)
}
