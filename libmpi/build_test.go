package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// scratch is a directory that lasts as long as the tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "libmpi")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// compilers has the wrapper of each ABI.
var compilers = map[string]string{"mpich": "mpicc", "standard": "mpicc_abi"}

// install installs the library and the command railyard, as a user would. With TEST_PREFIX set, the
// tests use what is installed there.
var install = sync.OnceValues(func() (string, error) {
	if prefix := os.Getenv("TEST_PREFIX"); prefix != "" {
		return prefix, nil
	}
	prefix := filepath.Join(scratch, "prefix")
	for _, args := range [][]string{
		{"make", "-j2", "install", "PREFIX=" + prefix, "BUILD=" + filepath.Join(scratch, "build"), "CFLAGS=-O1 -Werror"},
		{"go", "build", "-C", "..", "-o", filepath.Join(prefix, "bin"), "./cmd/railyard"},
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", args, err, out)
		}
	}
	return prefix, nil
})

// installed returns the path of something that is installed, such as "bin/mpicc", or with "" the prefix.
func installed(t *testing.T, name string) string {
	t.Helper()
	prefix, err := install()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(prefix, name)
}

// compile builds a C program for an ABI, and returns its path.
func compile(t *testing.T, abi, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), ".c"))
	mustRun(t, installed(t, "bin/"+compilers[abi]), append([]string{"-Wall", "-Werror", "-pthread", "-o", program, source, "-lm"}, flags...)...)
	return program
}

// run runs a command for at most two minutes, and returns all that it printed.
func run(t *testing.T, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustRun(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := run(t, name, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return out
}
