package value

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Fitting reads what was saved as one type into another, whose structs have been edited. A field
// that the saved type lacks keeps what it holds, and is zero in memory that is new.
type Fitting struct {
	// Used has the edits that it relies on, by the types of their structs.
	Used map[reflect.Type]Edits
	// Slices gives the path of each slice, as in Lengths, by the path that it had.
	Slices map[string]string

	// plan is like that of the new type, but expects the encoding of the saved one.
	plan *plan
}

// A Misfit is a difference between two types that no edit accounts for.
type Misfit struct {
	// Path leads to it, as in ".Rows[]".
	Path string
	// Type is what is there now. If it is a struct, it may have Added fields, and have Lost others.
	Type        reflect.Type
	Added, Lost []string
	// Why is set for any other difference.
	Why string
}

// Fit returns the fitting from a saved shape to a type that travels, or else why there is none.
// The edits, which are by the types of structs, must have passed CheckFields.
func Fit(saved *layout.Shape, t reflect.Type, edits map[reflect.Type]Edits) (*Fitting, *Misfit) {
	p, err := planOf(t)
	if err != nil {
		return nil, &Misfit{Type: t, Why: err.Error()}
	}
	f := &fitter{edits: edits, begun: make(map[pairing]*plan)}
	f.Used, f.Slices = make(map[reflect.Type]Edits), make(map[string]string)
	f.plan = f.fit(saved, p, place{})
	if f.misfit != nil {
		return nil, f.misfit
	}
	return &f.Fitting, nil
}

// Recast returns how the memory of a saved type without pointers is put into the new type. For a
// slice, that is the memory of its elements. It is nil if that memory is as it was, as it is for
// a nil fitting.
func (f *Fitting) Recast() *Recast {
	switch {
	case f == nil:
		return nil
	case f.plan.typ.Kind() == reflect.Slice:
		return f.plan.elem.recast
	}
	return f.plan.recast
}

// A fitter keeps its first misfit, after which its results mean nothing.
type fitter struct {
	Fitting
	edits  map[reflect.Type]Edits
	begun  map[pairing]*plan // which ends the walk of a recursive type
	misfit *Misfit
	// added and dropped count the fields that are on one side only.
	added, dropped int
}

type pairing struct {
	saved *layout.Shape
	typ   reflect.Type
}

// A place has the paths of one part of the saved type and of the new one.
type place struct{ was, is string }

func (at place) then(was, is string) place { return place{at.was + was, at.is + is} }

func (f *fitter) refuse(p *plan, at place, format string, args ...any) {
	if f.misfit == nil {
		f.misfit = &Misfit{Path: at.is, Type: p.typ, Why: fmt.Sprintf(format, args...)}
	}
}

// alike reports whether two types are the same at their outermost level.
func (f *fitter) alike(saved *layout.Shape, p *plan, at place) bool {
	var same bool
	switch kind := p.typ.Kind(); {
	case f.misfit != nil:
		return false
	case p.method != nil:
		same = saved.Kind == reflect.Invalid && saved.Name == p.typ.Name()
	case kind <= reflect.Complex128:
		same = saved.Text == layout.Spell(p.typ)
	default:
		same = saved.Kind == kind && (kind != reflect.Array || saved.Len == p.typ.Len())
	}
	if !same {
		f.refuse(p, at, "it was %.200s, and is now %v", saved.Text, p.typ)
	}
	return same
}

// fit returns a plan that reads the encoding of a saved shape.
func (f *fitter) fit(saved *layout.Shape, p *plan, at place) *plan {
	if begun := f.begun[pairing{saved, p.typ}]; begun != nil {
		return begun
	}
	kind := p.typ.Kind()
	if !f.alike(saved, p, at) || p.method != nil || kind <= reflect.Complex128 || kind == reflect.String || kind == reflect.Interface {
		return p
	}
	fitted := *p
	fitted.fitted, fitted.raw, fitted.form = true, false, form{}
	f.begun[pairing{saved, p.typ}] = &fitted
	switch {
	case saved.Plain:
		fitted.recast = f.recast(saved, p, at)
		if fitted.recast == nil {
			return p
		}
		if saved.Size > 0 {
			fitted.raw, fitted.form = true, form{extMemory, saved.Signature()}
		}
	case kind == reflect.Struct:
		f.fitFields(saved, p, &fitted, at)
	case kind == reflect.Pointer:
		fitted.elem = f.fit(saved.Elem, p.elem, at)
	case kind == reflect.Map:
		dropped := f.dropped
		fitted.key = f.fit(saved.Key, p.key, at.then("[key]", "[key]"))
		if f.dropped > dropped {
			f.refuse(p, at, "the keys of the map have lost a field, so two of them may have become one")
		}
		fitted.elem = f.fit(saved.Elem, p.elem, at.then("[]", "[]"))
	default:
		if kind == reflect.Slice {
			f.Slices[at.was] = at.is
		}
		fitted.elem = f.fit(saved.Elem, p.element(), at.then("[]", "[]"))
	}
	return &fitted
}

// droppedField stands in a fitted plan's byName for a field that is passed over.
const droppedField = -1

func (f *fitter) fitFields(saved *layout.Shape, p, fitted *plan, at place) {
	fields, targets := f.match(saved, p, at)
	fitted.fields, fitted.byName = slices.Clone(fields), make(map[string]int)
	for i, m := range saved.Members {
		fitted.byName[m.Name] = targets[i]
		if targets[i] != droppedField {
			to := &fitted.fields[targets[i]]
			to.plan = f.fit(m.Shape, to.plan, at.then("."+m.Name, "."+to.name))
		}
	}
}

// match returns the fields of a struct, and for each saved member the index of the one that it is now.
func (f *fitter) match(saved *layout.Shape, p *plan, at place) (fields []field, targets []int) {
	fields, byName := p.members()
	edits := f.edits[p.typ]
	misfit := &Misfit{Path: at.is, Type: p.typ}
	sources := make(map[int]string)
	for _, m := range saved.Members {
		name, dropped, used := edits.Follow(m.Name)
		f.use(p.typ, used)
		target, exists := byName[name]
		other, taken := sources[target]
		switch {
		case dropped:
			f.dropped++
			target = droppedField
		case !exists:
			misfit.Lost = append(misfit.Lost, m.Name)
			target = droppedField
		case taken:
			f.refuse(p, at, "it had both the fields %.100q and %.100q, and each is now %q", other, m.Name, name)
		default:
			sources[target] = m.Name
		}
		targets = append(targets, target)
	}
	for i, field := range fields {
		if _, saved := sources[i]; saved {
			continue
		}
		f.added++
		excuses := edits.Excuses(field.name)
		f.use(p.typ, excuses)
		if len(excuses) == 0 {
			misfit.Added = append(misfit.Added, field.name)
		}
	}
	if f.misfit == nil && len(misfit.Added)+len(misfit.Lost) > 0 {
		f.misfit = misfit
	}
	return fields, targets
}

func (f *fitter) use(t reflect.Type, edits Edits) {
	for _, e := range edits {
		if !slices.Contains(f.Used[t], e) {
			f.Used[t] = append(f.Used[t], e)
		}
	}
}
