package main

import (
	"bytes"
	"fmt"
	"go/format"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

const goNotice = "// Code generated from libmpi/internal/table. DO NOT EDIT.\n\n"

// goConstants returns package abi's constants for each ABI. Those are the ones that both ABIs have,
// so that what compiles for one compiles for the other.
func (s *source) goConstants() (files, error) {
	generated := files{}
	for abi, file := range map[table.ABI]struct{ name, tag string }{
		table.MPICH:    {"internal/abi/mpich_gen.go", "!mpiabi"},
		table.Standard: {"internal/abi/standard_gen.go", "mpiabi"},
	} {
		b := bytes.NewBufferString(goNotice + "//go:build " + file.tag + "\n\npackage abi\n\nconst (\n")
		for _, c := range s.constants {
			goType, wanted := constantType(c)
			if !wanted {
				continue
			}
			text := c.Values[abi].Text
			if goType == "Addr" && text[0] == '-' {
				text = "1<<64 " + text
			}
			name := strings.NewReplacer("MPI_2", "TWO_", "MPI_", "").Replace(c.Name)
			fmt.Fprintf(b, "%s %s = %s\n", name, goType, text)
		}
		b.WriteString(")\n")
		text, err := format.Source(b.Bytes())
		if err != nil {
			return nil, err
		}
		generated[file.name] = text
	}
	return generated, nil
}

// constantType returns the Go type of a constant, which is "" for an untyped integer.
func constantType(c table.Constant) (goType string, wanted bool) {
	name := strings.TrimPrefix(c.Type, "MPI_")
	switch {
	case c.Values[table.MPICH].Text == "" || c.Values[table.Standard].Text == "":
		return "", false
	case strings.HasPrefix(c.Name, "MPI_T_") || strings.Contains(c.Type, "function"):
		return "", false
	case slices.Contains(handles, name):
		return name, true
	case strings.HasSuffix(c.Type, "*"):
		return "Addr", true
	}
	return "", c.Type == "int"
}
