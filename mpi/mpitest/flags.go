package mpitest

import (
	"flag"
	"os"
	"slices"
	"strings"
)

// commandLine is the arguments as they were before any TestMain could change them,
// since it will do the same again in each rank's process.
var commandLine = slices.Clone(os.Args[min(len(os.Args), 1):])

// sharedTestFlags are those of package testing that a rank is given as they are. The
// others are passed in another way, or choose, repeat or time tests, or name files that
// the ranks would all write.
var sharedTestFlags = []string{"test.fullpath", "test.parallel"}

// passOn returns those of a test binary's arguments that its ranks are given. They are
// taken as they were typed, because a flag's value need not print as it was parsed.
func passOn(args []string, flags *flag.FlagSet) (passed []string) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && args[0] != "--" {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		words := 1
		if !hasValue && takesValue(flags.Lookup(name)) {
			words = min(2, len(args))
		}
		if !strings.HasPrefix(name, "test.") || slices.Contains(sharedTestFlags, name) {
			passed = append(passed, args[:words]...)
		}
		args = args[words:]
	}
	return append(passed, args...)
}

func takesValue(f *flag.Flag) bool {
	if f == nil {
		return false
	}
	boolean, ok := f.Value.(interface{ IsBoolFlag() bool })
	return !ok || !boolean.IsBoolFlag()
}
