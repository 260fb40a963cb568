// Package value turns Go values into bytes and back, losing nothing in silence.
//
// A type without pointers travels as its own memory. Any other travels as
// msgpack. The walk over a value is this package's own, because the msgpack
// library's skips unexported fields, refuses complex numbers, merges into
// maps, changes the types in interfaces, and trusts lengths and depths.
//
// A struct is a map from field names. A slice without pointers is its memory (run.go).
// Extensions carry what msgpack cannot:
//
//	1  memory without pointers: a 4-byte layout signature, then the elements
//	2  the output of a type's own marshaling method
//	3  first in an array of two: the type of the second, which is in an interface
//	4  first in an array of two: the second, though nil, is pointed to
//	5  a slice of numbers or booleans: their class and their width, then their memory
//	6  first in an array of two: the second is an array of the pieces of one slice
//	7  first in an array of two that is a whole message: filler, which aligns the second
//
// Long memory is never copied on its way through the encoder (output.go), and the decoder
// reads it straight into its place (input.go).
package value

import (
	"fmt"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

const (
	extMemory = iota + 1
	extMethod
	extDynamicType
	extPointer
	extNumbers
	extPieces
	extFiller
)

// Limits on a value. Marshal refuses what Unmarshal would.
const (
	// MaxDepth bounds nesting. Each pointer, interface, struct, array, slice
	// and map is a level.
	MaxDepth = 10000
	// MaxExpansion is the memory that a value's slices, maps and pointers may
	// hold for each byte of its encoding.
	MaxExpansion = 64
	// Allowance is the memory that they may hold besides.
	Allowance = 1 << 20
)

// mapCost is what an empty map counts for against those limits.
const mapCost = 48

var errDepth = fmt.Errorf("the value is nested more than %d levels deep", MaxDepth)

func memoryLimit(encoded int) uint64 { return Allowance + MaxExpansion*uint64(encoded) }

// Check returns the reason, if there is one, why no value of type T can travel.
func Check[T any]() error {
	if layout.Of[T]().Err == nil {
		return nil
	}
	_, err := planOf(reflect.TypeFor[T]())
	return err
}

// Signature returns the layout signature of a message that holds a T. It is never 0.
func Signature[T any]() uint32 {
	switch t := layout.Of[T](); {
	case t.Err != nil:
		return layout.EncodedValue
	case t.Wire == 0:
		return layout.ByteValue
	default:
		return t.Wire
	}
}

// Marshal returns the encoding of v, in which the keys of maps are sorted and padding
// is zero. Memory that v reaches twice is encoded twice, and a cycle is an error.
func Marshal[T any](v T) ([]byte, error) {
	b, err := marshal(&v, false)
	if err != nil {
		return nil, err
	}
	return b.Bytes, nil
}

// Pack is Marshal for a message, which Unpack is to read.
func Pack[T any](v *T) (*Buffer, error) { return marshal(v, true) }

func marshal[T any](v *T, aligned bool) (*Buffer, error) {
	if t := layout.Of[T](); t.Err == nil {
		b, err := NewBuffer(int(t.Size))
		if err == nil {
			t.Padding.Copy(b.Bytes, layout.BytesAt(v))
		}
		return b, err
	}
	p, err := planOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	e := newEncoder()
	defer e.release()
	if err := e.encode(p, reflect.ValueOf(v).Elem(), nil); err != nil {
		return nil, err
	}
	if aligned {
		return e.out.join(e.out.alignment())
	}
	return e.out.join(nil)
}

// Unmarshal returns the value that data encodes, which shares no memory with
// data. Whatever a T has no place for is an error, and then the zero T is
// returned. Fields that data lacks are zero.
func Unmarshal[T any](data []byte) (T, error) {
	v, _, err := unmarshal[T](data, 0)
	return v, err
}

// Unpack is Unmarshal for a message, whose buffer it takes over. A slice that fills most of
// the buffer is not copied, but stays there.
func Unpack[T any](b *Buffer) (T, error) {
	v, kept, err := unmarshal[T](b.Bytes, cap(b.Bytes))
	if !kept {
		b.Release()
	}
	return v, err
}

// unmarshal decodes data. If spare is not 0, that is the size of the memory that data lies
// in, which the value may keep. It reports whether it has.
func unmarshal[T any](data []byte, spare int) (_ T, kept bool, _ error) {
	var v, zero T
	if t := layout.Of[T](); t.Err == nil {
		if len(data) != int(t.Size) {
			return zero, false, fmt.Errorf("%d bytes are not one %v, which has %d", len(data), reflect.TypeFor[T](), t.Size)
		}
		copy(layout.BytesAt(&v), data)
		return v, false, nil
	}
	p, err := planOf(reflect.TypeFor[T]())
	if err != nil {
		return zero, false, err
	}
	d := newDecoder(inputOf(data))
	defer d.release()
	d.spare = spare
	if err := d.decode(p, reflect.ValueOf(&v).Elem()); err != nil {
		return zero, false, err
	}
	return v, d.spare != spare, nil
}

// A fieldError names the innermost field in which something went wrong.
type fieldError struct {
	owner reflect.Type
	field string
	err   error
}

func (e *fieldError) Error() string {
	return fmt.Sprintf("field %s of %v: %v", e.field, e.owner, e.err)
}
func (e *fieldError) Unwrap() error { return e.err }

func inField(owner reflect.Type, index int, err error) error {
	if _, named := err.(*fieldError); named { //nolint:errorlint // only this package's own, unwrapped, names a field of this value
		return err
	}
	return &fieldError{owner, owner.Field(index).Name, err}
}
