// Package npy writes and reads the header of NumPy's .npy format, and converts a file's elements
// to a Go type's. The format is that of numpy.lib.format: a magic string, a version, and a Python
// literal that gives the elements' type, their order and the array's shape.
//
// It takes the machine to be little-endian, as the checkpoints' format does.
package npy

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Type is a NumPy dtype: a scalar, a structure of fields, or an array of one of those.
type Type struct {
	// Size is in bytes.
	Size int

	kind      kind
	bigEndian bool
	text      string  // of a scalar, as in "<f8"
	fields    []field // of a structure, by rising offset, without its padding
	dims      []int   // of an array
	elem      *Type   // of an array; it is not an array itself
}

// A kind is NumPy's letter for a scalar, or one of the two that stand for the other types here.
type kind byte

const (
	kindBool      kind = 'b'
	kindInt       kind = 'i'
	kindUint      kind = 'u'
	kindFloat     kind = 'f'
	kindComplex   kind = 'c'
	kindBytes     kind = 'S'
	kindVoid      kind = 'V'
	kindStructure kind = '{'
	kindArray     kind = '['
)

type field struct {
	name   string
	offset int
	*Type
}

func scalar(k kind, size int) *Type {
	order := "<"
	if size == 1 || k == kindVoid {
		order = "|"
	}
	return &Type{Size: size, kind: k, text: order + string(k) + strconv.Itoa(size)}
}

func number(k reflect.Kind, size int) *Type {
	switch {
	case k == reflect.Bool:
		return scalar(kindBool, size)
	case k <= reflect.Int64:
		return scalar(kindInt, size)
	case k <= reflect.Uintptr:
		return scalar(kindUint, size)
	case k <= reflect.Float64:
		return scalar(kindFloat, size)
	}
	return scalar(kindComplex, size)
}

// Opaque returns the type of so many bytes of which nothing is known.
func Opaque(size int) *Type { return scalar(kindVoid, size) }

func arrayOf(length int, elem *Type) *Type {
	inner, dims := elem.Peel()
	return &Type{Size: length * elem.Size, kind: kindArray, dims: append([]int{length}, dims...), elem: inner}
}

// Peel returns the element and the dimensions of an array, and any other type as it is. A file's
// elements are never arrays: their dimensions are the last of its shape.
func (t *Type) Peel() (*Type, []int) {
	if t.kind == kindArray {
		return t.elem, t.dims
	}
	return t, nil
}

// TypeOf returns the dtype that has the layout of a Go type without pointers. A field has the
// name in its tag npy, or else its own.
func TypeOf(t reflect.Type) *Type {
	switch t.Kind() {
	case reflect.Array:
		return arrayOf(t.Len(), TypeOf(t.Elem()))
	case reflect.Struct:
		s := &Type{Size: int(t.Size()), kind: kindStructure}
		for f := range t.Fields() {
			if f.Name != "_" && f.Type.Size() > 0 {
				s.fields = append(s.fields, field{cmp.Or(f.Tag.Get("npy"), f.Name), int(f.Offset), TypeOf(f.Type)})
			}
		}
		return s
	}
	switch layout.Describe(t).Number {
	case layout.Float16:
		return scalar(kindFloat, 2)
	case layout.BFloat16, layout.UnknownFloat: // NumPy has no such float, and they are not integers
		return Opaque(2)
	}
	return number(t.Kind(), int(t.Size()))
}

// TypeOfShape is TypeOf for a plain type that a checkpoint has spelt out.
func TypeOfShape(s *layout.Shape) *Type {
	switch s.Kind {
	case reflect.Array:
		return arrayOf(s.Len, TypeOfShape(s.Elem))
	case reflect.Struct:
		t := &Type{Size: s.Size, kind: kindStructure}
		for _, m := range s.Members {
			if m.Size > 0 {
				t.fields = append(t.fields, field{m.Name, m.Offset, TypeOfShape(m.Shape)})
			}
		}
		return t
	}
	return number(s.Kind, s.Size)
}

// Check returns the reason, if there is one, why NumPy could not have the type.
func (t *Type) Check() error { return t.check(0) }

func (t *Type) check(depth int) error {
	t, dims := t.Peel()
	if depth > maxNesting || len(dims) > MaxDimensions {
		return fmt.Errorf("the type has more than %d structs within each other, or an array of more than %d dimensions", maxNesting, MaxDimensions)
	}
	names := make(map[string]bool, len(t.fields))
	for _, f := range t.fields {
		switch {
		case names[f.name]:
			return fmt.Errorf("two fields are named %.100q", f.name)
		case f.name == "" || !utf8.ValidString(f.name):
			return fmt.Errorf("the name %.100q of a field is empty, or is not UTF-8", f.name)
		}
		names[f.name] = true
		if err := f.check(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

// String returns the type as a Python literal, all in ASCII.
func (t *Type) String() string {
	var b strings.Builder
	if t.kind == kindArray {
		b.WriteString("(")
		t.spell(&b)
		b.WriteString(")")
	} else {
		t.spell(&b)
	}
	return b.String()
}

// spell writes what follows the name in the tuple of a field.
func (t *Type) spell(b *strings.Builder) {
	switch t.kind {
	case kindArray:
		t.elem.spell(b)
		b.WriteString(", " + spellTuple(t.dims))
	case kindStructure:
		separator := ""
		add := func(name string, t *Type) {
			b.WriteString(separator + "(" + quote(name) + ", ")
			t.spell(b)
			b.WriteString(")")
			separator = ", "
		}
		b.WriteString("[")
		end := 0
		for _, f := range t.fields {
			if f.offset > end {
				add("", Opaque(f.offset-end))
			}
			add(f.name, f.Type)
			end = f.offset + f.Size
		}
		if t.Size > end {
			add("", Opaque(t.Size-end))
		}
		b.WriteString("]")
	default:
		b.WriteString(quote(t.text))
	}
}
