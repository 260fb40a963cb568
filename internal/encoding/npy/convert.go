package npy

import (
	"fmt"
	"slices"
	"strings"
)

// A Conversion turns a file's elements into those of a Go type. It changes the order of bytes
// and the places of fields, but never a value.
type Conversion struct {
	from, to int // the sizes of an element
	// One of these says what to do. If none does, the bytes are copied.
	swap    int // reverse each so many bytes
	boolean bool
	each    *Conversion // of an array
	moves   []move      // of a structure
}

type move struct {
	fromOffset, toOffset int
	*Conversion
}

// Convert returns the conversion between two types, or the reason why there is none. A field of
// to is filled from the field of its name, or else from the only one whose name differs just in
// case. The other fields of from are passed over.
func Convert(from, to *Type) (*Conversion, error) {
	c := &Conversion{from: from.Size, to: to.Size}
	switch {
	case from.kind == kindStructure && to.kind == kindStructure:
		return c, c.matchFields(from, to)
	case from.kind == kindArray && to.kind == kindArray && slices.Equal(from.dims, to.dims):
		each, err := Convert(from.elem, to.elem)
		if err == nil && !each.copies() {
			c.each = each
		}
		return c, err
	case from.Size != to.Size:
	case from.kind == kindBytes || from.kind == kindVoid:
		if elem, _ := to.Peel(); to.kind == kindVoid || elem.kind == kindUint && elem.Size == 1 {
			return c, nil
		}
	case from.kind == to.kind && from.kind != kindArray:
		c.boolean = from.kind == kindBool
		if from.bigEndian && from.kind == kindComplex {
			c.swap = from.Size / 2
		} else if from.bigEndian {
			c.swap = from.Size
		}
		return c, nil
	}
	return nil, fmt.Errorf("the file has %.200s, and the program has %.200s", from, to)
}

func (c *Conversion) matchFields(from, to *Type) error {
	exact := make(map[string][]field)
	folded := make(map[string][]field)
	for _, f := range from.fields {
		exact[f.name] = append(exact[f.name], f)
		folded[strings.ToLower(f.name)] = append(folded[strings.ToLower(f.name)], f)
	}
	taken := make(map[string]string)
	same := from.Size == to.Size && len(from.fields) == len(to.fields)
	c.moves = []move{}
	for _, f := range to.fields {
		found := exact[f.name]
		if found == nil {
			found = folded[strings.ToLower(f.name)]
		}
		if len(found) != 1 {
			return fmt.Errorf("the file has %d fields named %.100q, among %.300s: a tag such as `npy:\"name\"` chooses one", len(found), f.name, from)
		}
		source := found[0]
		if other, ok := taken[source.name]; ok {
			return fmt.Errorf("the file has only the field %.100q for both %.100q and %.100q", source.name, other, f.name)
		}
		taken[source.name] = f.name
		inner, err := Convert(source.Type, f.Type)
		if err != nil {
			return fmt.Errorf("the field %.100q: %w", f.name, err)
		}
		c.moves = append(c.moves, move{source.offset, f.offset, inner})
		same = same && source.offset == f.offset && inner.copies()
	}
	if same {
		c.moves = nil
	}
	return nil
}

func (c *Conversion) copies() bool {
	return c.swap == 0 && !c.boolean && c.each == nil && c.moves == nil
}

// Apply converts whole elements. to must have room for as many as from has.
func (c *Conversion) Apply(to, from []byte) {
	switch {
	case c.each != nil:
		c.each.Apply(to, from)
	case c.moves != nil:
		for ; len(from) > 0; to, from = to[c.to:], from[c.from:] {
			for _, m := range c.moves {
				m.Apply(to[m.toOffset:], from[m.fromOffset:][:m.from])
			}
		}
	case c.boolean: // NumPy takes any byte but 0 for true, and Go only 1
		for i, b := range from {
			to[i] = min(b, 1)
		}
	default:
		n := copy(to, from)
		for at := 0; c.swap > 0 && at < n; at += c.swap {
			slices.Reverse(to[at : at+c.swap])
		}
	}
}
