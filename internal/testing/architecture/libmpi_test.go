package architecture

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// importsByFile returns what each Go file of every module imports, whatever its build tags are. Files
// are named from the root, with slashes.
func importsByFile(t *testing.T) map[string][]string {
	t.Helper()
	all := make(map[string][]string)
	for _, path := range goFiles(t) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		name, _ := filepath.Rel(root, path) // the path starts with root
		name = filepath.ToSlash(name)
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			all[name] = append(all[name], imported)
		}
	}
	return all
}

func TestTheCLibraryUsesOnlyThePublicAPI(t *testing.T) {
	public := 0
	for file, imports := range importsByFile(t) {
		if !strings.HasPrefix(file, "libmpi/") || strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, imported := range imports {
			pkg, ours := strings.CutPrefix(imported, module+"/")
			switch {
			case !ours || strings.HasPrefix(pkg, "libmpi/"):
			case isInternal(pkg):
				t.Errorf("%s imports %s: add what it needs to the public API", file, pkg)
			default:
				public++
			}
		}
		if strings.Contains(read(t, filepath.Join(root, file)), ".Internal(") {
			t.Errorf("%s calls Internal, which is no part of the public API", file)
		}
	}
	if public == 0 {
		t.Error("no file of libmpi imports Railyard: has it moved?")
	}
}

func TestOnlyTheCLibraryNeedsCgo(t *testing.T) {
	users := 0
	for file, imports := range importsByFile(t) {
		inside := strings.HasPrefix(file, "libmpi/")
		for _, imported := range imports {
			switch {
			case inside && imported == "C":
				users++
			case !inside && (imported == "C" || strings.HasPrefix(imported, module+"/libmpi")):
				t.Errorf("%s imports %s, and so needs a C compiler", file, imported)
			}
		}
	}
	if users == 0 {
		t.Error("no file of libmpi uses cgo: has it moved?")
	}
}
