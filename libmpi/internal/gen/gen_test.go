package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

const module = "../.."

func mustRead(t *testing.T) *source {
	t.Helper()
	s, err := readSource()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	generated, err := mustRead(t).committed(module)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range generated {
		if got, err := os.ReadFile(filepath.Join(module, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run go generate in libmpi (%v)", name, err)
		}
	}
}

func TestEveryCallIsThereUnlessItsSectionIsAbsent(t *testing.T) {
	all, err := readMethods(filepath.Join(module, "internal/core"))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range mustRead(t).calls {
		if !c.Absent && !all.provide(c) {
			t.Errorf("nothing serves %s", c.Name)
		}
	}
}

func TestAMethodThatDoesNotFitItsCallIsRefused(t *testing.T) {
	call := table.Call{Params: []table.Param{{Type: "MPI_Comm"}, {Type: "int", Pointers: 1}}}
	if _, err := serve(call, method{params: []string{"*Comm", "abi.Int"}}); err != nil {
		t.Error(err)
	}
	for _, params := range [][]string{{"*Comm"}, {"*Comm", "int"}, {"*Win", "abi.Int"}, {"*Comm", "Form"}, {"*Comm", "abi.Int", "int"}} {
		if _, err := serve(call, method{params: params}); err == nil {
			t.Errorf("%v was taken", params)
		}
	}
}
