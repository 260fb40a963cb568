package ckpt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// This file compares the type of a saved item with that of its variable. Its errors go on from the
// item's name, as in `"grid" was saved with ...`.

// A fit says how an item is read into a variable: as the type that a route starts from, and then
// along the route. The zero fit is for an item that has the variable's type.
type fit struct {
	route
	// fitting is nil if the item has just the type that it is read as.
	fitting *value.Fitting
	// saved is the type that the item has. It may be nil.
	saved *layout.Shape
	used  []changeID
}

// sameMemory reports whether the variable's memory gets the bytes that were saved.
func (f *fit) sameMemory() bool { return len(f.steps) == 0 && f.fitting.Recast() == nil }

func newFit(saved *layout.Shape, r route, fitting *value.Fitting) *fit {
	f := &fit{route: r, fitting: fitting, saved: saved}
	for _, step := range r.steps {
		f.used = append(f.used, step.id)
	}
	if fitting != nil {
		for t, edits := range fitting.Used {
			for _, e := range edits {
				f.used = append(f.used, changeID{e, t})
			}
		}
	}
	return f
}

// A fitCache spares the work for all but one of the ranks that have saved a variable.
type fitCache map[fitKey]*fit

type fitKey struct {
	v *variable
	form
	spelling, fields string
}

func (c fitCache) find(cs *changes, v *variable, it *item) (f *fit, err error) {
	key := fitKey{v: v, form: it.Form, spelling: it.Type}
	if it.Type == "" {
		key.fields = fmt.Sprint(it.Fields)
	}
	if c[key] != nil {
		return c[key], nil
	}
	f, err = cs.fit(v, it)
	if err == nil {
		c[key] = f
	}
	return f, err
}

// mayBecome reports whether what was saved in one form can be read into a variable of another, if the types allow.
func (f form) mayBecome(now form) bool {
	switch {
	case f.Shared != now.Shared:
		return false
	case now.Kind == kindList:
		return f.Kind == kindList || f.Kind == kindSlice
	case !f.isData() || !now.isData() || f.Kind == kindList || f.Kind == kindBlock || now.Kind == kindBlock:
		return f.Kind == now.Kind
	}
	return true
}

func (cs *changes) fit(v *variable, it *item) (*fit, error) {
	switch {
	case !it.Form.mayBecome(v.form):
		return nil, fmt.Errorf("was saved as a %v, and is now a %v: protect it as it was, or under a new name with %v",
			it.Form, v.form, Dropped(it.Name))
	case v.isData():
	case v.form != it.Form:
		return nil, fmt.Errorf("was saved with another type than %v", v.v.Type())
	default:
		return new(fit), compareFields(it.Fields, v.fields)
	}
	routes, err := cs.routes(v)
	if err != nil {
		return nil, err
	}
	var f *fit
	if saved := it.shape(); saved != nil {
		f, err = cs.fitShape(v, saved, routes)
	} else {
		f, err = cs.fitUnspelt(v, it, routes)
	}
	switch {
	case err == nil:
		return f, nil
	case v.Kind != it.Form.Kind:
		return nil, fmt.Errorf("was saved as a %v, and is now a %v of another type, %v: %w", it.Form, v.form, v.v.Type(), err)
	}
	return nil, fmt.Errorf("was saved with another type than %v: %w", v.v.Type(), err)
}

// fitShape chooses the route that starts from the saved type. Failing that it takes the longest
// that the changes of fields lead to, since the saved type is then older still.
func (cs *changes) fitShape(v *variable, saved *layout.Shape, routes []route) (*fit, error) {
	for _, r := range routes {
		if r.spelling == saved.Text {
			return newFit(saved, r, nil), nil
		}
	}
	var (
		best   *fit
		misfit *value.Misfit
	)
	for _, r := range routes {
		var fitting *value.Fitting
		fitting, misfit = value.Fit(saved, storedType(r.from), cs.fields)
		if misfit == nil && (best == nil || len(fitting.Used) == 0) {
			best = newFit(saved, r, fitting)
		}
	}
	switch {
	case best != nil:
		return best, nil
	case len(routes) > 1:
		return nil, fmt.Errorf("%w; and no conversion starts from the saved type, %.300s", v.explain(misfit, saved), saved.Text)
	}
	return nil, v.explain(misfit, saved)
}

