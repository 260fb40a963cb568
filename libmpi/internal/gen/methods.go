package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

// A method is one of core.Library's.
type method struct {
	name   string
	params []string // their types
}

// takesForm reports whether the method serves all three forms of a call.
func (m method) takesForm() bool { return len(m.params) > 0 && m.params[len(m.params)-1] == "Form" }

// methods holds them by name.
type methods map[string]method

func readMethods(dir string) (methods, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	found := methods{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_gen.go") || strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok || f.Recv == nil || types.ExprString(f.Recv.List[0].Type) != "*Library" {
				continue
			}
			m := method{name: f.Name.Name}
			for _, field := range f.Type.Params.List {
				for range max(len(field.Names), 1) {
					m.params = append(m.params, types.ExprString(field.Type))
				}
			}
			found[m.name] = m
		}
	}
	return found, nil
}

// serving returns the method that does a call's work. That is the one with its name, or with the name
// of its base, or else that of its blocking form, if that takes a Form.
func (all methods) serving(c table.Call) (method, bool) {
	if c.Absent { // MPIX_Grequest_start is not MPI_Grequest_start
		return method{}, false
	}
	base := goName(c.Base)
	for _, name := range []string{goName(c.Name), base} {
		if m, ok := all[name]; ok {
			return m, true
		}
	}
	blocking, persistent := strings.CutSuffix(base, "Init")
	if !persistent && strings.HasPrefix(base, "I") {
		blocking = capitalized(base[1:])
	}
	m := all[blocking]
	return m, m.takesForm()
}

// bindingPrefix starts the calls that only MPICH's bindings make. They are in no header.
const bindingPrefix = "MPII_"

// goName turns MPI_Comm_split_type into CommSplitType, and MPII_Op_set_cxx into BindingOpSetCxx.
func goName(call string) string {
	words := strings.Split(call, "_")[1:]
	if strings.HasPrefix(call, bindingPrefix) {
		words = append([]string{"binding"}, words...)
	}
	for i, word := range words {
		words[i] = capitalized(word)
	}
	return strings.Join(words, "")
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
