package ckpt

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// Convert says that a checkpoint may hold a name with the type Old. Restore then reads it as that,
// and gives the variable what convert makes of it. New is one of these:
//
//   - The type of the elements of a slice, a block or a list. Each is converted on its own, and
//     Old is what an element was.
//   - The type of the variable, unless that is a block or a list.
//   - The Old of another conversion of the name, which is applied next.
//
// A conversion is chosen by the type that was saved, so Old must differ from the present type in
// more than its name. convert may neither communicate nor call the manager, and may be called more
// than once for a value. Its error fails Restore on every rank.
func Convert[Old, New any](name string, convert func(Old) (New, error)) Change {
	c := newChange(converted, reflect.TypeFor[Old](), name, "")
	if convert == nil {
		return c
	}
	c.conversion = &conversion{id: c.id, to: reflect.TypeFor[New](), apply: func(to, from reflect.Value) (int, error) {
		results := elementsOf[New](to)
		for i, old := range elementsOf[Old](from) {
			result, err := convert(old)
			if err != nil {
				return i, err
			}
			results[i] = result
		}
		return 0, nil
	}}
	return c
}

// elementsOf returns a slice whose elements have the type E, whatever its own type is called.
func elementsOf[E any](slice reflect.Value) []E {
	return slice.Convert(reflect.TypeFor[[]E]()).Interface().([]E)
}

// A conversion is the program's function, from the type id.of to another.
type conversion struct {
	id changeID
	to reflect.Type
	// apply converts a slice of values. With an error it returns the index of the one that failed.
	apply func(to, from reflect.Value) (int, error)
}

// A route leads from a type that a variable may have been saved with to the one that it has.
type route struct {
	// from is the whole type, even if the steps are for its elements.
	from      reflect.Type
	spelling  string
	steps     []*conversion
	byElement bool
}

// convertsWhole reports whether the saved value must be in memory all at once.
func (r *route) convertsWhole() bool { return len(r.steps) > 0 && !r.byElement }

// routes returns those of a variable that holds data, the longest first. The last has no steps.
func (cs *changes) routes(v *variable) ([]route, error) {
	if !v.isData() {
		return nil, nil
	}
	conversions := cs.about(v.name, converted)
	routes := []route{{from: v.v.Type(), spelling: v.spelling}}
	for _, c := range conversions {
		r, err := v.routeFrom(c.conversion, conversions)
		if err != nil {
			return nil, invalidf("%v: %w", c, err)
		}
		if at := slices.IndexFunc(routes, func(other route) bool { return other.spelling == r.spelling }); at >= 0 {
			return nil, invalidf("%v: a checkpoint could not tell %v from %v, since the names of types do not count: "+
				"rename a field in the newer one, or protect it under a new name", c, r.from, routes[at].from)
		}
		routes = append(routes, r)
	}
	slices.SortStableFunc(routes, func(a, b route) int { return len(b.steps) - len(a.steps) })
	return routes, nil
}

// routeFrom follows conversions from the first until one gives the variable's type.
func (v *variable) routeFrom(first *conversion, all []Change) (r route, err error) {
	t := v.v.Type()
	r.from = first.id.of
	for step := first; ; {
		r.steps = append(r.steps, step)
		r.byElement = t.Kind() == reflect.Slice && step.to == t.Elem()
		if r.byElement || step.to.Kind() == t.Kind() && step.to.AssignableTo(t) {
			break
		}
		next := slices.IndexFunc(all, func(c Change) bool { return c.id.of == step.to })
		if next < 0 || len(r.steps) == len(all) {
			return r, fmt.Errorf("it leads to %v, and no further conversion leads from there to the variable's %v", step.to, t)
		}
		step = all[next].conversion
	}
	if r.byElement {
		r.from = reflect.SliceOf(r.from)
	} else if v.Kind == kindBlock || v.Kind == kindList {
		return r, fmt.Errorf("a %s is converted element by element, so the function must return a %v", v.Kind, t.Elem())
	}
	r.spelling, err = value.Spell(storedType(r.from))
	return r, err
}

// convert takes a slice of old values through all the steps. first is the index of the first in its file.
func (r *route) convert(to, from reflect.Value, first int) (err error) {
	for i, step := range r.steps {
		results := to
		if i < len(r.steps)-1 {
			results, err = makeSlice(reflect.SliceOf(step.to), from.Len())
			if err != nil {
				return err
			}
		}
		switch failed, err := step.apply(results, from); {
		case err != nil && r.byElement:
			return fmt.Errorf("converting element %d from %v to %v: %w", first+failed, step.id.of, step.to, err)
		case err != nil:
			return fmt.Errorf("converting it from %v to %v: %w", step.id.of, step.to, err)
		}
		from = results
	}
	return nil
}

func makeSlice(t reflect.Type, length int) (slice reflect.Value, err error) {
	err = memory.Guard(memory.Size(length, t.Elem().Size()), func() { slice = reflect.MakeSlice(t, length, length) })
	return slice, err
}
