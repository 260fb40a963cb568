package ckpt

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// maxChanges is the most that a manager takes.
const maxChanges = 1000

// A Change is one way in which a program differs from an earlier one whose checkpoints it is to
// restore. It is given to [Manager.Declare], and does nothing to a checkpoint that has it already.
type Change struct {
	id changeID
	// conversion is set by Convert.
	conversion *conversion
}

// A changeID is equal for equal changes.
type changeID struct {
	value.Edit
	// of is the struct whose field is edited, or the old type of Convert and SavedAs.
	of reflect.Type
}

// The kinds of change that are no edits.
const (
	converted   value.EditKind = "Convert"
	savedAs     value.EditKind = "SavedAs"
	oldMessages value.EditKind = "OldMessages"
)

func newChange(kind value.EditKind, of reflect.Type, name, to string) Change {
	return Change{id: changeID{value.Edit{Kind: kind, Name: name, To: to}, of}}
}

// Optional says that a checkpoint may lack a protected name. The variable then keeps what it holds.
func Optional(name string) Change { return newChange(value.Optional, nil, name, "") }

// Dropped says that a checkpoint may hold a name that is no longer protected. It is not read.
func Dropped(name string) Change { return newChange(value.Dropped, nil, name, "") }

// Renamed says that what was protected under one name now has another.
func Renamed(from, to string) Change { return newChange(value.Renamed, nil, from, to) }

// OptionalField says that a checkpoint may lack a field of the struct T, wherever that is in a
// protected variable. The field then keeps what it holds. It is zero in the elements of a list,
// and in whatever else Restore has to make.
func OptionalField[T any](field string) Change {
	return newChange(value.Optional, reflect.TypeFor[T](), field, "")
}

// DroppedField says that a checkpoint may hold a field that the struct T no longer has.
func DroppedField[T any](field string) Change {
	return newChange(value.Dropped, reflect.TypeFor[T](), field, "")
}

// RenamedField says that a field of the struct T had another name.
func RenamedField[T any](from, to string) Change {
	return newChange(value.Renamed, reflect.TypeFor[T](), from, to)
}

// SavedAs gives the type that a name had in a checkpoint which does not record it, as those of
// format version 1 do not. Changes of fields apply to such a checkpoint only with it.
func SavedAs[Old any](name string) Change {
	return newChange(savedAs, reflect.TypeFor[Old](), name, "")
}

// OldMessages says that the program receives each saved message with the type that it was sent with.
// Messages are not converted, so without it Restore refuses one that may have a type which has changed.
func OldMessages() Change { return newChange(oldMessages, nil, "", "") }

// String returns the call that makes the change, without the function of a Convert.
func (c Change) String() string { return c.id.String() }

func (id changeID) String() string {
	arguments := fmt.Sprintf("%.100q", id.Name)
	if id.Kind == value.Renamed {
		arguments += fmt.Sprintf(", %.100q", id.To)
	}
	switch {
	case id.Kind == oldMessages:
		return "ckpt.OldMessages()"
	case id.of == nil:
		return fmt.Sprintf("ckpt.%s(%s)", id.Kind, arguments)
	case id.Kind == converted || id.Kind == savedAs:
		return fmt.Sprintf("ckpt.%s[%v](%s)", id.Kind, id.of, arguments)
	}
	return fmt.Sprintf("ckpt.%sField[%v](%s)", id.Kind, id.of, arguments)
}

// changes are those that the program has declared.
type changes struct {
	all    []Change
	names  value.Edits
	fields map[reflect.Type]value.Edits
	// checked says that a Restore has found all that they refer to.
	checked bool
	// applied are those that the last Restore made use of.
	applied map[changeID]bool
}

// Declare says how the program has changed, so that Restore accepts older checkpoints. Any other
// difference is still refused. It is not collective: a rank declares the changes of what it
// protects, before Restore. What has been renamed may be changed again under its new name.
//
// It fails, and declares nothing, if the changes contradict each other or name a field that is not
// there. Restore fails if they name a variable or a struct that is not protected.
func (m *Manager) Declare(changes ...Change) error {
	return m.call("Declare", func() error {
		vs := &m.variables
		next, err := vs.changes.with(changes)
		if err != nil {
			return err
		}
		for _, v := range vs.all {
			if err := next.checkFree(v.name); err != nil {
				return err
			}
		}
		vs.changes = next
		return nil
	})
}

