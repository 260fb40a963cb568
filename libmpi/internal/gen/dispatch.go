package main

import (
	"bytes"
	"fmt"
	"go/format"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

// dispatch returns core's table of calls. Each entry turns the words that the front has passed
// into the types that its method takes.
func (s *source) dispatch(all methods) ([]byte, error) {
	b := bytes.NewBufferString(goNotice + `package core

import "github.com/railyard-mpi/railyard/libmpi/internal/abi"

var calls = [...]call{
`)
	for _, c := range s.calls {
		m, served := all.serving(c)
		fmt.Fprintf(b, "%d: {name: %q%s", c.Number, c.Name, objectOf(c))
		if c.Anytime {
			b.WriteString(", anytime: true")
		}
		if served {
			body, err := serve(c, m)
			if err != nil {
				return nil, fmt.Errorf("%s cannot serve %s: %w", m.name, c.Name, err)
			}
			fmt.Fprintf(b, ", serve: func(l *Library, a *abi.Args) error {\n%s}", body)
		}
		b.WriteString("},\n")
	}
	b.WriteString("}\n")
	return format.Source(b.Bytes())
}

// objectOf returns the fields that say whose error handler hears of a call's errors.
func objectOf(c table.Call) string {
	switch c.Section {
	case "File I/O":
		return ", on: onFile"
	case "Sessions", "The tool interface":
		return ", on: onNothing"
	}
	// A pointer is to an object only in the calls that free one, where it is the only parameter.
	for _, kind := range []string{"Comm", "Win"} {
		for i, p := range c.Params {
			switch {
			case p.Type != "MPI_"+kind:
			case p.Pointers == 0:
				return fmt.Sprintf(", on: on%s, object: %d", kind, i)
			case len(c.Params) == 1 && !strings.Contains(c.Name, "_get_"):
				return fmt.Sprintf(", on: on%sPointer", kind)
			}
		}
	}
	return ""
}

// An adapter writes the function that serves one call.
type adapter struct {
	call   table.Call
	first  strings.Builder // looks up the communicator or window, whose fault is reported before any other
	checks strings.Builder
}

func serve(c table.Call, m method) (string, error) {
	a := adapter{call: c}
	types := m.params
	takesLarge := slices.Contains(types, "abi.Large")
	if m.takesForm() || takesLarge {
		types = types[:len(types)-1]
	}
	if len(types) > len(c.Params) || len(types) < len(c.Params) && !m.takesForm() {
		return "", fmt.Errorf("it has %d parameters for %d", len(types), len(c.Params))
	}
	var args []string
	for i, goType := range types {
		arg, ok := a.argument(i, goType)
		if !ok {
			return "", fmt.Errorf("%s cannot be given as %s", c.Params[i].C, goType)
		}
		args = append(args, arg)
	}
	if m.takesForm() {
		form, err := a.form(len(types))
		if err != nil {
			return "", err
		}
		args = append(args, form)
	}
	if takesLarge {
		args = append(args, fmt.Sprint(c.Large))
	}
	return fmt.Sprintf("%s%sreturn l.%s(%s)\n", &a.first, &a.checks, m.name, strings.Join(args, ", ")), nil
}

// form returns the Form that the parameters from i on stand for.
func (a *adapter) form(i int) (string, error) {
	var rest []string
	for _, p := range a.call.Params[i:] {
		rest = append(rest, p.Type)
	}
	switch strings.Join(rest, " ") {
	case "":
		return "Form{}", nil
	case "MPI_Request":
		request, _ := a.argument(i, "*abi.Request")
		return fmt.Sprintf("Form{request: %s, persists: %t}", request, strings.HasSuffix(a.call.Base, "_init")), nil
	case "MPI_Info MPI_Request":
		fmt.Fprintf(&a.checks, "if err := l.ignoreHints(abi.Info(a[%d])); err != nil {\nreturn err\n}\n", i)
		request, _ := a.argument(i+1, "*abi.Request")
		return fmt.Sprintf("Form{request: %s, persists: true}", request), nil
	}
	return "", fmt.Errorf("%v is no Form", rest)
}

// argument returns the expression for parameter i as a Go type, and reports whether it can be one.
func (a *adapter) argument(i int, goType string) (string, bool) {
	p, word := a.call.Params[i], fmt.Sprintf("a[%d]", i)
	var (
		kind    = strings.TrimPrefix(p.Type, "MPI_")
		pointer = p.Pointers > 0 || p.Array
		integer = slices.Contains([]string{"int", "Fint", "Aint", "Count", "Offset"}, kind)
		wide    = kind != "int" && kind != "Fint"
	)
	switch goType {
	case "int":
		return "int(" + word + ")", integer && !pointer
	case "abi.Addr":
		return word, pointer
	case "abi.Int":
		a.notNull(i)
		return fmt.Sprintf("abi.IntAt(%s, %t)", word, wide), integer && pointer
	case "abi.Ints":
		return fmt.Sprintf("abi.IntsAt(%s, %t, %q)", word, wide, p.Name), integer && pointer
	case "abi.Text":
		return fmt.Sprintf("abi.TextAt(%s, %q)", word, p.Name), kind == "char"
	case "abi.Func":
		return fmt.Sprintf("abi.Func{Addr: %s, Large: %t}", word, a.call.Large), strings.Contains(kind, "_function")
	case "string":
		fmt.Fprintf(&a.checks, "p%d, err := abi.TextAt(%s, %q).Read()\nif err != nil {\nreturn err\n}\n", i, word, p.Name)
		return fmt.Sprint("p", i), kind == "char"
	case "abi." + kind:
		return goType + "(" + word + ")", !pointer
	case "*" + kind:
		a.lookUp(i, fmt.Sprint("p", i), kind)
		return fmt.Sprint("p", i), !pointer
	case "*abi." + kind:
		a.notNull(i)
		if kind == "Status" {
			return "abi.StatusAt(" + word + ")", pointer
		}
		return fmt.Sprintf("abi.At[abi.%s](%s)", kind, word), pointer
	case "abi.Array[abi." + kind + "]":
		return fmt.Sprintf("abi.ArrayAt[abi.%s](%s, %q)", kind, word, p.Name), pointer
	}
	return "", false
}

func (a *adapter) lookUp(i int, variable, kind string) {
	b := &a.checks
	if kind == "Comm" || kind == "Win" {
		b = &a.first
	}
	lookup := fmt.Sprintf("%s, err := l.lookup%s(abi.%[2]s(a[%d]))", variable, kind, i)
	if a.describesBuffer(i) {
		lookup = fmt.Sprintf("%s, err := l.lookupBufferType(abi.Datatype(a[%d]), int(a[%d]))", variable, i, i-1)
	}
	if variable == "_" {
		fmt.Fprintf(b, "if %s; err != nil {\nreturn err\n}\n", lookup)
	} else {
		fmt.Fprintf(b, "%s\nif err != nil {\nreturn err\n}\n", lookup)
	}
}

// describesBuffer reports whether parameter i is the datatype that follows an address and a count.
func (a *adapter) describesBuffer(i int) bool {
	p := a.call.Params
	return i >= 2 && p[i].Type == "MPI_Datatype" && p[i-2].Type == "void" && p[i-1].Pointers == 0 && !p[i-1].Array &&
		strings.HasSuffix(p[i-1].Name, "count")
}

func (a *adapter) notNull(i int) {
	p, condition := a.call.Params[i], ""
	if p.Type == "MPI_Status" && !p.Const {
		condition = " && abi.STATUS_IGNORE != 0"
	}
	fmt.Fprintf(&a.checks, "if a[%d] == 0%s {\nreturn abi.Null(%q)\n}\n", i, condition, p.Name)
}
