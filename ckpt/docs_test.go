package ckpt_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheManualsCodeCompiles(t *testing.T) {
	t.Parallel()
	program := `package manual
import ("context"; "errors"; "fmt"; "math/rand/v2"; "time"; "github.com/railyard-mpi/railyard/arrayfile"; "github.com/railyard-mpi/railyard/ckpt"; "github.com/railyard-mpi/railyard/mpi")
var m *ckpt.Manager
`
	var pages []byte
	for _, page := range []string{"checkpoints", "checkpoint-changes", "checkpoint-choosing", "checkpoint-data", "array-files"} {
		pages = append(pages, get(os.ReadFile("../docs/"+page+".md"))...)
	}
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(pages, -1) {
		program += "func _(ctx context.Context, world *mpi.Comm) error {\n" + string(block[1]) + "}\n"
	}
	file := filepath.Join(t.TempDir(), "manual.go")
	must(os.WriteFile(file, []byte(program), 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "build", file).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// The tests under Slurm run the script, and so vouch for the recipe.
func TestTheManualsRecipeIsTheJobScripts(t *testing.T) {
	t.Parallel()
	recipe := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(get(os.ReadFile("../docs/checkpoints.md")))[1]
	rest := get(os.ReadFile("../deploy/job.sbatch"))
	for line := range bytes.Lines(recipe) {
		var found bool
		_, rest, found = bytes.Cut(rest, line)
		if !found {
			t.Fatalf("the script lacks this line of the manual, or has it earlier: %s", line)
		}
	}
}
