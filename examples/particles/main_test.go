package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheGasIsTheSameHoweverItsRunIsDivided(t *testing.T) {
	simulate := func(dir string, ranks, steps int) {
		mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
			m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: filepath.Join(dir, "ckpt")})
			if err != nil {
				return err
			}
			m.RequestSave() // after the first step
			return run(ctx, world, m, options{500, steps, filepath.Join(dir, "log"), filepath.Join(dir, "gas.npy")})
		}, mpitest.Env("RAILYARD_LOG=error"))
	}
	whole, divided := t.TempDir(), t.TempDir()
	simulate(whole, 1, 40)
	simulate(divided, 3, 25)
	simulate(divided, 2, 40)
	for _, name := range []string{"log", "gas.npy"} {
		if want, got := read(t, whole, name), read(t, divided, name); !bytes.Equal(want, got) || len(got) < 30 {
			t.Errorf("%s differs: it has %d bytes, and %d in one run", name, len(got), len(want))
		}
	}
}
