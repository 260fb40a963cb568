// Package api writes down what a release promises, as lines of text. While every
// line of the record is still among the lines of the present, nothing has broken;
// an addition only makes new ones.
//
// The record is record.txt. The test that holds the repository to it is that of the
// command, which alone can see its own flags.
package api

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// growing lists the interfaces that only Railyard implements, and so may add to.
var growing = []string{"btl.Sink"}

// private lists the packages whose types are for Railyard's own layers. A function,
// method or field that mentions one of those types promises nothing.
var private = []string{"internal/contents", "internal/inside", "internal/launch/control", "internal/plumbing", "internal/sched"}

// secondNames lists the aliases of an internal type that another alias has named in a release before.
var secondNames = []string{"arrayfile.Block"}

// Describe returns the promises of some packages of a module, in order. A type that
// is internal or unexported is described too if they lead to it, by the name of its
// exported alias if it has one.
func Describe(module string, packages []*types.Package) []string {
	d := description{module: module, names: make(map[*types.TypeName]string)}
	var exported []types.Object
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if obj := pkg.Scope().Lookup(name); obj.Exported() {
				exported = append(exported, obj)
			}
		}
	}
	for _, obj := range exported {
		if _, isType := obj.(*types.TypeName); !isType || slices.Contains(secondNames, d.qualified(obj)) {
			continue
		}
		if t, ok := types.Unalias(obj.Type()).(*types.Named); ok && (t.Obj() == obj || d.hidden(t.Obj()) && t.TypeArgs() == nil) {
			d.meet(t, d.qualified(obj))
		}
	}
	for _, obj := range exported {
		d.fresh = nil
		d.object(obj)
	}
	for len(d.pending) > 0 { // describing one may add others
		next := d.pending[0]
		d.pending = d.pending[1:]
		d.fresh = nil
		d.named(next)
	}
	slices.Sort(d.lines)
	return slices.Compact(d.lines)
}

// Broken returns the lines of a record that are not among those of the present.
func Broken(record string, present []string) (lost []string) {
	for line := range strings.Lines(record) {
		line = strings.TrimSpace(line)
		if line != "" && !slices.Contains(present, line) {
			lost = append(lost, line)
		}
	}
	return lost
}

type description struct {
	module  string
	names   map[*types.TypeName]string // of the types that have been met
	pending []*types.Named             // met, and not described yet
	fresh   []*types.TypeName          // met for the line that is being written
	lines   []string
}

func (d *description) promise(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if strings.Contains(line, privateType) {
		// Nor is anything promised of the types that only this line leads to.
		for _, name := range d.fresh {
			delete(d.names, name)
		}
		d.pending = d.pending[:len(d.pending)-len(d.fresh)]
	} else {
		d.lines = append(d.lines, line)
	}
	d.fresh = nil
}

// meet has a type described under a name, unless it has one.
func (d *description) meet(t *types.Named, name string) {
	if d.names[t.Obj()] == "" {
		d.names[t.Obj()] = name
		d.pending = append(d.pending, t.Origin())
		d.fresh = append(d.fresh, t.Obj())
	}
}

func (d *description) object(obj types.Object) {
	name := d.qualified(obj)
	switch obj := obj.(type) {
	case *types.Const:
		d.promise("%s const %s = %s", name, d.spell(obj.Type()), obj.Val().ExactString())
	case *types.Var:
		d.promise("%s var %s", name, d.spell(obj.Type()))
	case *types.Func:
		d.promise("%s %s", name, d.spell(obj.Type()))
	case *types.TypeName:
		if alias, ok := obj.Type().(*types.Alias); ok && d.spell(alias) != name {
			d.promise("%s type%s = %s", name, d.typeParameters(alias.TypeParams()), d.spell(alias))
		}
	}
}

func (d *description) named(t *types.Named) {
	name := d.names[t.Obj()]
	var kind string
	switch u := t.Underlying().(type) {
	case *types.Struct:
		kind = "struct"
		d.fields(name, u, nil)
	case *types.Interface:
		kind = d.requirements(name, u)
	default:
		kind = d.spell(u)
	}
	d.promise("%s type%s %s", name, d.typeParameters(t.TypeParams()), kind)

	// The second set has all of the first, unless t is an interface.
	ofValue, ofPointer := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	for _, set := range []*types.MethodSet{ofValue, ofPointer} {
		for m := range set.Methods() {
			if !m.Obj().Exported() {
				continue
			}
			receiver := "method"
			if ofValue.Lookup(nil, m.Obj().Name()) == nil {
				receiver = "pointer method"
			}
			d.promise("%s.%s %s%s", name, m.Obj().Name(), receiver, d.signature(m.Type().(*types.Signature)))
		}
	}
}

// fields describes a struct's exported fields, and those that an unexported one
// lends it. outer holds the structs that s is embedded in.
func (d *description) fields(owner string, s *types.Struct, outer []*types.Struct) {
	for i := range s.NumFields() {
		f, role := s.Field(i), "field"
		if f.Embedded() {
			role = "embedded"
		}
		if f.Exported() {
			d.promise("%s.%s %s", owner, f.Name(), strings.TrimSpace(role+" "+d.spell(f.Type())+" "+s.Tag(i)))
			continue
		}
		t := f.Type()
		if p, ok := t.(*types.Pointer); ok {
			t = p.Elem()
		}
		if inner, ok := t.Underlying().(*types.Struct); ok && f.Embedded() && !slices.Contains(outer, inner) {
			d.fields(owner, inner, append(outer, s))
		}
	}
}

// requirements returns all that an interface asks of a user's type, so that asking
// for more changes the line. One with an unexported method is implemented by
// embedding a type of ours, which can supply whatever is added.
func (d *description) requirements(name string, t *types.Interface) string {
	if !t.IsMethodSet() {
		return d.spell(t)
	}
	var methods []string
	for m := range t.Methods() {
		if !m.Exported() || slices.Contains(growing, name) {
			return "interface that may grow"
		}
		methods = append(methods, m.Name())
	}
	return "interface of exactly " + strings.Join(methods, ", ")
}
