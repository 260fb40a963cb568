package layout

import (
	"reflect"
	"strings"
	"testing"
)

var shapedTypes = []reflect.Type{
	reflect.TypeFor[byte](), reflect.TypeFor[int](), reflect.TypeFor[[3][2]complex64](), reflect.TypeFor[struct{}](),
	reflect.TypeFor[struct {
		A bool
		b [3]struct {
			X float64
			Ü int8
		}
		C uint16
	}](),
	reflect.TypeFor[struct {
		_ [0]func()
		A int8
		_ [5]byte
		B int16
		C struct{}
	}](),
}

func TestAShapeHasTheLayoutOfItsType(t *testing.T) {
	var compare func(s *Shape, typ reflect.Type)
	compare = func(s *Shape, typ reflect.Type) {
		if l := Describe(typ); !s.Plain || s.Size != int(l.Size) || s.Signature() != l.Signature || s.Text != SpellWithBlanks(typ) {
			t.Errorf("%v has the shape %+v", typ, s)
		}
		if s.Elem != nil {
			compare(s.Elem, typ.Elem())
		}
		for _, m := range s.Members {
			f, _ := typ.FieldByName(m.Name)
			if int(f.Offset) != m.Offset {
				t.Errorf("%s of %v is at %d, and its shape says %d", m.Name, typ, f.Offset, m.Offset)
			}
			compare(m.Shape, f.Type)
		}
	}
	for _, typ := range shapedTypes {
		s, err := ParseShape(SpellWithBlanks(typ))
		if err != nil {
			t.Fatal(err)
		}
		compare(s, typ)
	}
}

func TestWhatIsNoSpellingIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "int", "float64 ", "[-1]bool", "[2", "[4294967296]bool", "[65536][65536]bool", "struct{A [4294967295]bool; B int16}",
		"struct{A bool", "struct{A bool B bool}", `struct{"A bool}`, "^1", "[]^2", "[]^0", "map[string", "marshaled(T",
		strings.Repeat("*", MaxShapeDepth) + "bool", "struct{" + strings.Repeat("A bool; ", MaxSpelling/8) + "A bool}",
	} {
		if s, err := ParseShape(text); err == nil {
			t.Errorf("%.50q was read as %+v", text, s)
		}
	}
}

func FuzzParseShape(f *testing.F) {
	f.Add(`struct{"a b" map[string][]*^4; At marshaled(Time); _ any}`)
	for _, typ := range shapedTypes {
		f.Add(SpellWithBlanks(typ))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseShape(text)
		if err != nil || !s.Plain {
			return
		}
		for _, m := range s.Members {
			if m.Offset < 0 || m.Offset+m.Size > s.Size {
				t.Fatalf("%s lies outside %s", m.Name, text)
			}
		}
	})
}
