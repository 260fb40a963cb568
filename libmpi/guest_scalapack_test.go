package main

import (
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
//
// The tests of real LU and Cholesky factors cannot be among them. In ScaLAPACK 2.2.1 their estimate of the
// condition branches on a variable that is never set, so by chance the ranks call different collectives.
func TestGuestsOfScaLAPACK(t *testing.T) {
	// The programs exit with 0 whatever they find, so what counts is their report.
	type report struct{ good, bad string }
	var (
		solver = report{`[1-9]\d* tests completed and passed`, `[1-9]\d* tests completed and failed|FAILED`}
		pblas  = report{`End of Tests`, `(?m)^ +\| +P\w+ +\d+ +\d+ +[1-9]`}
		blacs  = report{`(?s)[1-9]\d* PASSED,.*final auxiliary test is for BLACS_ABORT`, `[1-9]\d* FAILED|FAILED  `}
	)
	for name, want := range map[string]report{
		"xzlu": solver, "xsqr": solver, "xcinv": solver, "xdgblu": solver, "xdtrd": solver,
		"PBLAS/dpb3tst": pblas, "BLACS/xCbtest": blacs,
	} {
		t.Run(name, func(t *testing.T) {
			program := scalapackTest(t, "mpich", name)
			code := 0
			if want == blacs {
				code = 255 // its last test is of MPI_Abort
			}
			// It reads its problems from its own directory. The loader's log shows which library took its calls.
			logs := t.TempDir()
			out := runGuest(t, []string{
				"-n", "4", "env", "-C", filepath.Dir(program), "LD_DEBUG=libs", "LD_DEBUG_OUTPUT=" + logs + "/loader",
				"GFORTRAN_UNBUFFERED_PRECONNECTED=y", // or an abort would lose the end of the report
				program,
			}, code)
			if !regexp.MustCompile(want.good).MatchString(out) || regexp.MustCompile(want.bad).MatchString(out) {
				t.Errorf("its report is:\n%s", out)
			}
			if ranks := strings.Count(mustRun(t, "grep", "-rl", "calling init: .*/librailyard-", logs), "\n"); ranks != 4 {
				t.Errorf("only %d ranks ran on Railyard", ranks)
			}
		})
	}
}
