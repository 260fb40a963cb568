package api

import (
	"fmt"
	"go/types"
	"iter"
	"slices"
	"strings"
)

// privateType is the spelling of every type of the private packages.
const privateType = "<private>"

// spell writes a type with nothing that could change unnoticed by its users: no
// alias, and no name of a parameter or a type parameter.
func (d *description) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if d.names[t.Obj()] == "" && d.isPrivate(t.Obj()) {
			return privateType
		}
		if d.hidden(t.Obj()) {
			d.meet(t, d.qualified(t.Obj()))
		}
		name := d.names[t.Obj()]
		if name == "" {
			name = d.qualified(t.Obj())
		}
		if t.TypeArgs() != nil {
			name += "[" + join(t.TypeArgs().Types(), d.spell, ", ") + "]"
		}
		return name
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Pointer:
		return "*" + d.spell(t.Elem())
	case *types.Slice:
		return "[]" + d.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), d.spell(t.Elem()))
	case *types.Map:
		return "map[" + d.spell(t.Key()) + "]" + d.spell(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + d.spell(t.Elem())
	case *types.Signature:
		return "func" + d.typeParameters(t.TypeParams()) + d.signature(t)
	case *types.Struct:
		return "struct{" + join(t.Fields(), func(f *types.Var) string { return f.Name() + " " + d.spell(f.Type()) }, "; ") + "}"
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
		methods := join(t.ExplicitMethods(), func(m *types.Func) string { return m.Name() + d.signature(m.Signature()) }, "; ")
		return "interface{" + strings.Trim(join(t.EmbeddedTypes(), d.spell, "; ")+"; "+methods, "; ") + "}"
	case *types.Union:
		return join(t.Terms(), func(term *types.Term) string {
			if term.Tilde() {
				return "~" + d.spell(term.Type())
			}
			return d.spell(term.Type())
		}, " | ")
	default:
		return t.String()
	}
}

func (d *description) signature(s *types.Signature) string {
	spell := func(v *types.Var) string {
		if s.Variadic() && v == s.Params().At(s.Params().Len()-1) {
			return "..." + strings.TrimPrefix(d.spell(v.Type()), "[]")
		}
		return d.spell(v.Type())
	}
	results := join(s.Results().Variables(), spell, ", ")
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("(" + join(s.Params().Variables(), spell, ", ") + ") " + results)
}

func (d *description) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	return "[" + join(list.TypeParams(), func(p *types.TypeParam) string { return d.spell(p) + " " + d.spell(p.Constraint()) }, ", ") + "]"
}

// qualified returns a name after its package's path, less the module's.
func (d *description) qualified(obj types.Object) string {
	if obj.Pkg() == nil {
		return obj.Name()
	}
	return strings.TrimPrefix(obj.Pkg().Path(), d.module+"/") + "." + obj.Name()
}

// hidden reports whether a type is the module's, and cannot be named by its users.
func (d *description) hidden(obj *types.TypeName) bool {
	return obj.Pkg() != nil && strings.HasPrefix(obj.Pkg().Path(), d.module+"/") && (!obj.Exported() || isInternal(obj.Pkg().Path()))
}

func (d *description) isPrivate(obj *types.TypeName) bool {
	return obj.Pkg() != nil && slices.Contains(private, strings.TrimPrefix(obj.Pkg().Path(), d.module+"/"))
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

func join[T any](items iter.Seq[T], spell func(T) string, separator string) string {
	var words []string
	for item := range items {
		words = append(words, spell(item))
	}
	return strings.Join(words, separator)
}
