package mpi_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// TestTheDocsCompile builds the code of the pages for programmers, and checks that each name in the
// table of MPI's calls is declared.
func TestTheDocsCompile(t *testing.T) {
	t.Parallel()
	pages := readPage(t, "guide.md") + readPage(t, "services.md") + readPage(t, "collectives.md") + readPage(t, "communicators.md") +
		readPage(t, "debugging.md")
	var program strings.Builder
	program.WriteString(`package main
import ("context"; "errors"; "fmt"; "log"; "os"; "runtime/pprof"; "testing"; "time"; "github.com/railyard-mpi/railyard/mpi"; "github.com/railyard-mpi/railyard/mpi/mpitest")
`)
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(pages, -1) {
		if strings.HasPrefix(block[1], "func ") {
			program.WriteString(block[1])
		} else {
			fmt.Fprintf(&program, "func _(ctx context.Context, world *mpi.Comm) error {\n%s}\n", block[1])
		}
	}
	file := filepath.Join(t.TempDir(), "guide.go")
	if err := os.WriteFile(file, []byte(program.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, file).CombinedOutput(); err != nil {
		t.Errorf("the guide's code does not build: %v\n%s", err, output)
	}

	api, err := exec.CommandContext(t.Context(), "go", "doc", "-all", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	files, err := exec.CommandContext(t.Context(), "go", "doc", "-all", "../arrayfile").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile("`(?:(\\w+)\\.)?([A-Z][a-z]\\w*)`").FindAllStringSubmatch(readPage(t, "mpi-calls.md"), -1) {
		declaration := `(?m)^(func |type |const |\t)` + name[2] + `\b`
		in := api
		if name[1] == "arrayfile" {
			in = files
		} else if name[1] != "" {
			declaration = `(?m)^func \(.*\) ` + name[2] + `\(`
		}
		if !regexp.MustCompile(declaration).Match(in) {
			t.Errorf("mpi-calls.md has %s, and the package does not", name[0])
		}
	}
}
