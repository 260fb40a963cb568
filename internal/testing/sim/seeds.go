package sim

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/atomic"
)

// maxFailures is how many failed seeds Seeds reports before it stops.
const maxFailures = 3

// Seeds calls run for count seeds from 1, on every core at once, and fails t
// with the command that repeats each of the first few that fail. Under the race
// detector it runs a tenth as many. SIM_FIRST and SIM_COUNT override the first
// seed and the count. It returns how many seeds it ran.
func Seeds(t *testing.T, count int, run func(seed uint64) error) int {
	t.Helper()
	pkg, race := thisBuild()
	if race {
		count = (count + 9) / 10
	}
	first, total := number(t, "SIM_FIRST", 1), number(t, "SIM_COUNT", uint64(count))

	var next, ran, failures atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Inc() - 1; i < total && failures.Load() < maxFailures; i = next.Inc() - 1 {
				ran.Inc()
				if err := run(first + i); err != nil {
					failures.Inc()
					t.Errorf("seed %d: %v\nto repeat it, with a trace:\n\tSIM_FIRST=%d SIM_COUNT=1 SIM_TRACE=1 go test %s -run '%s'",
						first+i, err, first+i, pkg, pattern(t.Name()))
				}
			}
		})
	}
	workers.Wait()
	return int(ran.Load())
}

func number(t *testing.T, variable string, otherwise uint64) uint64 {
	t.Helper()
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n == 0 {
		t.Fatalf("%s is %q, but must be a whole number from 1", variable, text)
	}
	return n
}

// thisBuild returns the package under test, and whether it has the race detector.
func thisBuild() (pkg string, race bool) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ".", false
	}
	return "." + strings.TrimPrefix(strings.TrimSuffix(info.Path, ".test"), info.Main.Path),
		slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// pattern returns what selects one test, for use between single quotes.
func pattern(test string) string {
	parts := strings.Split(test, "/")
	for i, part := range parts {
		parts[i] = fmt.Sprintf("^%s$", strings.ReplaceAll(regexp.QuoteMeta(part), "'", `\x27`))
	}
	return strings.Join(parts, "/")
}
