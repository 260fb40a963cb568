package value

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// An Edit is something that has happened to a name, such as that of a field.
type Edit struct {
	Kind EditKind
	Name string
	To   string // the new name, after a renaming
}

// An EditKind says what has happened.
type EditKind string

// The kinds.
const (
	Optional EditKind = "Optional"
	Dropped  EditKind = "Dropped"
	Renamed  EditKind = "Renamed"
)

// Edits are the history of one set of names. A name that has been renamed may be edited further
// under its new name.
type Edits []Edit

// Follow returns the last name of what once had a name, whether it has been dropped, and the
// edits that lead there.
func (es Edits) Follow(name string) (last string, dropped bool, used Edits) {
	for range len(es) + 1 { // which only a circle exhausts
		at := slices.IndexFunc(es, func(e Edit) bool { return e.Name == name && e.Kind != Optional })
		if at < 0 {
			break
		}
		used = append(used, es[at])
		if es[at].Kind == Dropped {
			return name, true, used
		}
		name = es[at].To
	}
	return name, false, used
}

// Excuses returns the edits that make a present name optional.
func (es Edits) Excuses(name string) (used Edits) {
	for _, e := range es {
		if last, _, _ := es.Follow(e.Name); e.Kind == Optional && last == name {
			used = append(used, e)
		}
	}
	return used
}

// Contradiction returns an error if the edits cannot all be true.
func (es Edits) Contradiction() error {
	for _, e := range es {
		last, dropped, used := es.Follow(e.Name)
		switch {
		case len(used) > len(es):
			return fmt.Errorf("the renaming of %.100q goes round in a circle", e.Name)
		case e.Kind == Optional && dropped:
			return fmt.Errorf("%.100q is declared both optional and dropped", last)
		case e.Kind != Optional && used[0] != e:
			return fmt.Errorf("%.100q is declared both %s and %s", e.Name, used[0].outcome(), e.outcome())
		}
	}
	return nil
}

func (e Edit) outcome() string {
	if e.Kind == Dropped {
		return "dropped"
	}
	return fmt.Sprintf("renamed to %.100q", e.To)
}

// Check returns an error unless the edits lead to the names that exist now. is and isNot say what
// it means to exist, as in "is protected".
func (es Edits) Check(exists func(name string) bool, is, isNot string) error {
	if err := es.Contradiction(); err != nil {
		return err
	}
	for _, e := range es {
		last, dropped, _ := es.Follow(e.Name)
		switch {
		case e.Kind != Optional && exists(e.Name):
			return fmt.Errorf("%.100q is declared %s, and still %s", e.Name, e.outcome(), is)
		case dropped || exists(last):
		case e.Kind == Optional:
			return fmt.Errorf("%.100q is declared optional, and %s", last, isNot)
		default:
			return fmt.Errorf("%.100q is declared renamed to %.100q, which %s", e.Name, last, isNot)
		}
	}
	return nil
}

// CheckFields is Check for the edits of a struct's fields.
func (es Edits) CheckFields(t reflect.Type) error {
	p, err := planOf(t)
	switch {
	case err != nil:
		return err
	case t.Kind() != reflect.Struct:
		return fmt.Errorf("%v is not a struct", t)
	case p.method != nil:
		return fmt.Errorf("%v marshals itself, so its fields are its own affair", t)
	}
	_, byName := p.members()
	exists := func(name string) bool {
		_, ok := byName[name]
		return ok
	}
	return es.Check(exists, fmt.Sprint("is a field of ", t),
		fmt.Sprintf("is not among the fields that are saved of %v: %q", t, slices.Sorted(maps.Keys(byName))))
}

// members returns the fields of a struct that hold a part of its value, even if it is plain.
func (p *plan) members() ([]field, map[string]int) {
	if !p.plain {
		return p.fields, p.byName
	}
	var fields []field
	byName := make(map[string]int)
	for i := range p.typ.NumField() {
		if f := p.typ.Field(i); f.Name != "_" && f.Type.Size() > 0 {
			byName[f.Name] = len(fields)
			fields = append(fields, field{f.Name, i, plainPlan(f.Type)})
		}
	}
	return fields, byName
}

// element returns the plan of the elements, even for a plain array.
func (p *plan) element() *plan {
	if p.plain {
		return plainPlan(p.typ.Elem())
	}
	return p.elem
}

func plainPlan(t reflect.Type) *plan {
	p, _ := planOf(t) // every type without pointers has one
	return p
}

// Contains reports whether values of a type can have a part of another type that travels.
func Contains(whole, part reflect.Type) bool {
	seen := make(map[reflect.Type]bool)
	var search func(p *plan) bool
	search = func(p *plan) bool {
		if p == nil || seen[p.typ] {
			return false
		}
		seen[p.typ] = true
		if p.typ == part || p.typ.Size() == 0 {
			return p.typ == part
		}
		if p.typ.Kind() == reflect.Struct {
			fields, _ := p.members()
			return slices.ContainsFunc(fields, func(f field) bool { return search(f.plan) })
		}
		if p.typ.Kind() == reflect.Array {
			return search(p.element())
		}
		return search(p.key) || search(p.elem)
	}
	p, err := planOf(whole)
	return err == nil && search(p)
}
