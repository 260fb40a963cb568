package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// scalapackTest returns the path of one of Debian's tests of ScaLAPACK, as it is built for an MPI.
func scalapackTest(t *testing.T, mpi, name string) string {
	t.Helper()
	testenv.Long(t)
	found, _ := filepath.Glob("/usr/lib/*/scalapack/" + mpi + "-tests/" + name) // the pattern is sound
	if len(found) == 0 {
		testenv.Unavailable(t, name+" is missing: install scalapack-mpi-test")
	}
	return found[0]
}

// TestGuestsOfScaLAPACK runs a sample, with each precision and each layer.
func TestGuestsOfScaLAPACK(t *testing.T) {
	// The programs exit with 0 whatever they find, so what counts is their report.
	type report struct{ good, bad string }
	var (
		solver = report{`[1-9]\d* tests completed and passed`, `[1-9]\d* tests completed and failed|FAILED`}
		pblas  = report{`End of Tests`, `(?m)^ +\| +P\w+ +\d+ +\d+ +[1-9]`}
		blacs  = report{`(?s)PASSED ALL.*final auxiliary test is for BLACS_ABORT`, `[1-9]\d* FAILED|FAILED  `}
	)
	for name, want := range map[string]report{
		"xdlu": solver, "xsllt": solver, "xzqr": solver, "xcinv": solver, "xdgblu": solver, "xdsyevr": solver,
		"PBLAS/dpb3tst": pblas, "BLACS/xCbtest": blacs,
	} {
		t.Run(name, func(t *testing.T) {
			program := scalapackTest(t, "mpich", name)
			code := 0
			if want == blacs {
				code = 255 // its last test is of MPI_Abort
			}
			// It reads its problems from its own directory.
			trace := filepath.Join(t.TempDir(), "trace.json")
			out := runGuest(t, []string{"-n", "4", "--trace", trace, "env", "-C", filepath.Dir(program), program}, code)
			if !regexp.MustCompile(want.good).MatchString(out) || regexp.MustCompile(want.bad).MatchString(out) {
				t.Errorf("its report is:\n%s", out)
			}
			events, err := os.ReadFile(trace)
			must(t, err)
			if !strings.Contains(string(events), "Recv") {
				t.Errorf("its messages did not go through Railyard, whose trace is:\n%.1000s", events)
			}
		})
	}
}
