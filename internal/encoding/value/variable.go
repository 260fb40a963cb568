package value

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Store gives a sink the encoding of an addressable value whose type is known only at run
// time, and holds pointers. It takes little memory: for a map, a copy of its keys and elements,
// but not of what they refer to.
func Store(v reflect.Value, sink Sink) error {
	p, err := planOf(v.Type())
	if err != nil {
		return err
	}
	e := newEncoder()
	defer e.release()
	if err := e.encode(p, v, sink); err != nil {
		return err
	}
	return e.out.flush()
}

// Fingerprint sums up the structure of a type: its kinds, and the names under
// which its fields travel, in any order. The names of types count only for those
// that marshal themselves. Fingerprints are stored, so none of this may change.
func Fingerprint(t reflect.Type) (uint64, error) {
	p, err := planOf(t)
	if err != nil {
		return 0, err
	}
	h := sha256.New()
	p.outline(h, make(map[*plan]int))
	return binary.LittleEndian.Uint64(h.Sum(nil)), nil
}

// outline writes a plan as text. within has the depths of those that enclose it.
func (p *plan) outline(w io.Writer, within map[*plan]int) {
	if depth, ok := within[p]; ok {
		fmt.Fprintf(w, "^%d", depth)
		return
	}
	within[p] = len(within)
	defer delete(within, p)
	if l := layout.Describe(p.typ); l.Err == nil {
		fmt.Fprintf(w, "plain(%d,%d)", l.Signature, l.Size)
		return
	}
	if p.method != nil {
		fmt.Fprintf(w, "method(%s)", p.typ.Name())
		return
	}
	fmt.Fprintf(w, "%v(", p.typ.Kind())
	if p.typ.Kind() == reflect.Array {
		fmt.Fprintf(w, "%d,", p.typ.Len())
	}
	for _, inner := range []*plan{p.key, p.elem} {
		if inner != nil {
			inner.outline(w, within)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.byName)) {
		fmt.Fprintf(w, "%d:%s", len(name), name)
		p.fields[p.byName[name]].plan.outline(w, within)
	}
	fmt.Fprint(w, ")")
}

// Spellings returns what a fingerprint leaves out: the spelling of each type without
// pointers in t, by its path. That is where reordered fields would go unnoticed, since such
// a type travels as memory. A type that is within itself is followed once.
func Spellings(t reflect.Type) (map[string]string, error) {
	p, err := planOf(t)
	if err != nil {
		return nil, err
	}
	spellings := make(map[string]string)
	p.spell(spellings, "", make(map[*plan]bool))
	return spellings, nil
}

func (p *plan) spell(spellings map[string]string, path string, within map[*plan]bool) {
	switch {
	case p == nil || within[p]:
		return
	case p.raw:
		spellings[path] = layout.Spell(p.typ)
		return
	}
	within[p] = true
	defer delete(within, p)
	for _, f := range p.fields {
		f.plan.spell(spellings, path+"."+f.name, within)
	}
	p.key.spell(spellings, path+"[key]", within)
	if p.typ.Kind() != reflect.Pointer {
		path += "[]"
	}
	p.elem.spell(spellings, path, within)
}
