// Package plainstore checks the machine code of a store that publishes earlier ones
// and is not atomic.
//
// On amd64 the processor keeps a store behind all earlier loads and stores, so a plain
// store can release a lock or publish a record. Go does not promise that its compiler keeps
// that order too, or that it keeps the store at all. It does promise both for an atomic store.
// So this package compiles the code both ways, and compares every function that the store
// is inlined into. [InParallel] is for the tests that run such code on two processors.
package plainstore

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Store is a function that makes one store, and has two versions.
type Store struct {
	// Plain is the file with the version for amd64, and Atomic is the file with the
	// version for all other builds. Both are in the directory of the test.
	Plain, Atomic string
	// Users is a pattern for the packages that the store can be inlined into.
	Users string
}

// CheckAMD64 fails the test unless each plain store stands where the atomic one would.
func (s Store) CheckAMD64(t *testing.T) {
	t.Helper()
	source, err := os.ReadFile(s.Atomic)
	if err != nil {
		t.Fatal(err)
	}
	// Only the build constraint goes, so that the file can take the other's place.
	_, unconstrained, _ := strings.Cut(string(source), "\n")
	plain := Compile(t, "amd64", s.Users, nil)
	atomic := Compile(t, "amd64", s.Users, map[string]string{s.Plain: unconstrained})
	for _, problem := range compare(plain, atomic, absolute(t, s.Plain)) {
		t.Error(problem)
	}
}

// CheckARM64 fails the test unless the package uses only store-release instructions for the
// store. That processor may reorder plain stores, and an emulator would not show it.
func (s Store) CheckARM64(t *testing.T) {
	t.Helper()
	file := absolute(t, s.Atomic)
	releases := 0
	for name, code := range Compile(t, "arm64", ".", nil) {
		for _, in := range code {
			switch {
			case in.File != file || !in.Writes():
			case strings.HasPrefix(in.Op, "STLR"):
				releases++
			default:
				t.Errorf("%s publishes by %v, which is no store-release", name, in)
			}
		}
	}
	if releases == 0 {
		t.Errorf("the build for arm64 has no store-release from %s", s.Atomic)
	}
}

// compare returns what is wrong with the stores that come from file in the plain build.
func compare(plain, atomic Listing, file string) (problems []string) {
	stores := 0
	for _, name := range slices.Sorted(maps.Keys(atomic)) {
		got, want := divide(plain[name], file), divide(atomic[name], file)
		stores += len(want) - 1
		if len(got) != len(want) {
			problems = append(problems, fmt.Sprintf("%s has %d plain stores in the place of %d atomic ones", name, len(got)-1, len(want)-1))
			continue
		}
		if len(want) == 1 {
			continue
		}
		for i := range want {
			for _, difference := range got[i].differences(want[i]) {
				problems = append(problems, fmt.Sprintf("%s, after %d of its %d publishing stores: %s", name, i, len(want)-1, difference))
			}
		}
	}
	if stores == 0 {
		problems = append(problems, "no function has a store from "+file)
	}
	return problems
}

// A stretch is the code between one publishing store and the next. Its accesses to memory
// are named by their lines of source, since the two builds may use different registers.
type stretch struct {
	effects []string // stores and calls, in order
	loads   []string
}

// divide cuts a function at each store that comes from file.
func divide(code []Instruction, file string) []stretch {
	stretches := make([]stretch, 1)
	for _, in := range code {
		last := &stretches[len(stretches)-1]
		switch {
		case in.Writes() && in.File == file:
			stretches = append(stretches, stretch{})
		case in.Writes():
			last.effects = append(last.effects, "store at "+in.place())
		case in.Op == "CALL" && !strings.HasPrefix(in.Args, "runtime.morestack"):
			last.effects = append(last.effects, "call at "+in.place())
		case in.Reads():
			last.loads = append(last.loads, in.place())
		}
	}
	return stretches
}

// differences compares a stretch of the plain build with that of the atomic one. The plain
// build may do without a load, since it may still have the value in a register. A load that
// has crossed a publishing store shows as one too many in the stretch that it has moved to.
func (s stretch) differences(atomic stretch) (found []string) {
	if !slices.Equal(s.effects, atomic.effects) {
		found = append(found, fmt.Sprintf("it has %q, where the atomic build has %q", s.effects, atomic.effects))
	}
	for _, load := range s.loads {
		if !slices.Contains(atomic.loads, load) {
			found = append(found, "it has a load at "+load+", which the atomic build does not have there")
		}
	}
	return found
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}
