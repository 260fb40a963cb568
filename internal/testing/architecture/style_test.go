package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// hidesSideEffect judges the statement before the condition of an if or a switch. It may
// declare variables, or assign the results of a call of which the last is err.
func hidesSideEffect(init ast.Stmt) bool {
	if init == nil {
		return false
	}
	assignment, ok := init.(*ast.AssignStmt)
	if !ok {
		return true
	}
	if assignment.Tok == token.DEFINE {
		return false
	}
	if assignment.Tok != token.ASSIGN || len(assignment.Rhs) != 1 {
		return true
	}
	_, isCall := assignment.Rhs[0].(*ast.CallExpr)
	last, isName := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	return !isCall || !isName || last.Name != "err"
}

// hiddenSideEffects returns where the headers of a file hide one.
func hiddenSideEffects(t *testing.T, path, source string) (found []token.Position) {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		var init ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			init = node.Init
		case *ast.SwitchStmt:
			init = node.Init
		case *ast.TypeSwitchStmt:
			init = node.Init
		}
		if hidesSideEffect(init) {
			found = append(found, positions.Position(init.Pos()))
		}
	}
	return found
}

// goFiles returns the paths of the Go files of every module.
func goFiles(t *testing.T) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case !entry.IsDir() && filepath.Ext(path) == ".go":
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("%d files were found: %v", len(paths), err)
	}
	return paths
}

func TestNoHeaderHidesASideEffect(t *testing.T) {
	for _, path := range goFiles(t) {
		for _, at := range hiddenSideEffects(t, path, read(t, path)) {
			t.Errorf("%v: put this statement on a line of its own, before the if or switch", at)
		}
	}
}

func TestHiddenSideEffectsAreRecognized(t *testing.T) {
	for statement, want := range map[string]int{
		"if ok {}":                       0,
		"if v, ok := m[k]; ok {}":        0,
		"if n, err = f(); err != nil {}": 0,
		"if n++; n > 0 {}":               1,
		"if n += 2; n > 0 {}":            1,
		"if f(); ok {}":                  1,
		"if n = f(); n > 0 {}":           1,
		"if err = other; err != nil {}":  1,
		"if ok {} else if n--; ok {}":    1,
		"switch n++; n {}":               1,
		"switch n++; v.(type) {}":        1,
	} {
		if got := hiddenSideEffects(t, "example.go", "package p; func _() { "+statement+" }"); len(got) != want {
			t.Errorf("%s: found %d, want %d", statement, len(got), want)
		}
	}
}
