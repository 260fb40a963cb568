package main

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

// abis has what tells the two apart in both libraries.
var abis = map[string]struct {
	column          table.ABI
	header, library string
}{
	"mpich":    {table.MPICH, "mpi.h", "libmpi.so.12"},
	"standard": {table.Standard, "mpi_abi.h", "libmpi_abi.so.1"},
}

var (
	constantName = regexp.MustCompile(`(?m)^(?:#define|\s+)\s*(MPI_[A-Z0-9_]+)(?:[ \t]+[-(\d]|\s*=)`)
	typeName     = regexp.MustCompile(`\bMPI_(?:Aint|Count|Offset|Fint|Status|F08_status|Comm|Datatype|Errhandler|File|Group|Info|Message|Op|Request|Session|Win|T_enum|T_cb_safety|T_source_order|T_[cp]var_handle)\b`)
)

// TestTheHeadersAgreeWithMPICHs prints every constant and layout under each header.
func TestTheHeadersAgreeWithMPICHs(t *testing.T) {
	theirs := mpichHeaders(t)
	constants, err := table.Constants()
	if err != nil {
		t.Fatal(err)
	}
	for name, abi := range abis {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			header := mustRun(t, "cc", "-E", "-dD", "-I", theirs, filepath.Join(theirs, abi.header))
			facts := []string{"offsetof(MPI_Status, MPI_SOURCE)", "offsetof(MPI_Status, MPI_TAG)", "offsetof(MPI_Status, MPI_ERROR)"}
			for _, name := range typeName.FindAllString(header, -1) {
				facts = append(facts, "sizeof("+name+")", "_Alignof("+name+")", "__builtin_classify_type(*("+name+" *)0)")
			}
			for _, m := range constantName.FindAllStringSubmatch(header, -1) {
				if !strings.HasSuffix(m[1], "_INVALID") && !strings.HasSuffix(m[1], "DUP_FN") {
					facts = append(facts, m[1]) // so that ours lacks none
				}
			}
			for _, c := range constants {
				// The values of MPICH's variables and functions are no part of its ABI.
				v := c.Values[abi.column]
				if v.Text != "" && !v.Hidden && !v.Variable && v.Text != "MPIR_Dup_fn" && strings.Contains(header, c.Name) {
					facts = append(facts, c.Name)
				}
			}
			slices.Sort(facts)
			facts = slices.Compact(facts)
			if len(facts) < 350 {
				t.Fatalf("only %d facts were found", len(facts))
			}
			if diff := cmp.Diff(values(t, theirs, abi.header, facts), values(t, installed(t, "include"), abi.header, facts)); diff != "" {
				t.Errorf("-MPICH +Railyard:\n%s", diff)
			}

			// A second declaration of a call compiles only if it agrees with the first.
			ours, err := os.ReadFile(installed(t, "include/"+abi.header))
			if err != nil {
				t.Fatal(err)
			}
			prototypes := regexp.MustCompile(`(?m)^\w+ P?MPIX?_\w+\(.*\);$`).FindAllString(string(ours), -1)
			if len(prototypes) < 1000 {
				t.Fatalf("only %d prototypes were found", len(prototypes))
			}
			source := writeSource(t, "#define MPICHCONF_H_INCLUDED\n#include <"+abi.header+">\n"+strings.Join(prototypes, "\n"))
			mustRun(t, "cc", "-fsyntax-only", "-I", theirs, source)
		})
	}
}

func values(t *testing.T, dir, header string, expressions []string) []string {
	text := "#include <stddef.h>\n#include <stdio.h>\n#include <" + header + ">\nint main(void) {\n"
	for _, e := range expressions {
		text += fmt.Sprintf("printf(\"%%s = %%ld\\n\", %q, (long)(%s));\n", e, e)
	}
	program := filepath.Join(t.TempDir(), "values")
	mustRun(t, "cc", "-I", dir, "-o", program, writeSource(t, text+"}\n"))
	return strings.Split(mustRun(t, program), "\n")
}

func writeSource(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "source.c")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheLibrariesHaveEveryCallThatMPICHsHeadersDeclare(t *testing.T) {
	theirs := mpichHeaders(t)
	for _, abi := range abis {
		ours := exported(t, installed(t, "lib/"+abi.library))
		header := mustRun(t, "cc", "-E", "-I", theirs, filepath.Join(theirs, abi.header))
		calls := regexp.MustCompile(`(?m)^\w+ \*?(P?MPIX?_\w+)\(`).FindAllStringSubmatch(header, -1)
		if len(calls) < 1000 {
			t.Fatalf("only %d calls were found", len(calls))
		}
		for _, call := range calls {
			if !slices.Contains(ours, call[1]) {
				t.Errorf("%s lacks %s", abi.library, call[1])
			}
		}
	}
}

func exported(t *testing.T, library string) (names []string) {
	file, err := elf.Open(library)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF {
			names = append(names, s.Name)
		}
	}
	return names
}

// mpichHeaders returns the directory of those of MPICH 5. Older ones lack the standard ABI.
func mpichHeaders(t *testing.T) string {
	return filepath.Join(filepath.Dir(fromConda(t, "mpichversion")), "../include")
}
