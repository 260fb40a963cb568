package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// runLine is a comment that has a program run, with the flags of `railyard run`. It may go on with the
// program's arguments, the exit code if that is not 0, and a text that the job must print:
//
//	// run: -n 2 --recover continue; args: die; exit: 137; prints: survived
var runLine = regexp.MustCompile(`(?m)^// run: ([^;\n]*)(?:; args: ([^;\n]*))?(?:; exit: (\d+))?(?:; prints: (.*))?$`)

// TestPrograms builds each C program in testdata for each ABI, and runs it as its comments say.
func TestPrograms(t *testing.T) {
	sources, err := filepath.Glob("testdata/*.c")
	if err != nil || len(sources) == 0 {
		t.Fatal("no programs:", err)
	}
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		runs := runLine.FindAllStringSubmatch(string(text), -1)
		if len(runs) == 0 {
			t.Errorf("%s does not say how to run it", source)
		}
		for abi := range compilers {
			t.Run(strings.TrimSuffix(filepath.Base(source), ".c")+"/"+abi, func(t *testing.T) {
				t.Parallel()
				program := compile(t, abi, source)
				for _, r := range runs {
					out, err := run(t, installed(t, "bin/railyard"), strings.Fields("run "+r[1]+" "+program+" "+r[2])...)
					if want, _ := strconv.Atoi(r[3]); exitCode(err) != want || !strings.Contains(out, r[4]) {
						t.Errorf("%s\nended with %v, and printed:\n%s", r[0], err, out)
					}
				}
			})
		}
	}
}

func TestTheManualsExample(t *testing.T) {
	t.Parallel()
	out := mustRun(t, installed(t, "bin/railyard"), "run", "-n", "3", compile(t, "mpich", "example/ring.c"), "5")
	if out != "lap 5 is right\n" {
		t.Errorf("it printed %q", out)
	}
}

func TestTheLibraryHasTheTransportForLibfabric(t *testing.T) {
	testenv.Long(t)
	t.Setenv("FI_PROVIDER", "tcp")
	mustRun(t, installed(t, "bin/railyard"), "run", "-n", "2", "--transports", "ofi", compile(t, "mpich", "example/ring.c"), "5")
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	if err != nil {
		return -1
	}
	return 0
}
