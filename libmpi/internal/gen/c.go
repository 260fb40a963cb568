package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

const cNotice = "/* Code generated from libmpi/internal/table. DO NOT EDIT. */\n"

//go:embed header.tmpl
var headerTemplate string

// handles are the kinds of handle, as in MPI_Comm.
var handles = []string{"Comm", "Datatype", "Errhandler", "Group", "Info", "Message", "Op", "Request", "Session", "Win"}

// cFiles returns the two headers, and the entry points, which compile under either.
func (s *source) cFiles() (files, error) {
	generated := files{"calls.h": s.numbers(), "calls.c": s.entryPoints()}
	header := template.Must(template.New("").Parse(headerTemplate))
	for abi, name := range map[table.ABI]string{table.MPICH: "mpi.h", table.Standard: "mpi_abi.h"} {
		text := bytes.NewBufferString(cNotice)
		err := header.Execute(text, struct {
			MPICH                 bool
			Handles               []string
			Constants, Prototypes string
		}{abi == table.MPICH, handles, s.definitions(abi), s.prototypes(abi)})
		if err != nil {
			return nil, err
		}
		generated[name] = text.Bytes()
	}
	return generated, nil
}

func (s *source) definitions(abi table.ABI) string {
	var b strings.Builder
	for _, c := range s.constants {
		switch v := c.Values[abi]; {
		case v.Text == "" || v.Hidden:
		case v.Variable:
			fmt.Fprintf(&b, "extern %s const %s;\n", c.Type, c.Name)
		case c.Type != "int":
			fmt.Fprintf(&b, "#define %s ((%s)%s)\n", c.Name, c.Type, v.Text)
		case v.Text[0] == '-':
			fmt.Fprintf(&b, "#define %s (%s)\n", c.Name, v.Text)
		default:
			fmt.Fprintf(&b, "#define %s %s\n", c.Name, v.Text)
		}
	}
	return b.String()
}

func (s *source) prototypes(abi table.ABI) string {
	var b strings.Builder
	for _, prefix := range []string{"", "P"} {
		for _, c := range s.calls {
			if c.In(abi) && !c.SymbolOnly && !strings.HasPrefix(c.Name, bindingPrefix) {
				fmt.Fprintf(&b, "%s;\n", prototype(c, prefix))
			}
		}
	}
	return b.String()
}

var plainArray = regexp.MustCompile(`(\w+)\[\]$`)

func prototype(c table.Call, prefix string) string {
	params := []string{"void"}
	for i, p := range c.Params {
		// As an array, a parameter would have gcc warn of MPI_STATUSES_IGNORE and its like.
		params = append(params[:i], plainArray.ReplaceAllString(p.C, "*$1"))
	}
	return fmt.Sprintf("%s %s%s(%s)", c.Returns, prefix, c.Name, strings.Join(params, ", "))
}

func (s *source) numbers() []byte {
	b := bytes.NewBufferString(cNotice + "enum {\n")
	for _, c := range s.calls {
		fmt.Fprintf(b, "    CALL_%s = %d,\n", c.Name, c.Number)
	}
	b.WriteString("};\n")
	return b.Bytes()
}

func (s *source) entryPoints() []byte {
	b := bytes.NewBufferString(cNotice + "#include \"front.h\"\n\nconst char *const call_names[] = {\n")
	for _, c := range s.calls {
		fmt.Fprintf(b, "    %q,\n", c.Name)
	}
	b.WriteString("};\n\n")
	for _, c := range s.calls {
		if !c.OnlyMPICH {
			writeEntryPoint(b, c)
		}
	}
	b.WriteString("\n#ifndef MPI_ABI\n")
	for _, c := range s.calls {
		if c.OnlyMPICH {
			writeEntryPoint(b, c)
		}
	}
	for _, c := range s.constants {
		if v := c.Values[table.MPICH]; v.Variable {
			fmt.Fprintf(b, "%s const %s = (%[1]s)%[3]s;\n", c.Type, c.Name, v.Text)
		}
	}
	b.WriteString("#endif\n")
	return b.Bytes()
}

func writeEntryPoint(b *bytes.Buffer, c table.Call) {
	if c.Front {
		return
	}
	args := []string{"0"}
	for i, p := range c.Params {
		args = append(args[:i], "(intptr_t)"+p.Name)
	}
	fmt.Fprintf(b, "%s { return FORWARD(%s, %s); }\nPROFILED(%[2]s);\n", prototype(c, "P"), c.Name, strings.Join(args, ", "))
}
