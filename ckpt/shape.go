package ckpt

import (
	"cmp"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// shape returns the type that a variable was saved with, or nil if the journal does not say. That
// of a slice, a block or a list is a slice, whose Elem has the offsets of the fields in the file.
//
// A journal without it may still have the fields of a type without pointers. Version 1 has only
// signatures, of which layout.NumberShape knows those of single numbers.
func (it *item) shape() *layout.Shape {
	spelling := it.Type
	switch {
	case !it.Form.isData():
		return nil
	case spelling != "" || it.Fields == nil || it.Form.Kind == kindEncoded:
	case it.Form.hasElements():
		spelling = "[]" + cmp.Or(it.Fields["[]"], it.Form.number())
	default:
		spelling = cmp.Or(it.Fields[""], it.Form.number())
	}
	s, err := layout.ParseShape(spelling)
	if err != nil || !it.Form.has(s) {
		return nil
	}
	return s
}

// number returns the name of the number that has the form's signature, or "".
func (f form) number() string {
	if s := layout.NumberShape(uint32(f.Type), int(f.Size)); s != nil {
		return s.Text
	}
	return ""
}

// has reports whether a file of the form can hold a value of a shape.
func (f form) has(s *layout.Shape) bool {
	plainSlice := s.Kind == reflect.Slice && s.Elem.Plain
	switch {
	case f.Kind == kindEncoded:
		return !s.Plain && !plainSlice
	case f.hasElements() != plainSlice:
		return false
	case plainSlice:
		s = s.Elem
	}
	return s.Plain && s.Size == int(f.Size) && uint64(s.Signature()) == f.Type
}
