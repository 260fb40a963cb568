package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"go/ast"
	gobuild "go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
)

var (
	//go:embed testdata/switches.go
	switchesSource []byte
	//go:embed testdata/subject.go
	subjectSource []byte
)

// home is where the overlay puts the packages that are not in the module.
const home = "conformance/internal/mutation"

// An overlay holds, by path, the files that the build sees in place of the repository's.
type overlay map[string][]byte

// build builds the program that holds every mutant.
func build(ctx context.Context, scratch string) (subject, []*mutant, error) {
	files := overlay{filepath.Join(home, "subject", "main.go"): subjectSource}
	fset := token.NewFileSet()
	m := &mutator{fset: fset, keys: make(map[string]int)}
	imports := importer.ForCompiler(fset, "source", nil)
	for _, t := range targets {
		if err := files.add(m, t, imports); err != nil {
			return subject{}, nil, fmt.Errorf("%s: %w", t.dir, err)
		}
	}
	description, err := files.write(scratch)
	if err != nil {
		return subject{}, nil, err
	}
	s := subject{program: filepath.Join(scratch, "subject"), scratch: scratch}
	out, err := exec.CommandContext(ctx, "go", "build", "-overlay", description, "-o", s.program, "./"+home+"/subject").CombinedOutput()
	if err != nil {
		return subject{}, nil, fmt.Errorf("go build: %w\n%s", err, out)
	}
	return s, m.mutants, nil
}

// add adds a target's files, mutated.
func (o overlay) add(m *mutator, t target, imports types.Importer) error {
	pkg, err := gobuild.ImportDir(t.dir, 0)
	if err != nil {
		return err
	}
	var (
		parsed  []*ast.File
		sources [][]byte
	)
	for _, name := range pkg.GoFiles {
		source, err := os.ReadFile(filepath.Join(t.dir, name))
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(m.fset, name, source, 0)
		if err != nil {
			return err
		}
		parsed, sources = append(parsed, file), append(sources, source)
	}
	m.target, m.info = t, &types.Info{Types: make(map[ast.Expr]types.TypeAndValue), Uses: make(map[*ast.Ident]types.Object)}
	if _, err := (&types.Config{Importer: imports}).Check(t.dir, m.fset, parsed, m.info); err != nil {
		return err
	}
	dir := t.dir
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
		dir = filepath.Join(home, t.name)
	}
	for i, name := range pkg.GoFiles {
		o[filepath.Join(dir, name)] = m.mutate(parsed[i], sources[i])
	}
	o[filepath.Join(dir, "switches.go")] = bytes.Replace(switchesSource, []byte("package mutated"), []byte("package "+pkg.Name), 1)
	return nil
}

// write writes the files out, and returns the path of what describes them to the go command.
func (o overlay) write(scratch string) (string, error) {
	replace := make(map[string]string)
	for path, content := range o {
		replace[path] = filepath.Join(scratch, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[path], content, 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		return "", err
	}
	description := filepath.Join(scratch, "overlay.json")
	return description, os.WriteFile(description, text, 0o600)
}