// explain says what differs between a saved type and the variable's, and what would allow that.
func (v *variable) explain(m *value.Misfit, saved *layout.Shape) error {
	var parts []string
	for _, name := range m.Added {
		parts = append(parts, fmt.Sprintf("the field %s is new, which needs %v", name, newChange(value.Optional, m.Type, name, "")))
	}
	for _, name := range m.Lost {
		parts = append(parts, fmt.Sprintf("the field %.100s is gone, which needs %v", name, newChange(value.Dropped, m.Type, name, "")))
	}
	if len(m.Added) > 0 && len(m.Lost) > 0 {
		parts = append(parts, fmt.Sprintf("a field that has only changed its name needs instead a change like %v", newChange(value.Renamed, m.Type, m.Lost[0], m.Added[0])))
	}
	if m.Why != "" {
		now := v.v.Type()
		if now.Kind() == reflect.Slice && saved.Kind == reflect.Slice {
			saved, now = saved.Elem, now.Elem()
		}
		parts = append(parts, fmt.Sprintf("%s, which needs ckpt.Convert(%.100q, func(old %.300s) (%v, error) {...})", m.Why, v.name, saved.Text, now))
	}
	text := strings.Join(parts, "; ")
	if at := atPath(m.Path); at != "" {
		text = at[1:] + ", " + text
	}
	return errors.New(text)
}

// fitUnspelt is for an item of whose type there is only a hash. That does not tell the fields of a
// struct without pointers apart, so a type that the program states comes before the present one.
func (cs *changes) fitUnspelt(v *variable, it *item, routes []route) (*fit, error) {
	stated := slices.DeleteFunc(cs.about(v.name, savedAs), func(c Change) bool { return it.statedType(c.id.of) == nil })
	old := slices.DeleteFunc(slices.Clone(routes[:len(routes)-1]), func(r route) bool { return !it.mayHave(r.from) })
	likely := routes[len(routes)-1] // the present type
	if len(old) > 0 {
		likely = old[0]
	}
	advice := fmt.Sprintf("the checkpoint does not record it, so state it with ckpt.SavedAs[T](%.100q)", v.name)
	switch {
	case len(stated) > 1:
		return nil, fmt.Errorf("the checkpoint cannot tell %v from %v: declare only the one that is true of it", stated[0], stated[1])
	case len(stated) == 1:
		return cs.fitStated(v, it, stated[0], routes)
	case len(old) > 1:
		return nil, fmt.Errorf("it may be %v or %v, and %s", old[0].from, old[1].from, advice)
	case !it.mayHave(likely.from):
		return nil, fmt.Errorf("%s and declare the changes of its fields, or declare a ckpt.Convert from it", advice)
	case it.Fields == nil && cs.mayHaveReplacedFields(likely.from):
		return nil, fmt.Errorf("an optional field may be in the place of a dropped one, and %s", advice)
	case len(old) == 1:
		saved, _ := layout.ParseShape(likely.spelling) // or nil, if it is beyond the limits
		return newFit(saved, likely, nil), nil
	}
	return new(fit), nil
}

func (cs *changes) fitStated(v *variable, it *item, stated Change, routes []route) (*fit, error) {
	spelling, _ := value.Spell(storedType(it.statedType(stated.id.of))) // Declare has tried that
	saved, err := layout.ParseShape(spelling)
	if err != nil {
		return nil, err
	}
	f, err := cs.fitShape(v, saved, routes)
	if err == nil {
		f.used = append(f.used, stated.id)
	}
	return f, err
}

// statedType returns the item's type if it may be t, or a slice of t, and otherwise nil.
func (it *item) statedType(t reflect.Type) reflect.Type {
	for _, whole := range []reflect.Type{t, reflect.SliceOf(t)} {
		if it.mayHave(whole) {
			return whole
		}
	}
	return nil
}

// mayHave reports whether a type agrees with all that an item without a spelling says.
func (it *item) mayHave(t reflect.Type) bool {
	f, _, err := formOf(t)
	if err != nil || f.Type != it.Form.Type || f.Size != it.Form.Size || f.Kind != it.Form.Kind && (!f.hasElements() || !it.Form.hasElements()) {
		return false
	}
	fields, err := value.Spellings(t)
	return err == nil && compareFields(it.Fields, fields) == nil
}

// mayHaveReplacedFields reports whether a type has both gained and lost fields in structs without pointers.
func (cs *changes) mayHaveReplacedFields(whole reflect.Type) bool {
	kinds := make(map[value.EditKind]bool)
	for t, edits := range cs.fields {
		if layout.Describe(t).Err == nil && value.Contains(storedType(whole), t) {
			for _, e := range edits {
				kinds[e.Kind] = true
			}
		}
	}
	return kinds[value.Optional] && kinds[value.Dropped]
}

// compareFields refuses types that have the saved layouts, but other fields in them.
func compareFields(saved, now map[string]string) error {
	if saved == nil { // version 1 does not say
		return nil
	}
	for _, path := range slices.Sorted(maps.Keys(saved)) {
		if was, is := nearDifference(saved[path], now[path]); was != is {
			return fmt.Errorf("was saved with %s%s, and now has %s: give it the fields that it had, in that order", was, atPath(path), cmp.Or(is, "a number"))
		}
	}
	if len(saved) != len(now) {
		return errors.New("was saved with a number where it now has a struct or an array")
	}
	return nil
}
