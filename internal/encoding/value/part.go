package value

import (
	"fmt"
	"iter"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Part is a piece of a variable whose changes can be detected apart from those of the
// rest.
type Part struct {
	// Path leads to it from the variable, as in ".Stats.Counts[2]".
	Path string
	// Value is addressable.
	Value reflect.Value
}

// Bounds on how finely Parts divides.
const (
	maxElements = 8
	maxLevels   = 6
	maxParts    = 4096 // beyond which it divides no further
)

// Parts divides an addressable value into its fields, through pointers, and a short list
// into its elements. Together the parts are all of it that travels.
func Parts(v reflect.Value) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		d := divider{yield: yield}
		d.divide(Part{Value: v}, 0)
	}
}

type divider struct {
	yield   func(Part) bool
	count   int
	stopped bool
}

func (d *divider) divide(whole Part, level int) {
	v := whole.Value
	p, err := planOf(v.Type())
	if err != nil || d.stopped {
		return
	}
	inner := func(step string, v reflect.Value) { d.divide(Part{whole.Path + step, v}, level+1) }
	switch kind := v.Kind(); {
	case level == maxLevels || d.count >= maxParts || p.method != nil:
	case kind == reflect.Pointer && !v.IsNil():
		inner("", v.Elem())
		return
	case kind == reflect.Struct && p.plain:
		for i := range v.NumField() {
			if name := p.typ.Field(i).Name; name != "_" {
				inner("."+name, layout.Field(v, i))
			}
		}
		return
	case kind == reflect.Struct:
		for _, f := range p.fields {
			inner("."+f.name, layout.Field(v, f.index))
		}
		return
	case (kind == reflect.Slice || kind == reflect.Array) && v.Len() > 0 && v.Len() <= maxElements:
		for i := range v.Len() {
			inner(fmt.Sprintf("[%d]", i), v.Index(i))
		}
		return
	}
	d.count++
	d.stopped = !d.yield(whole)
}

// Lengths returns the lengths of the slices in an addressable value, by their paths. Those
// that are in the elements of a list or a map have one path, as in ".Rows[]", and are added
// up. It looks neither into interfaces, nor into a type that is within itself.
func Lengths(v reflect.Value) map[string]int {
	m := measurer{make(map[string]int), make(map[*plan]bool)}
	if p, err := planOf(v.Type()); err == nil {
		m.measure(p, v, "")
	}
	return m.lengths
}

type measurer struct {
	lengths map[string]int
	within  map[*plan]bool
}

func (m measurer) measure(p *plan, v reflect.Value, path string) {
	if p.plain || p.method != nil || m.within[p] {
		return
	}
	m.within[p] = true
	defer delete(m.within, p)
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil():
		m.measure(p.elem, v.Elem(), path)
	case kind == reflect.Struct:
		for _, f := range p.fields {
			if !f.plan.plain {
				m.measure(f.plan, layout.Field(v, f.index), path+"."+f.name)
			}
		}
	case kind == reflect.Map && !p.elem.plain:
		elem, path := reflect.New(p.elem.typ).Elem(), path+"[]"
		for it := v.MapRange(); it.Next(); {
			elem.SetIterValue(it)
			m.measure(p.elem, elem, path)
		}
	case kind == reflect.Slice, kind == reflect.Array:
		if kind == reflect.Slice {
			m.lengths[path] += v.Len()
		}
		if p.elem.plain {
			return
		}
		path += "[]"
		for i := range v.Len() {
			m.measure(p.elem, v.Index(i), path)
		}
	}
}
