package value

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/railyard-mpi/railyard/internal/encoding/cause"
)

// A method is a pair of methods by which a type marshals itself. Both
// functions take a pointer to the value.
type method struct {
	marshaler, unmarshaler reflect.Type

	marshal   func(p reflect.Value) ([]byte, error)
	unmarshal func(p reflect.Value, data []byte) error
}

func pair[M, U any](marshal func(M) ([]byte, error), unmarshal func(U, []byte) error) *method {
	return &method{
		marshaler:   reflect.TypeFor[M](),
		unmarshaler: reflect.TypeFor[U](),
		marshal:     func(p reflect.Value) ([]byte, error) { return marshal(p.Interface().(M)) },
		unmarshal:   func(p reflect.Value, data []byte) error { return unmarshal(p.Interface().(U), data) },
	}
}

var textMethod = pair(encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText)

// errorMethod carries an error, or nil, as its text and its causes.
var errorMethod = pair(packError, func(err *error, data []byte) error {
	*err = cause.Packed(data).Unpack()
	return nil
})

func packError(err *error) ([]byte, error) {
	if v := reflect.ValueOf(*err); v.Kind() == reflect.Pointer && v.IsNil() { // its methods would most likely panic
		return nil, fmt.Errorf("an error holds a nil %v, and so is not nil itself", v.Type())
	}
	return cause.Pack(*err), nil
}

// methods is in order of preference. Text comes last because it is the likeliest to round.
var methods = []*method{
	pair(func(m msgpack.CustomEncoder) ([]byte, error) {
		var out bytes.Buffer
		err := m.EncodeMsgpack(msgpack.NewEncoder(&out))
		return out.Bytes(), err
	}, func(u msgpack.CustomDecoder, data []byte) error {
		return u.DecodeMsgpack(msgpack.NewDecoder(bytes.NewReader(data)))
	}),
	pair(msgpack.Marshaler.MarshalMsgpack, msgpack.Unmarshaler.UnmarshalMsgpack),
	pair(encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary),
	pair(gob.GobEncoder.GobEncode, gob.GobDecoder.GobDecode),
	textMethod,
}

// methodOf returns the methods by which t marshals itself, or nil.
func methodOf(t reflect.Type) *method {
	if t == reflect.TypeFor[error]() {
		return errorMethod
	}
	for _, m := range methods {
		p := reflect.PointerTo(t)
		if !p.Implements(m.marshaler) || !p.Implements(m.unmarshaler) {
			continue
		}
		if t.Kind() != reflect.Struct {
			if m == textMethod {
				continue // a string, a slice or a map is more exact as it is
			}
			return m
		}
		if !m.mayBePromoted(t) {
			return m
		}
	}
	return nil
}

// mayBePromoted reports whether a struct may have m from an embedded field.
// Such a method knows nothing of the other fields, and would drop them.
func (m *method) mayBePromoted(t reflect.Type) bool {
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(m.marshaler) || reflect.PointerTo(f.Type).Implements(m.marshaler)) {
			return true
		}
	}
	return false
}
