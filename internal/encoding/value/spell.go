package value

import (
	"fmt"
	"go/token"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Spell writes out all of a type that travels, in the form that layout.ParseShape reads. The
// fields of a struct with pointers have the names under which they travel. It returns "" for a
// type that is beyond the parser's limit of length. Spellings are stored, so none of this may change.
func Spell(t reflect.Type) (string, error) {
	p, err := planOf(t)
	if err != nil {
		return "", err
	}
	var s speller
	s.write(p)
	if s.text.Len() > layout.MaxSpelling {
		return "", nil
	}
	return s.text.String(), nil
}

type speller struct {
	text      strings.Builder
	enclosing []*plan
}

func (s *speller) write(p *plan) {
	if at := slices.Index(s.enclosing, p); at >= 0 {
		fmt.Fprint(&s.text, "^", len(s.enclosing)-at)
		return
	}
	s.enclosing = append(s.enclosing, p)
	switch kind := p.typ.Kind(); {
	case s.text.Len() > layout.MaxSpelling:
	case p.plain:
		s.text.WriteString(layout.SpellWithBlanks(p.typ))
	case p.method != nil:
		s.text.WriteString("marshaled(" + quoteName(p.typ.Name()) + ")")
	case kind == reflect.String:
		s.text.WriteString("string")
	case kind == reflect.Interface:
		s.text.WriteString("any")
	case kind == reflect.Struct:
		s.writeStruct(p)
	case kind == reflect.Map:
		s.text.WriteString("map[")
		s.write(p.key)
		s.text.WriteString("]")
		s.write(p.elem)
	case kind == reflect.Array:
		fmt.Fprintf(&s.text, "[%d]", p.typ.Len())
		s.write(p.elem)
	case kind == reflect.Slice:
		s.text.WriteString("[]")
		s.write(p.elem)
	default:
		s.text.WriteString("*")
		s.write(p.elem)
	}
	s.enclosing = s.enclosing[:len(s.enclosing)-1]
}

func (s *speller) writeStruct(p *plan) {
	s.text.WriteString("struct{")
	separator := ""
	for _, f := range p.fields {
		s.text.WriteString(separator + quoteName(f.name) + " ")
		s.write(f.plan)
		separator = "; "
	}
	// If its only pointers are in fields that are left out, it must still not pass for plain memory.
	if !slices.ContainsFunc(p.fields, func(f field) bool { return !f.plan.plain }) {
		s.text.WriteString(separator + "_ any")
	}
	s.text.WriteString("}")
}

func quoteName(name string) string {
	if name != "_" && token.IsIdentifier(name) {
		return name
	}
	return strconv.Quote(name)
}
