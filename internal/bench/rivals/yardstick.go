package rivals

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/railyard-mpi/railyard/internal/bench"
)

//go:embed c
var sources embed.FS

// A yardstick is one of the C programs that the rivals run.
type yardstick string

const (
	p2p      yardstick = "p2p"
	patterns yardstick = "patterns"
)

func yardstickOf(test string) yardstick {
	switch test {
	case "latency", "touched", "mapped", "bw", "rate", "match", bench.Start:
		return p2p
	}
	return patterns
}

// in returns the path of the program that buildYardsticks leaves in dir.
func (y yardstick) in(dir string) string { return filepath.Join(dir, string(y)) }

// buildYardsticks builds them in a new directory, with the MPI that is installed in prefix.
func buildYardsticks(ctx context.Context, dir, prefix, family string) error {
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	for _, y := range []yardstick{p2p, patterns} {
		build := exec.CommandContext(ctx, tool(prefix, "mpicc", family), "-O2", filepath.Join(dir, "c", string(y)+".c"), "-o", y.in(dir),
			"-Wl,-rpath,"+filepath.Join(prefix, "lib"))
		build.Env = append(os.Environ(), "OMPI_CC=cc", "MPICH_CC=cc")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building the yardstick with %s: %w\n%s", build.Path, err, out)
		}
	}
	return nil
}
