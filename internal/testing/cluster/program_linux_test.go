package cluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/mpi"
)

// buildPackage builds a package of this module, and returns the executable.
func buildPackage(t *testing.T, pkg string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), filepath.Base(pkg))
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", program, "../../../"+pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// digestOf returns the line that the heat example prints for a problem which does not converge.
func digestOf(t *testing.T, size, iterations int) (line string) {
	t.Helper()
	err := mpi.RunLocal(t.Context(), 1, func(ctx context.Context, world *mpi.Comm) error {
		result, err := solver.Solve(ctx, world, solver.Config{Size: size, MaxIterations: iterations})
		line = "digest " + result.Digest()
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return line
}
