package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/testing/s3lab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// build builds the program with a particle.go.
func build(t *testing.T, particle string) string {
	t.Helper()
	dir := t.TempDir()
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {"particle.go": particle}})
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, "particles")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-overlay", filepath.Join(dir, "overlay"), "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// job has all its files on one disk, where each rank also leaves its process id. Each rank has a node of its own.
func job(t *testing.T, program, disk, dir string, nodes []string, steps int) launch.Config {
	t.Helper()
	return launch.Config{
		Ranks: len(nodes), Nodes: nodes, Timeout: 2 * time.Minute, Stderr: t.Output(),
		Program: "/bin/sh", Args: []string{"-c", `cd "$0" && echo $$ >>pids && exec "$@"`, disk, program, "-particles=30000", fmt.Sprint("-steps=", steps)},
		Env: append(os.Environ(), "RAILYARD_CKPT_DIR="+dir, "RAILYARD_CKPT_CACHE=cache", "RAILYARD_CKPT_INTERVAL=100ms", "RAILYARD_CKPT_FLUSH=2",
			"RAILYARD_CKPT_ASYNC=on", "RAILYARD_CKPT_INCREMENTAL=on", "RAILYARD_CKPT_COMPRESS=on"),
	}
}

// killOnceFlushed kills a job's ranks when its directory has had three flushes.
func killOnceFlushed(t *testing.T, job launch.Config, disk, dir string) {
	t.Helper()
	ended := make(chan error, 1)
	go func() { ended <- launch.Run(t.Context(), job) }()
	for flushed := false; !flushed; {
		select {
		case err := <-ended:
			t.Fatalf("the job has ended by itself: %v", err)
		case <-time.After(20 * time.Millisecond):
		}
		found, _ := store.Archive{Dir: dir}.List(t.Context()) // the job may remove what is being listed
		flushed = len(found) > 0 && found[0].ID >= 6
	}
	for pid := range strings.FieldsSeq(string(read(t, disk, "pids"))) {
		if pid, err := strconv.Atoi(pid); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL) // the launcher may have been quicker
		}
	}
	if err := <-ended; err == nil {
		t.Fatal("the job has outlived its ranks")
	}
}

const compare = `
import sys, numpy as np
resumed, whole = (np.load(path) for path in sys.argv[1:])
assert resumed.dtype.names == ("ID", "X", "V", "Travelled"), resumed.dtype
assert resumed["X"].shape == (30000, 2) and (np.sort(resumed["ID"]) == np.arange(30000)).all()
for field in "ID", "X", "V":
    assert (resumed[field] == whole[field]).all(), field
assert (0 < resumed["Travelled"]).all() and (resumed["Travelled"] < whole["Travelled"]).all()
`

func TestParticlesGoOnFromABucketOnOtherRanksWithAFieldAdded(t *testing.T) {
	s3lab.Run(t, func(t *testing.T, lab *s3lab.Lab) {
		if err := exec.CommandContext(t.Context(), "python", "-c", "import numpy").Run(); err != nil {
			testenv.Unavailable(t, "it needs a python with NumPy in the PATH")
		}
		dir := lab.NewBucket(t).URL("gas", "lease=2s")
		first, second := build(t, "testdata/particle.go"), build(t, "particle.go")
		lost, fresh, other := t.TempDir(), t.TempDir(), t.TempDir()
		killOnceFlushed(t, job(t, first, lost, dir, []string{"a", "b", "c", "d"}, 1e9), lost, dir)
		logged := regexp.MustCompile(`(\d+) \d+\n$`).FindSubmatch(read(t, lost, "particles.log"))
		if err := os.RemoveAll(lost); err != nil || logged == nil {
			t.Fatalf("the log ends with %q; %v", logged, err)
		}
		reached, _ := strconv.Atoi(string(logged[1]))

		for _, job := range []launch.Config{
			job(t, second, fresh, dir, []string{"x", "y", "z"}, reached+100),
			job(t, second, other, "ckpt", []string{"a", "b"}, reached+100),
		} {
			if err := launch.Run(t.Context(), job); err != nil {
				t.Fatal(err)
			}
		}
		if got, want := read(t, fresh, "particles.log"), read(t, other, "particles.log"); !bytes.Equal(got, want) {
			t.Errorf("the log is\n%s\nand that of one run is\n%s", got, want)
		}
		numpy := exec.CommandContext(t.Context(), "python", "-c", compare, filepath.Join(fresh, "particles.npy"), filepath.Join(other, "particles.npy"))
		if out, err := numpy.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	})
}
