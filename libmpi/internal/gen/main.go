// Gen writes what follows from the tables of package table. Run it in libmpi:
//
//	go run ./internal/gen          rewrites the generated files that are committed
//	go run ./internal/gen -c DIR   writes the C files that the Makefile builds
package main

import (
	"flag"
	"log"
	"maps"
	"os"
	"path/filepath"

	"github.com/railyard-mpi/railyard/libmpi/internal/table"
)

func main() {
	log.SetFlags(0)
	dir := flag.String("c", "", "write the C files to this `directory`")
	flag.Parse()
	generate := func(s *source) (files, error) { return s.committed(".") }
	if *dir != "" {
		generate = (*source).cFiles
	}
	s, err := readSource()
	if err != nil {
		log.Fatal(err)
	}
	generated, err := generate(s)
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range generated {
		if err := os.WriteFile(filepath.Join(*dir, name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// files holds the text of files by their names.
type files map[string][]byte

// A source is the tables.
type source struct {
	constants []table.Constant
	calls     []table.Call
}

func readSource() (s *source, err error) {
	s = new(source)
	s.constants, err = table.Constants()
	if err != nil {
		return nil, err
	}
	s.calls, err = table.Calls()
	return s, err
}

// committed returns the generated files of the module in dir, and its page of the manual.
func (s *source) committed(dir string) (files, error) {
	methods, err := readMethods(filepath.Join(dir, "internal/core"))
	if err != nil {
		return nil, err
	}
	dispatch, err := s.dispatch(methods)
	if err != nil {
		return nil, err
	}
	generated := files{"internal/core/dispatch_gen.go": dispatch, "../docs/libmpi-calls.md": s.page(methods)}
	constants, err := s.goConstants()
	maps.Copy(generated, constants)
	return generated, err
}
