package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// A guest is a program that was built for another MPI. The tests of guests are long ones, and need
// that MPI's packages.

// What MPI_Get_library_version says under each ABI.
const (
	onMPICH    = "on Railyard, with the ABI of libmpi.so.12"
	onStandard = "on Railyard, with the standard ABI"
)

// fromDebian returns the path of a program of one of Debian's packages.
func fromDebian(t *testing.T, pkg, program string) string {
	t.Helper()
	testenv.Long(t)
	path, err := exec.LookPath(program)
	if err != nil {
		testenv.Unavailable(t, program+" is missing: install "+pkg)
	}
	return path
}

// fromConda returns the path of a program in the environment that TEST_CONDA names.
func fromConda(t *testing.T, program string) string {
	t.Helper()
	testenv.Long(t)
	path := filepath.Join(os.Getenv("TEST_CONDA"), "bin", program)
	if _, err := os.Stat(path); err != nil || os.Getenv("TEST_CONDA") == "" {
		testenv.Unavailable(t, "set TEST_CONDA to an environment with conda-forge's mpi4py, mpich, numpy and gfortran")
	}
	return path
}

// condaRPATH returns the flag that ties a program to conda-forge's MPICH as its packages are tied: by
// an RPATH, which goes before LD_LIBRARY_PATH.
func condaRPATH(t *testing.T) string {
	t.Helper()
	return "-Wl,--disable-new-dtags,-rpath," + filepath.Join(fromConda(t, "mpicc"), "..", "..", "lib")
}

// guestSource returns the full path of a file in testdata/guests.
func guestSource(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", "guests", name))
	must(t, err)
	return path
}

// buildGuest runs a compiler in a directory of its own, and returns the path of its output.
func buildGuest(t *testing.T, command ...string) string {
	t.Helper()
	dir := t.TempDir()
	mustRun(t, "env", slices.Concat([]string{"-C", dir, "MPICH_CC=cc"}, command, []string{"-o", "guest"})...)
	return filepath.Join(dir, "guest")
}

