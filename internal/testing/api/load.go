package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
)

// A listed is what the go command tells of a package.
type listed struct{ ImportPath, Name, Dir, Export string }

// Load returns the packages of a module that are meant to be imported, as the
// compiler sees them for Linux, which has all of them whole.
func Load(ctx context.Context, module string) ([]*types.Package, error) {
	all, err := list(ctx, "-find", module+"/...")
	if err != nil {
		return nil, err
	}
	var public []string
	for _, p := range all {
		// `go test` then knows that a cached result depends on these files.
		if _, err := os.ReadDir(p.Dir); err != nil {
			return nil, err
		}
		if p.Name != "main" && !isInternal(p.ImportPath) && !strings.HasPrefix(p.ImportPath, module+"/examples/") {
			public = append(public, p.ImportPath)
		}
	}
	compiled, err := list(ctx, append([]string{"-export"}, public...)...)
	if err != nil {
		return nil, err
	}
	exports := make(map[string]string)
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	packages := make([]*types.Package, len(compiled))
	for i, p := range compiled {
		exports[p.ImportPath] = p.Export
		if packages[i], err = reader.Import(p.ImportPath); err != nil {
			return nil, err
		}
	}
	return packages, nil
}

func list(ctx context.Context, args ...string) (all []listed, _ error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", append([]string{"list", "-json=ImportPath,Name,Dir,Export"}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS=linux"), &complaints
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &complaints)
	}
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var p listed
		if err := dec.Decode(&p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		all = append(all, p)
	}
	return all, nil
}
