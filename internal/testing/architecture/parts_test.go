package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// parts gives each package under pml/internal the others there that it may import, and bml if it may.
var parts = map[string][]string{
	"errs": nil, "fifo": nil, "latch": nil, "logqueue": nil, "msglog": nil, "opstate": nil, "overlay": nil, "pool": nil, "slab": nil,

	"slotlock": nil,

	"wire":   nil,
	"match":  {"slab"},
	"waits":  {"pool"},
	"credit": {"slab", "wire"},
	"stored": {"credit", "match", "slab", "wire"},

	"reliable":   {"bml", "credit", "fifo", "slab", "wire"},
	"remote":     {"bml", "pool", "reliable", "wire"},
	"transfer":   {"bml", "credit", "errs", "fifo", "pool", "reliable", "remote", "wire"},
	"rma":        {"bml", "errs", "fifo", "pool", "reliable", "remote", "slotlock", "wire"},
	"membership": {"bml", "errs", "overlay", "reliable", "wire"},
	"cut":        {"errs", "match", "pool", "stored", "wire"},
	"replay":     {"credit", "errs", "fifo", "match", "msglog", "pool", "stored", "wire"},

	"conntest": {"bml", "credit", "reliable", "slab", "wire"},
}

func TestThePartsOfThePMLStandOnEachOtherAsDesigned(t *testing.T) {
	all := list(t, "linux", `{{join .Imports " "}}`, module+"/pml/internal/...")
	for pkg, imports := range all {
		name := strings.TrimPrefix(pkg, "pml/internal/")
		allowed, known := parts[name]
		if !known {
			t.Errorf("%s is not among the parts: add it here, and to DESIGN.md if it is a large one", pkg)
		}
		for _, dep := range imports {
			if other, ok := strings.CutPrefix(dep, "pml/internal/"); (ok || dep == "bml") && !slices.Contains(allowed, other) {
				t.Errorf("%s imports %s", pkg, dep)
			}
		}
	}
	if len(all) != len(parts) {
		t.Errorf("there are %d parts, and %d are listed here", len(all), len(parts))
	}
}

func TestNoPartNeedsTheLayerThatItIsPartOfNotEvenForItsTests(t *testing.T) {
	for _, layer := range []string{"pml", "bml"} {
		all := list(t, "linux", `{{join .Deps " "}}`, "-test", module+"/"+layer+"/internal/...")
		if len(all) == 0 {
			t.Errorf("%s has no parts", layer)
		}
		for pkg, deps := range all {
			if slices.Contains(deps, layer) {
				t.Errorf("%s depends on %s", pkg, layer)
			}
		}
	}
}

func TestCutsReplayAndTracingAreAttachedOnlyWhereTheySay(t *testing.T) {
	attached := []string{"replay", "cut", "trace", "tracker", "freeze", "recorder", "checkpointer", "logged"}
	files, err := filepath.Glob(filepath.Join(root, "pml", "*.go"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no files: %v", err)
	}
	for _, path := range files {
		name := filepath.Base(path)
		if strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "attach") || name == "checkpointer.go" || name == "private.go" {
			continue
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if id, ok := node.(*ast.Ident); ok && slices.Contains(attached, id.Name) {
				t.Errorf("%v: %s is named outside the points of attachment", positions.Position(id.Pos()), id.Name)
			}
		}
	}
}
