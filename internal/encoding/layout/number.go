package layout

import (
	"reflect"
	"strings"
)

// A Number says what arithmetic the bits of a number take.
type Number uint8

// The numbers. Each run of integers goes from 1 byte to 8.
const (
	NoNumber Number = iota
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	Complex64
	Complex128
	// Float16 is the binary16 of IEEE 754, and BFloat16 the upper half of a float32. Go has neither,
	// so a library declares its own as an integer.
	Float16
	BFloat16
	// UnknownFloat is such a type whose format cannot be told.
	UnknownFloat

	Numbers
)

// numberOf returns what a type is, or for a struct what its first field is.
func numberOf(t reflect.Type) Number {
	width := map[uintptr]Number{1: 0, 2: 1, 4: 2, 8: 3}[t.Size()]
	switch kind := t.Kind(); {
	case kind == reflect.Struct && t.NumField() > 0:
		return numberOf(t.Field(0).Type)
	case kind == reflect.Bool:
		return Bool
	case kind == reflect.Int16 || kind == reflect.Uint16:
		if half := halfOf(t); half != NoNumber {
			return half
		}
	case kind >= reflect.Float32 && kind <= reflect.Complex128:
		return Float32 + Number(kind-reflect.Float32)
	}
	switch kind := t.Kind(); {
	case kind <= reflect.Int64:
		return Int8 + width
	case kind <= reflect.Uintptr:
		return Uint8 + width
	}
	return NoNumber
}

// halfOf tells whether an integer of two bytes stands for a float. The libraries that have such
// types give them a method Float32, which shows the format.
func halfOf(t reflect.Type) Number {
	switch {
	case decodes(t, 0x3c00, 1) && decodes(t, 0x4200, 3):
		return Float16
	case decodes(t, 0x3f80, 1) && decodes(t, 0x4040, 3):
		return BFloat16
	}
	switch strings.ToLower(t.Name()) {
	case "float16", "bfloat16", "f16", "bf16", "fp16", "half":
		return UnknownFloat
	}
	return NoNumber
}

func decodes(t reflect.Type, bits uint16, want float32) bool {
	v := reflect.New(t)
	*At[uint16](Memory(v.Elem())) = bits
	float, ok := reflect.TypeAssert[interface{ Float32() float32 }](v)
	return ok && float.Float32() == want
}