// runGuest runs `railyard run --libmpi` with more arguments, and checks its exit code and that it prints each text.
func runGuest(t *testing.T, args []string, code int, texts ...string) string {
	t.Helper()
	out, err := run(t, installed(t, "bin/railyard"), append([]string{"run", "--timeout", "100s", "--libmpi", installed(t, "")}, args...)...)
	if exitCode(err) != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out, text) }) {
		t.Fatalf("%q should end with %d and print %q. It ended with %v, and printed:\n%s", args, code, texts, err, out)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onThree(args ...string) []string { return append([]string{"-n", "3"}, args...) }

func TestGuestsGetTheLibraryOfTheirABI(t *testing.T) {
	hello := guestSource(t, "hello.c")
	debians := buildGuest(t, fromDebian(t, "libmpich-dev", "mpicc.mpich"), hello)
	withRPATH := buildGuest(t, fromConda(t, "mpicc"), hello, condaRPATH(t))
	standard := buildGuest(t, fromConda(t, "mpicc_abi"), hello, condaRPATH(t))
	profiler := buildGuest(t, "cc", "-shared", "-fPIC", guestSource(t, "profiler.c"))
	mpich := filepath.Join(fromConda(t, "mpicc"), "..", "..")
	standardFile := installed(t, "lib/libmpi_abi.so.1")
	spaced, link := filepath.Join(t.TempDir(), "a b"), filepath.Join(t.TempDir(), "link")
	mustRun(t, "cp", "-rs", installed(t, ""), spaced)
	must(t, os.Symlink(spaced, link))

	const cannotRun = 126
	for name, c := range map[string]struct {
		args   []string
		code   int
		prints string
	}{
		"Debian's MPICH":                    {[]string{debians}, 0, "3 ranks " + onMPICH},
		"an RPATH":                          {[]string{withRPATH}, 0, "3 ranks " + onMPICH},
		"the standard ABI":                  {[]string{standard}, 0, "3 ranks " + onStandard},
		"behind a wrapper":                  {[]string{"env", withRPATH}, 0, "3 ranks " + onMPICH},
		"the standard ABI by its file":      {[]string{"--libmpi", standardFile, "env", standard}, 0, "3 ranks " + onStandard},
		"on two hosts":                      {[]string{"--hosts", "localhost,127.0.0.2", debians}, 0, "3 ranks " + onMPICH},
		"under a profiler":                  {[]string{"-x", "LD_PRELOAD=" + profiler, debians}, 0, "the profiler saw"},
		"with MPICH preloaded":              {[]string{"-x", "LD_PRELOAD=" + mpich + "/lib/libmpi.so.12", withRPATH}, 0, "3 ranks " + onMPICH},
		"a link to a path with a space":     {[]string{"--libmpi", link, debians}, 0, "3 ranks " + onMPICH},
		"a path with a space":               {[]string{"--libmpi", spaced, debians}, cannotRun, "give a symbolic link"},
		"the prefix of another MPI":         {[]string{"--libmpi", mpich, debians}, cannotRun, "is not Railyard's library"},
		"the file of the other ABI":         {[]string{"--libmpi", standardFile, debians}, cannotRun, "another ABI"},
		"Open MPI":                          {[]string{scalapackTest(t, "openmpi", "xCbtest")}, cannotRun, "built for Open MPI"},
		"Open MPI behind a library":         {[]string{scalapackTest(t, "openmpi", "xdlu")}, 1, "built for Open MPI"},
		"the standard ABI behind a wrapper": {[]string{"env", standard}, 1, "--libmpi DIR/lib/libmpi_abi.so.1"},
		"the wrong file behind a wrapper":   {[]string{"--libmpi", standardFile, "env", debians}, 1, "--libmpi DIR/lib/libmpi.so.12"},
	} {
		t.Run(name, func(t *testing.T) { runGuest(t, onThree(c.args...), c.code, c.prints) })
	}
}

func TestGuestsInFortran(t *testing.T) {
	for _, binding := range []string{"Debian", "conda-forge"} {
		for module, flag := range map[string]string{"mpi": "-UF08", "mpi_f08": "-DF08"} {
			t.Run(binding+"/"+module, func(t *testing.T) {
				t.Parallel()
				inC := buildGuest(t, fromDebian(t, "libmpich-dev", "mpicc.mpich"), "-c", "-fPIC", guestSource(t, "bindings.c"))
				compiler := []string{fromDebian(t, "libmpich-dev", "mpif90.mpich")}
				if binding == "conda-forge" {
					compiler = []string{"MPICH_FC=" + fromConda(t, "gfortran"), fromConda(t, "mpifort")}
				}
				program := buildGuest(t, append(compiler, flag, "-O0", "-ffree-line-length-none", guestSource(t, "bindings.F90"), inC)...)
				// The loader then looks for every symbol that the binding needs, and not only for those that are called.
				runGuest(t, onThree("-x", "LD_BIND_NOW=1", program), 0, "passed "+onMPICH)
			})
		}
	}
}

func TestGuestsInCXX(t *testing.T) {
	for _, compiler := range [][]string{{fromDebian(t, "libmpich-dev", "mpicxx.mpich")}, {"MPICH_CXX=c++", fromConda(t, "mpicxx"), condaRPATH(t)}} {
		program := buildGuest(t, append(compiler, "-O0", guestSource(t, "bindings.cc"))...)
		runGuest(t, onThree("-x", "LD_BIND_NOW=1", program), 0, "passed "+onMPICH)
	}
}

func TestGuestInPython(t *testing.T) {
	runGuest(t, onThree(fromConda(t, "python"), "-m", "mpi4py", guestSource(t, "tour.py")), 0, "passed "+onMPICH)
}
