package waits

import (
	"runtime"
	"slices"
	"strings"
	"testing"
)

// here returns the line of its caller.
func here() int {
	_, _, line, _ := runtime.Caller(1)
	return line
}

func TestTheLibraryIsKnownByItsFilesAndTheRestIsTheProgram(t *testing.T) {
	if _, file, _, _ := runtime.Caller(0); file != sourceRoot()+"pml/internal/waits/site_test.go" {
		t.Fatalf("the source is taken to be in %s, and this file is %s", sourceRoot(), file)
	}
	for file, want := range map[string]bool{
		sourceRoot() + "mpi/comm.go":                true,
		sourceRoot() + "internal/collective/all.go": true,
		sourceRoot() + "mpi/comm_test.go":           false,
		sourceRoot() + "mpi/testdata/hang/main.go":  false,
		sourceRoot() + "examples/ring/main.go":      false,
		"mpi/comm.go":                               false,
	} {
		if _, ours := libraryFile(file); ours != want {
			t.Errorf("for %s it says %v", file, ours)
		}
	}
}

func TestAFunctionIsNamedWithoutItsTypeOrItsClosures(t *testing.T) {
	for _, c := range []struct {
		function, name string
		closure        bool
	}{
		{"a.org/b/mpi.Allreduce[...]", "Allreduce", false},
		{"a.org/b/mpi.(*Comm).Barrier-range1", "Barrier", false},
		{"a.org/b/mpi.(*Window[...]).Fence.func1.2", "Fence", true},
		{"a.org/b/mpi.Main.gowrap1", "Main", true},
		{"a.org/b/mpi.Main.deferwrap2", "Main", true},
		{"", "", true},
	} {
		if name, closure := functionName(c.function); name != c.name || closure != c.closure {
			t.Errorf("%q gives %q and %v", c.function, name, closure)
		}
	}
}

func TestTheSiteIsTheFirstFrameOfTheProgramBeyondTheStandardPackages(t *testing.T) {
	var s Stack
	_, line := slices.IndexFunc([]*Stack{&s}, func(s *Stack) bool { s.Take(); return true }), here()
	for _, stack := range [][]uintptr{s[:], s[1:]} { // the second starts in package slices
		if got := siteOf(stack); !got.ofProgram || got.Line != line || !strings.HasSuffix(got.File, "site_test.go") {
			t.Errorf("got %+v, want line %d", got, line)
		}
	}
}

// libraryStack stands for a stack whose frames are in the given files of the library, innermost
// first. Each is a file and a function, with a space between.
func libraryStack(frames ...string) (all []runtime.Frame) {
	for _, frame := range frames {
		file, function, _ := strings.Cut(frame, " ")
		all = append(all, runtime.Frame{File: sourceRoot() + file, Function: "a.org/b/pkg." + function, Line: 7})
	}
	return append(all, runtime.Frame{File: "/go/runtime/asm.s", Function: "runtime.goexit"})
}

func TestTheCallIsTheOutermostPublicFunctionOfTheLibrary(t *testing.T) {
	const wait = "pml/wait.go Request.Wait"
	for story, c := range map[string]struct {
		stack []runtime.Frame
		want  Site
	}{
		"the program calls a collective": {
			libraryStack(wait, "internal/collective/a.go Ring", "mpi/a.go Allreduce", "examples/a.go run", "mpi/main.go Main"),
			Site{Call: "Allreduce", File: sourceRoot() + "examples/a.go", Line: 7, ofProgram: true},
		},
		"a C program calls one": {
			slices.Insert(libraryStack(wait), 1, runtime.Frame{File: "core/wait.go", Function: libraryForC + "internal/core.(*Library).Wait", Line: 7}),
			Site{Call: "Wait", ofProgram: true},
		},
		"a go statement of the program's calls the library": {
			libraryStack(wait, "mpi/a.go (*Comm).Barrier"), Site{Call: "Barrier", ofProgram: true},
		},
		"the library closes for a program that has returned": {
			libraryStack("mpi/a.go (*Runtime).Close", "mpi/local.go RunLocal.func1"), Site{Call: "Close", ofProgram: true},
		},
		"the library runs a goroutine for itself": {
			libraryStack(wait, "mpi/a.go Init.func1"), Site{Call: "Init"},
		},
		"an internal package does": {
			libraryStack(wait, "internal/sched/a.go Go"), Site{Call: "Wait"},
		},
	} {
		if got := siteAmong(slices.Values(c.stack)); got != c.want {
			t.Errorf("when %s it gives %+v, want %+v", story, got, c.want)
		}
	}
	if call := new(Stack).Call(); call != "" {
		t.Errorf("an empty stack is in %q", call)
	}
}
