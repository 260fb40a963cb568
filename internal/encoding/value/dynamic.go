package value

import (
	"reflect"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// dynamicTypes lists the types that an interface may hold. The set is closed,
// so that a message cannot make its receiver build types. An index is the
// type's code on the wire: add only at the end.
var dynamicTypes = slices.Concat(
	family[bool](), family[string](), family[[]byte](),
	family[int](), family[int8](), family[int16](), family[int32](), family[int64](),
	family[uint](), family[uint8](), family[uint16](), family[uint32](), family[uint64](), family[uintptr](),
	family[float32](), family[float64](), family[complex64](), family[complex128](),
	family[time.Time](), family[time.Duration](),
	[]reflect.Type{reflect.TypeFor[[]any](), reflect.TypeFor[map[string]any](), reflect.TypeFor[map[any]any]()},
)

func family[T any]() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[T](), reflect.TypeFor[[]T](), reflect.TypeFor[map[string]T]()}
}

// naturalType returns the type that an interface gets from a value which
// starts with code and names no type, or nil if there is none.
func naturalType(code byte) reflect.Type {
	switch {
	case code == msgpcode.True || code == msgpcode.False:
		return reflect.TypeFor[bool]()
	case isInteger(code):
		return reflect.TypeFor[int]()
	case code == msgpcode.Float:
		return reflect.TypeFor[float32]()
	case code == msgpcode.Double:
		return reflect.TypeFor[float64]()
	case msgpcode.IsString(code):
		return reflect.TypeFor[string]()
	case msgpcode.IsBin(code):
		return reflect.TypeFor[[]byte]()
	case isArray(code):
		return reflect.TypeFor[[]any]()
	case isMap(code):
		return reflect.TypeFor[map[string]any]()
	}
	return nil
}

// isNatural reports whether naturalType will give v's type back.
func isNatural(v any) bool {
	switch v := v.(type) {
	case bool, int, float32, float64, string:
		return true
	case []byte:
		return v != nil && len(v) <= maxPiece
	case []any:
		return v != nil
	case map[string]any:
		return v != nil
	}
	return false
}

func isInteger(code byte) bool {
	return msgpcode.IsFixedNum(code) || code >= msgpcode.Uint8 && code <= msgpcode.Int64
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

// A mark opens an array of two whose first element is a one-byte extension.
type mark [4]byte

func newMark(ext, payload byte) mark {
	return mark{msgpcode.FixedArrayLow | 2, msgpcode.FixExt1, ext, payload}
}

// marked returns the payload of the mark of an extension that data starts with.
func marked(data []byte, ext byte) (payload byte, ok bool) {
	if len(data) < len(mark{}) || data[0] != msgpcode.FixedArrayLow|2 || data[1] != msgpcode.FixExt1 || data[2] != ext {
		return 0, false
	}
	return data[3], true
}
