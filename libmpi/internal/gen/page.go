package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

const pageHead = `# The calls of the C library

<!-- Generated from libmpi/internal/table by go generate. Do not edit. -->

Look here to see whether [the C library](libmpi.md) has what your program needs. Each call also has its ` + "`PMPI_`" + ` name,
and its large-count form where MPI has one. A call marked † is only in MPICH's ABI.

An absent call has its symbol, so programs that name it link and start. It gives ` + "`MPI_ERR_UNSUPPORTED_OPERATION`" + `,
with a text that names it.

| area | state | calls |
|---|---|---|
`

// page returns the manual's table of what is there.
func (s *source) page(all methods) []byte {
	type row struct{ section, state string }
	var rows []row
	names := map[row][]string{}
	for _, c := range s.calls {
		if strings.HasSuffix(c.Name, "_c") {
			continue
		}
		r := row{c.Section, "absent"}
		if all.provide(c) {
			r.state = "works"
		}
		if !slices.Contains(rows, r) {
			rows = append(rows, r)
		}
		name := "`" + c.Name + "`"
		if c.OnlyMPICH {
			name += "†"
		}
		names[r] = append(names[r], name)
	}
	b := bytes.NewBufferString(pageHead)
	for _, r := range rows {
		fmt.Fprintf(b, "| %s | %s | %s |\n", r.section, r.state, strings.Join(names[r], ", "))
	}
	return b.Bytes()
}

// provide reports whether a call does its work, in the front or by one of the methods.
func (all methods) provide(c table.Call) bool {
	_, served := all.serving(c)
	return served || c.Front
}
