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
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+name, "GORACE=atexit_sleep_ms=0")
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != p.code || !regexp.MustCompile(p.stderr).Match(output) {
			t.Errorf("%s: got %v and %q, want code %d and %s", name, err, output, p.code, p.stderr)
		}
	}
}
