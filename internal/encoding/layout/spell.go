package layout

import (
	"fmt"
	"reflect"
	"strings"
)

// Spell writes out a type without pointers, as in "struct{X float64; Tags [2]uint8}". Unlike
// a signature it has the names of the fields. The names of types are left out, and a
// number is named by its width. Spellings are stored, so none of this may change.
func Spell(t reflect.Type) string {
	switch kind := t.Kind(); kind {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), Spell(t.Elem()))
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			if f.Name != "_" && f.Type.Size() > 0 {
				fields = append(fields, f.Name+" "+Spell(f.Type))
			}
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case reflect.Int:
		return fmt.Sprint("int", t.Bits())
	case reflect.Uint, reflect.Uintptr:
		return fmt.Sprint("uint", t.Bits())
	default:
		return kind.String()
	}
}

// SpellWithBlanks is Spell with the fields that only take room or align others, which are all
// named _. ParseShape gives the right offsets for it.
func SpellWithBlanks(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Array:
		if _, pointers := findPointer(t.Elem()); pointers { // so it has no elements
			return fmt.Sprint("[0]uint", 8*t.Align())
		}
		return fmt.Sprintf("[%d]%s", t.Len(), SpellWithBlanks(t.Elem()))
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			if f.Type.Size() == 0 {
				f.Name = "_"
			}
			fields = append(fields, f.Name+" "+SpellWithBlanks(f.Type))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	default:
		return Spell(t)
	}
}
