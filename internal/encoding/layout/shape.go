package layout

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// Limits on a spelling that ParseShape reads.
const (
	MaxSpelling   = 1 << 20 // bytes
	MaxShapeDepth = 1000
)

// A Shape is a type as a checkpoint has spelt it out, for a reader that does not have the type.
// The shape of a recursive type leads back to itself. Such a shape is never plain.
type Shape struct {
	// Text is its part of the spelling.
	Text string
	// Kind is never Int, Uint or Uintptr, since a number is named by its width. It is Invalid
	// for a type that marshals itself, which has only its Name.
	Kind reflect.Kind
	Name string
	// Plain says that it holds no pointers. Only then has it a Size in bytes, and have its members offsets.
	Plain bool
	Size  int
	// Len is the length of an array.
	Len int
	// Elem is set for an array, a slice, a pointer and a map, and Key for a map.
	Key, Elem *Shape
	// Members are the fields of a struct, without the blank ones.
	Members []Member

	align  int
	digest digest
}

// A Member is a field of a struct's shape.
type Member struct {
	Name   string
	Offset int
	*Shape
}

// Signature returns the signature of a plain shape. A spelling that leaves out blank fields may
// give wrong offsets, so a reader compares this and the size with those that were saved.
func (s *Shape) Signature() uint32 {
	if s.Kind == reflect.Uint8 {
		return 0
	}
	return s.digest.signature(uintptr(s.Size))
}

// NumberShape returns the shape of the number that has a signature and a size, or nil. A struct
// or an array of one such number has them too.
func NumberShape(sum uint32, size int) *Shape {
	for _, t := range numberTypes {
		if signature(t) == sum && int(t.Size()) == size {
			return numberShape(t)
		}
	}
	return nil
}

func numberShape(t reflect.Type) *Shape {
	return &Shape{Text: t.String(), Kind: t.Kind(), Plain: true, Size: int(t.Size()), align: t.Align(), digest: digestOf(t)}
}

// ParseShape reads a spelling, in time and memory that are linear in its length. A spelling is
// a type in Go's syntax, as Spell or SpellWithBlanks gives it, with these additions:
//
//	"a name"         the name of a field, if it is not an identifier
//	marshaled(Time)  a type that marshals itself
//	^2               the type that encloses this place, two levels up
func ParseShape(spelling string) (*Shape, error) {
	if len(spelling) > MaxSpelling {
		return nil, fmt.Errorf("the spelling of a type has %d bytes, and the limit is %d", len(spelling), MaxSpelling)
	}
	p := shapeParser{rest: spelling}
	s := p.shape()
	if p.rest != "" {
		p.fail("it goes on after its end")
	}
	if p.err != nil {
		return nil, fmt.Errorf("%.100q is not the spelling of a type: %w", spelling, p.err)
	}
	return s, nil
}

// A shapeParser keeps its first error, after which the text seems to end.
type shapeParser struct {
	rest      string
	enclosing []*Shape
	err       error
}

func (p *shapeParser) fail(why string) {
	if p.err == nil {
		p.err = errors.New(why)
	}
	p.rest = ""
}

func (p *shapeParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *shapeParser) expect(text string) {
	if !p.take(text) {
		p.fail("it lacks " + strconv.Quote(text))
	}
}

// word takes what comes before the next punctuation.
func (p *shapeParser) word() string {
	end := strings.IndexAny(p.rest, " ;)]}")
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return word
}

func (p *shapeParser) name() string {
	if !strings.HasPrefix(p.rest, `"`) {
		return p.word()
	}
	quoted, err := strconv.QuotedPrefix(p.rest)
	if err != nil {
		p.fail("a quoted name does not end")
		return ""
	}
	p.rest = p.rest[len(quoted):]
	name, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
	return name
}

func (p *shapeParser) count() int {
	n, err := strconv.Atoi(p.word())
	if err != nil || n < 0 {
		p.fail("it lacks a number")
		return 0
	}
	return n
}

func (p *shapeParser) shape() *Shape {
	s := new(Shape)
	switch {
	case len(p.enclosing) == MaxShapeDepth:
		p.fail(fmt.Sprintf("it is nested more than %d levels deep", MaxShapeDepth))
	case p.take("^"):
		if up := p.count(); up >= 1 && up <= len(p.enclosing) {
			return p.enclosing[len(p.enclosing)-up]
		}
		p.fail("it refers to a type that does not enclose it")
	default:
		start := p.rest
		p.enclosing = append(p.enclosing, s)
		p.fill(s)
		p.enclosing = p.enclosing[:len(p.enclosing)-1]
		s.Text = start[:len(start)-len(p.rest)]
	}
	return s
}

func (p *shapeParser) fill(s *Shape) {
	switch {
	case p.take("struct{"):
		p.fillStruct(s)
	case p.take("[]"):
		s.Kind, s.Elem = reflect.Slice, p.shape()
	case p.take("["):
		p.fillArray(s)
	case p.take("*"):
		s.Kind, s.Elem = reflect.Pointer, p.shape()
	case p.take("map["):
		s.Kind, s.Key = reflect.Map, p.shape()
		p.expect("]")
		s.Elem = p.shape()
	case p.take("marshaled("):
		s.Name = p.name()
		p.expect(")")
	case p.take("string"):
		s.Kind = reflect.String
	case p.take("any"):
		s.Kind = reflect.Interface
	default:
		word := p.word()
		for _, t := range numberTypes {
			if t.String() == word {
				*s = *numberShape(t)
				return
			}
		}
		p.fail(fmt.Sprintf("%.40q is no type", word))
	}
}

// maxPlain is the size of the largest type that Describe accepts.
const maxPlain = min(math.MaxUint32, math.MaxInt/4)

const tooLarge = "a type without pointers in it takes 4 GiB or more"

func (p *shapeParser) fillArray(s *Shape) {
	s.Kind, s.Len = reflect.Array, p.count()
	p.expect("]")
	s.Elem = p.shape()
	if !s.Elem.Plain {
		return
	}
	if s.Elem.Size > 0 && s.Len > maxPlain/s.Elem.Size {
		p.fail(tooLarge)
		return
	}
	s.Plain, s.Size, s.align = true, s.Len*s.Elem.Size, s.Elem.align
	s.digest = s.Elem.digest.times(uintptr(s.Len))
}

// fillStruct lays the fields out as the compiler does.
func (p *shapeParser) fillStruct(s *Shape) {
	s.Kind, s.align, s.digest = reflect.Struct, 1, digest{scale: 1}
	padTo := func(end, align int) {
		end = (end + align - 1) / align * align
		s.digest = s.digest.then(run(padding, uintptr(end-s.Size)))
		s.Size = end
		if end > maxPlain {
			p.fail(tooLarge)
		}
	}
	plain, endsEmpty := true, false
	for first := true; p.err == nil && !p.take("}"); first = false {
		if !first {
			p.expect("; ")
		}
		blank := strings.HasPrefix(p.rest, "_ ")
		m := Member{Name: p.name()}
		p.expect(" ")
		m.Shape = p.shape()
		plain = plain && m.Plain
		if plain {
			padTo(s.Size, m.align)
			m.Offset = s.Size
			s.Size += m.Size
			s.align = max(s.align, m.align)
			s.digest = s.digest.then(m.digest)
			endsEmpty = m.Size == 0
		}
		if !blank {
			s.Members = append(s.Members, m)
		}
	}
	switch {
	case !plain:
		s.Size = 0
	case endsEmpty && s.Size > 0: // the address of the last field must lie within the struct
		padTo(s.Size+1, s.align)
	default:
		padTo(s.Size, s.align)
	}
	s.Plain = plain
}
