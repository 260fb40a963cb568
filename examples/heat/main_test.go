package main

import (
	"context"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestHeatShowsProgressAndDrawsThePlate(t *testing.T) {
	const size = 64
	path := filepath.Join(t.TempDir(), "heat.png")
	var out strings.Builder
	err := mpi.RunLocal(t.Context(), 3, func(ctx context.Context, world *mpi.Comm) error {
		return run(ctx, world, solver.Config{Size: size, Tolerance: 1e-12, MaxIterations: 5000}, path, &out)
	})
	if err != nil {
		t.Fatal(err)
	}
	if want := `(?s)^iteration +200 .* on 3 ranks: converged after .*\ndigest [0-9a-f]{16}\n$`; !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("the output does not match %s:\n%s", want, &out)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	hot, _, _, _ := picture.At(size/2, 0).RGBA()
	cold, _, _, _ := picture.At(size-1, size-1).RGBA()
	if picture.Bounds().Dx() != size || hot <= cold {
		t.Errorf("the picture is %v, with red %d at the hot spot and %d in the cold corner", picture.Bounds(), hot, cold)
	}
}
