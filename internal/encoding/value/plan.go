package value

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A plan says how values of one type travel. It never changes once published.
type plan struct {
	typ reflect.Type
	// plain is set for a type without pointers, and raw if that is a struct, an array
	// or a complex number, which travels as memory even when it is alone.
	plain, raw bool
	// form is that of a run of such values. It is zero if they have pointers, or no size.
	form    form
	padding *layout.Padding
	// method is set for a type that marshals itself.
	method *method

	key, elem *plan
	fields    []field
	byName    map[string]int // index in fields
	// keys and elems are the types of slices of a map's keys and elements.
	keys, elems reflect.Type

	// fitted is set in the plans that Fit makes, which only decode. Their raw, form and byName are
	// those of the saved type, and they have a recast if that had no pointers.
	fitted bool
	recast *Recast
}

type field struct {
	name  string
	index int
	plan  *plan
}

var plans sync.Map // reflect.Type to *plan

func planOf(t reflect.Type) (*plan, error) {
	if p, ok := plans.Load(t); ok {
		return p.(*plan), nil
	}
	p, err := planner{}.plan(t)
	if err != nil {
		return nil, err
	}
	plans.Store(t, p)
	return p, nil
}

// A planner holds the plans begun so far, which ends the walk of a recursive type.
type planner map[reflect.Type]*plan

func (begun planner) plan(t reflect.Type) (*plan, error) {
	if p := begun[t]; p != nil {
		return p, nil
	}
	p := &plan{typ: t}
	begun[t] = p

	kind := t.Kind()
	if l := layout.Describe(t); l.Err == nil {
		p.plain, p.padding = true, l.Padding
		if l.Size == 0 {
			return p, nil
		}
		p.raw = kind == reflect.Struct || kind == reflect.Array || kind == reflect.Complex64 || kind == reflect.Complex128
		p.form = formOf(t, l.Signature)
		return p, nil
	}
	p.method = methodOf(t)
	if p.method != nil {
		return p, nil
	}

	var err error
	switch kind {
	case reflect.String:
	case reflect.Interface:
		if t.NumMethod() > 0 {
			err = fmt.Errorf("the receiver could not tell what type is in a %v: use a concrete type", t)
		}
	case reflect.Struct:
		err = begun.planFields(p)
	case reflect.Map:
		p.keys, p.elems = reflect.SliceOf(t.Key()), reflect.SliceOf(t.Elem())
		if p.key, err = begun.plan(t.Key()); err == nil {
			p.elem, err = begun.plan(t.Elem())
		}
	case reflect.Pointer, reflect.Slice, reflect.Array:
		p.elem, err = begun.plan(t.Elem())
	default:
		err = fmt.Errorf("a %v has no meaning in another process", t)
	}
	return p, err
}

var errUnexported = errors.New("it is not exported, and would be lost: export it, " +
	"or tag it `msgpack:\"-\"` to leave it out or `msgpack:\"name\"` to include it")

func (begun planner) planFields(p *plan) error {
	p.byName = make(map[string]int)
	for i := range p.typ.NumField() {
		f := p.typ.Field(i)
		tag, tagged := f.Tag.Lookup("msgpack")
		name, _, _ := strings.Cut(tag, ",")
		if name == "-" || f.Name == "_" || f.Type.Size() == 0 {
			continue
		}
		if !f.IsExported() && !tagged && !embedsStruct(f) {
			return inField(p.typ, i, errUnexported)
		}
		name = cmp.Or(name, f.Name)
		if _, taken := p.byName[name]; taken {
			return inField(p.typ, i, fmt.Errorf("another field also travels as %q", name))
		}
		inner, err := begun.plan(f.Type)
		if err != nil {
			return inField(p.typ, i, err)
		}
		p.byName[name] = len(p.fields)
		p.fields = append(p.fields, field{name, i, inner})
	}
	return nil
}

func embedsStruct(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Anonymous && t.Kind() == reflect.Struct
}
