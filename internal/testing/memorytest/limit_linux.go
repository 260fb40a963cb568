package memorytest

import (
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const childVariable = "MEMORYTEST_CHILD"

// Isolate runs the test again in a process of its own, and fails if it fails there.
// It reports true in that process, which alone is to go on.
func Isolate(t *testing.T) bool {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector needs several times the memory that the heap does")
	}
	if os.Getenv(childVariable) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.timeout=2m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	// With cgo, each new thread would otherwise reserve 64 MiB for malloc.
	child.Env = append(os.Environ(), childVariable+"=1", "MALLOC_ARENA_MAX=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%.3000s", err, output)
	}
	return false
}

// LimitAddresses lets the process map only so many more bytes, as ulimit -v does.
func LimitAddresses(t *testing.T, more int) { limit(t, unix.RLIMIT_AS, "VmSize", more) }

// LimitData lets the process make only so many more bytes writable, as ulimit -d does.
// The kernel checks that where it applies its overcommit policy.
func LimitData(t *testing.T, more int) { limit(t, unix.RLIMIT_DATA, "VmData", more) }

func limit(t *testing.T, resource int, field string, more int) {
	status, err := os.ReadFile("/proc/self/status")
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		t.Fatalf("cannot tell the process's %s: %v", field, err)
	}
	kib, _ := strconv.ParseUint(string(found[1]), 10, 64) // it has only digits
	bytes := kib<<10 + uint64(more)
	if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: bytes, Max: bytes}); err != nil {
		t.Fatal(err)
	}
}
