package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestMainEndsWithACodeAndOneLine(t *testing.T) {
	const variable = "MPI_TEST_PROGRAM"
	programs := map[string]struct {
		fn     func(context.Context, *mpi.Comm) error
		env    string
		code   int
		stderr string
	}{
		"success": {fn: passToken, stderr: `^returned\n$`},
		"error": {
			fn:   func(context.Context, *mpi.Comm) error { return errors.New("two\nlines") },
			code: 1, stderr: `^railyard: rank 0: two; lines\n$`,
		},
		"error under continue": {
			fn:  func(ctx context.Context, c *mpi.Comm) error { return mpi.Send(ctx, c, []int{}, 4, 0) },
			env: "RAILYARD_RECOVER=continue", code: 1, stderr: `^railyard: rank 0: [^r].*\n$`,
		},
		"panic": {
			fn:   func(context.Context, *mpi.Comm) error { panic("oh") },
			code: 1, stderr: `(?s)^panic: oh\n.*main_test\.go.*\nrailyard: rank 0: panic: oh\n$`,
		},
		"Goexit": {
			fn:   func(context.Context, *mpi.Comm) error { runtime.Goexit(); return nil },
			code: 1, stderr: `^railyard: rank 0: .*Goexit.*\n$`,
		},
		"abort": {
			fn:   func(_ context.Context, c *mpi.Comm) error { c.Abort(42); panic("Abort returned") },
			code: 42, stderr: `^railyard: rank 0: aborted the job with code 42\n$`,
		},
		"bad setting": {fn: passToken, env: "RAILYARD_LOG=loud", code: 1, stderr: `^railyard: rank 0: cannot start: .*RAILYARD_LOG.*\n$`},
		"unfinished": {
			fn:     func(_ context.Context, c *mpi.Comm) error { mpi.Irecv(c, []int{}, 0, 0); return nil },
			stderr: `^.*WARN.*unfinished.*\nreturned\n$`,
		},
		"unfinished and quiet": {
			fn:  func(_ context.Context, c *mpi.Comm) error { mpi.Irecv(c, []int{}, 0, 0); return nil },
			env: "RAILYARD_LOG=off", stderr: `^returned\n$`,
		},
	}
	if p, ok := programs[os.Getenv(variable)]; ok {
		mpi.Main(p.fn, mpi.WithEnv([]string{p.env}))
		fmt.Fprintln(os.Stderr, "returned")
		os.Exit(0)
	}
	for name, p := range programs {
		expectRerun(t, variable+"="+name, p.code, p.stderr)
	}
}

func TestInitOrExitExitsOnlyWhenTheJobEnds(t *testing.T) {
	const variable = "MPI_TEST_PROGRAM"
	programs := map[string]struct {
		fn     func(*mpi.Comm) error
		env    string
		code   int
		stderr string
	}{
		"success":     {fn: func(c *mpi.Comm) error { return passToken(t.Context(), c) }, stderr: `^<nil>\n$`},
		"error":       {fn: func(c *mpi.Comm) error { return mpi.Send(t.Context(), c, []int{}, 4, 0) }, stderr: `^rank 0: Send.*\n$`},
		"abort":       {fn: func(c *mpi.Comm) error { c.Abort(42); return nil }, code: 42, stderr: `^railyard: rank 0: aborted the job with code 42\n$`},
		"bad setting": {env: "RAILYARD_LOG=loud", code: 1, stderr: `^railyard: rank 0: cannot start: .*RAILYARD_LOG.*\n$`},
	}
	if p, ok := programs[os.Getenv(variable)]; ok {
		rt := mpi.InitOrExit(mpi.WithEnv([]string{p.env}))
		fmt.Fprintln(os.Stderr, errors.Join(p.fn(rt.World()), rt.Close(t.Context())))
		os.Exit(0)
	}
	for name, p := range programs {
		expectRerun(t, variable+"="+name, p.code, p.stderr)
	}
}

// expectRerun runs the test again in a process of its own, with one more variable.
func expectRerun(t *testing.T, variable string, code int, stderr string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable, "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !regexp.MustCompile(stderr).Match(output) {
		t.Errorf("%s: got %v and %q, want code %d and %s", variable, err, output, code, stderr)
	}
}
