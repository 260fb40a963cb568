package waits

import (
	"go/token"
	"iter"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// This file reads from a call stack which call of the library a goroutine is in, and
// where the program made it. Stacks are taken as numbers, and read only when asked for.

type (
	// A deepStack reaches the program from anywhere in the library.
	deepStack [48]uintptr
	// A Stack reaches it from a call that starts or tests an operation.
	Stack [18]uintptr
)

// takeStack fills stack with the callers of the function that calls it.
func takeStack(stack []uintptr) { clear(stack[runtime.Callers(3, stack):]) }

// Take fills the stack with that of its caller.
func (s *Stack) Take() { takeStack(s[:]) }

// Call returns the function of the library that the program has called, such as "Iallreduce".
func (s *Stack) Call() string { return siteOf(s[:]).Call }

// A Site is where a goroutine has entered the library.
type Site struct {
	// Call is the function that the program has called, such as "Allreduce".
	Call string
	// File is "" if the program is not on the stack.
	File string
	Line int
	// ofProgram is false for a goroutine that the library runs for itself.
	ofProgram bool
}

func siteOf(stack []uintptr) Site {
	if end := slices.Index(stack, 0); end >= 0 {
		stack = stack[:end]
	}
	return siteAmong(func(yield func(runtime.Frame) bool) {
		frames := runtime.CallersFrames(stack)
		for more := len(stack) > 0; more; {
			var f runtime.Frame
			f, more = frames.Next()
			more = yield(f) && more
		}
	})
}

// libraryForC starts the names of the functions that stand for a C program. Their lines are not its own.
const libraryForC = "github.com/railyard-mpi/railyard/libmpi/"

// siteAmong reads frames up to the first of the program's. The call is the last public
// function before that.
func siteAmong(frames iter.Seq[runtime.Frame]) (s Site) {
	for f := range frames {
		file, ours := libraryFile(f.File)
		if !ours && isGlue(f.Function) {
			continue
		}
		if !ours {
			if !strings.HasPrefix(f.Function, libraryForC) {
				s.File, s.Line = f.File, f.Line
			}
			s.ofProgram = true
			return s
		}
		name, closure := functionName(f.Function)
		public := token.IsExported(name) && !strings.Contains(file, "internal/") && !runsPrograms(file)
		if public {
			s.Call = name
		}
		// A go statement leaves no frame of the program's, and neither does a Close
		// that is called for a program that has returned.
		s.ofProgram = public && !closure || s.Call == "Close"
	}
	return s
}

// sourceRoot is the directory of the library's source, as stacks give it.
var sourceRoot = sync.OnceValue(func() string {
	_, file, _, _ := runtime.Caller(0)
	return path.Join(file, "../../../..") + "/"
})

// libraryFile returns a file's name within the library, if it is part of that. It goes
// by files because a closure that is inlined takes the name of its caller's package.
func libraryFile(file string) (name string, ours bool) {
	name, ours = strings.CutPrefix(file, sourceRoot())
	top, _, _ := strings.Cut(name, "/")
	return name, ours && slices.Contains([]string{"pml", "startup", "mpi", "ckpt", "internal"}, top) &&
		!strings.HasSuffix(name, "_test.go") && !strings.Contains(name, "/testdata/")
}

// runsPrograms reports whether a file's functions call the program, as mpi.Main does.
func runsPrograms(file string) bool {
	return file == "mpi/main.go" || file == "mpi/local.go" || strings.HasPrefix(file, "mpi/mpitest/")
}

// isGlue reports whether a function is of a standard package that may stand between two
// frames of the library's, or below its first.
func isGlue(function string) bool {
	pkg, _, _ := strings.Cut(function, ".")
	return slices.Contains([]string{"runtime", "iter", "slices", "maps", "sync", "context", "io", "bufio"}, pkg)
}

// functionName turns "a/mpi.(*Window[...]).Fence.func1" into "Fence", and says whether
// it was a closure within that.
func functionName(function string) (name string, closure bool) {
	parts := strings.Split(strings.ReplaceAll(function, "[...]", ""), ".")
	for _, part := range slices.Backward(parts) {
		part, _, _ = strings.Cut(part, "-") // the body of a loop over a function
		switch strings.TrimRight(part, "0123456789") {
		case "", "func", "gowrap", "deferwrap":
			closure = true
		default:
			return part, closure
		}
	}
	return "", closure
}