// Applied reports whether this rank's last Restore made use of a declared change. For one that is
// optional, that means that the checkpoint lacked the name or the field.
func (m *Manager) Applied(c Change) (applied bool, err error) {
	err = m.call("Applied", func() error {
		if !m.variables.changes.has(c.id) {
			return invalidf("%v has not been declared", c)
		}
		applied = m.variables.changes.applied[c.id]
		return nil
	})
	return applied, err
}

func (cs *changes) has(id changeID) bool {
	return slices.ContainsFunc(cs.all, func(c Change) bool { return c.id == id })
}

// with returns these changes and some more.
func (cs *changes) with(more []Change) (changes, error) {
	next := changes{fields: make(map[reflect.Type]value.Edits), applied: cs.applied}
	for _, c := range slices.Concat(cs.all, more) {
		if err := next.add(c); err != nil {
			return next, err
		}
	}
	if err := next.names.Contradiction(); err != nil {
		return next, invalidf("%w", err)
	}
	for t, edits := range next.fields {
		if err := edits.CheckFields(t); err != nil {
			return next, invalidf("the changes of %v: %w", t, err)
		}
	}
	return next, nil
}

func (cs *changes) add(c Change) error {
	id := c.id
	switch {
	case id.Kind == "":
		return invalidf("a Change must come from a function such as Optional")
	case id.Kind == converted && cs.has(id):
		return invalidf("%v is declared twice", c)
	case cs.has(id):
		return nil
	case len(cs.all) == maxChanges:
		return invalidf("more than %d changes are declared", maxChanges)
	case id.Kind == converted && c.conversion == nil:
		return invalidf("%v needs a function", c)
	case id.Kind == converted || id.Kind == savedAs:
		if _, err := value.Spell(id.of); err != nil {
			return invalidf("%v: no checkpoint holds that type: %w", c, err)
		}
	case id.Kind == oldMessages:
	case id.of == nil:
		cs.names = append(cs.names, id.Edit)
	default:
		cs.fields[id.of] = append(cs.fields[id.of], id.Edit)
	}
	cs.all = append(cs.all, c)
	return nil
}

// checkFree refuses to have a name protected that is said to be gone. Nothing would tell the old
// variable from the new one in a checkpoint.
func (cs *changes) checkFree(name string) error {
	if _, _, gone := cs.names.Follow(name); len(gone) > 0 {
		return invalidf("%.100q is protected, which contradicts %v: give the variable a name that has not been used", name, changeID{Edit: gone[0]})
	}
	return nil
}

// about returns the changes of one kind that concern a protected name.
func (cs *changes) about(name string, kind value.EditKind) (found []Change) {
	for _, c := range cs.all {
		if c.id.Kind != kind {
			continue
		}
		if last, _, _ := cs.names.Follow(c.id.Name); last == name {
			found = append(found, c)
		}
	}
	return found
}

// successor returns the variable that a saved name stands for now, or nil.
func (vs *variables) successor(saved string) *variable {
	name, _, _ := vs.changes.names.Follow(saved)
	return vs.byName[name]
}

// checkChanges makes sure that all that the changes refer to is protected. It does so once, since
// the program may well unprotect an old variable when it has been restored.
func (vs *variables) checkChanges() error {
	cs := &vs.changes
	if cs.checked {
		return nil
	}
	protected := func(name string) bool { return vs.byName[name] != nil }
	if err := cs.names.Check(protected, "is protected", "is not protected on this rank"); err != nil {
		return invalidf("%w", err)
	}
	for _, c := range cs.all {
		if v := vs.successor(c.id.Name); (c.id.Kind == converted || c.id.Kind == savedAs) && (v == nil || !v.isData()) {
			return invalidf("%v is declared, and no slice or value of that name is protected on this rank", c)
		}
	}
	unseen := maps.Clone(cs.fields)
	for _, v := range vs.all {
		routes, err := cs.routes(v)
		if err != nil {
			return err
		}
		for _, r := range routes {
			maps.DeleteFunc(unseen, func(t reflect.Type, _ value.Edits) bool { return value.Contains(storedType(r.from), t) })
		}
	}
	for t, edits := range unseen {
		return invalidf("%v is declared, and no slice or value that is protected on this rank has a %v in it", changeID{edits[0], t}, t)
	}
	cs.checked = true
	return nil
}
