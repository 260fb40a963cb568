package layout

import (
	"encoding/binary"
	"hash/crc32"
	"reflect"
)

// A digest is a polynomial hash of a stretch of memory, with one symbol for
// each byte: the kind of number that the byte belongs to. Digests can be
// joined, so the way fields are nested leaves no trace, and an array takes
// time logarithmic in its length.
//
// Signatures cross the wire and are stored, so none of this may change.
type digest struct {
	sum   uint64
	scale uint64 // base to the power of the length
}

const base = 0x100000001b3

// The symbols of a digest. A number's also has its width, from bit 4 up.
const (
	padding = iota + 1
	boolean
	signed
	unsigned
	float
	complexNumber
)

func (d digest) then(e digest) digest { return digest{d.sum*e.scale + e.sum, d.scale * e.scale} }

func (d digest) times(n uintptr) digest {
	all := digest{scale: 1}
	for ; n > 0; n >>= 1 {
		if n&1 != 0 {
			all = all.then(d)
		}
		d = d.then(d)
	}
	return all
}

func run(symbol uint64, length uintptr) digest { return digest{symbol, base}.times(length) }

// digestOf hashes a type without pointers.
func digestOf(t reflect.Type) digest {
	if t.Size() == 0 {
		return digest{scale: 1}
	}
	var class uint64
	switch kind := t.Kind(); {
	case kind == reflect.Array:
		return digestOf(t.Elem()).times(uintptr(t.Len()))
	case kind == reflect.Struct:
		d, end := digest{scale: 1}, uintptr(0)
		for f := range t.Fields() {
			d = d.then(run(padding, f.Offset-end)).then(digestOf(f.Type))
			end = f.Offset + f.Type.Size()
		}
		return d.then(run(padding, t.Size()-end))
	case kind == reflect.Bool:
		class = boolean
	case kind <= reflect.Int64:
		class = signed
	case kind <= reflect.Uintptr:
		class = unsigned
	case kind <= reflect.Float64:
		class = float
	default:
		class = complexNumber
	}
	return run(class|uint64(t.Size())<<4, t.Size())
}

// Signatures that no type without pointers has.
const (
	// EncodedValue marks a value in msgpack.
	EncodedValue = iota + 1
	// ByteValue marks a value that is one byte, which unlike a slice of bytes
	// does not fit every type.
	ByteValue
	reserved = 16
)

func signature(t reflect.Type) uint32 {
	if t.Kind() == reflect.Uint8 {
		return 0
	}
	return digestOf(t).signature(t.Size())
}

func (d digest) signature(size uintptr) uint32 {
	b := binary.LittleEndian.AppendUint64(nil, d.sum)
	b = binary.LittleEndian.AppendUint64(b, uint64(size))
	return max(crc32.ChecksumIEEE(b), reserved)
}

// numberTypes has one type of each kind and width.
var numberTypes = []reflect.Type{
	reflect.TypeFor[bool](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[complex64](), reflect.TypeFor[complex128](),
}

func wireSignature(t reflect.Type) uint32 { return WireOf(signature(t), int(t.Size())) }

// WireOf returns the Wire of the type that has a signature and a size.
func WireOf(signature uint32, size int) uint32 {
	for _, number := range numberTypes {
		one, width := digestOf(number), number.Size()
		if n := uintptr(size) / width; n > 0 && one.times(n).signature(uintptr(size)) == signature && n*width == uintptr(size) {
			return one.signature(width)
		}
	}
	return signature
}

// WireOfMessage is WireOf for a message of so many bytes, whose elements have an unknown size. It
// tries each that they could have, but for an empty message only those up to 64 KiB.
func WireOfMessage(signature uint32, length int) uint32 {
	wire := signature
	for size := 1; wire == signature && (size <= length/size || length == 0 && size <= 64<<10); size++ {
		if length%size == 0 {
			wire = WireOf(signature, size)
		}
		if length%size == 0 && wire == signature {
			wire = WireOf(signature, length/size)
		}
	}
	return wire
}
