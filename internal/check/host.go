package check

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/survey"
)

// A Host describes where one rank runs.
type Host struct {
	Node string `json:"node"`
	// Version is Railyard's and Go's.
	Version      string `json:"version"`
	Kernel       string `json:"kernel"`
	CPU          string `json:"cpu"`
	LockedMemory string `json:"locked_memory"`
	Launcher     string `json:"launcher"`
	// Variables have the form of os.Environ, and no secrets.
	Variables []string `json:"variables"`
	// Report is what railyard info shows.
	survey.Report
}

func describeHost(version string, env []string) Host {
	node, _ := os.Hostname() // it stands until the settings have been read
	return Host{
		Node: node, Version: version, Kernel: kernel(), CPU: processor(), LockedMemory: lockedMemory(),
		Launcher: Launcher(env), Variables: publicVariables(env),
	}
}

func kernel() string {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return "unknown: " + err.Error()
	}
	text := unix.ByteSliceToString
	return strings.Join([]string{text(name.Sysname[:]), text(name.Release[:]), text(name.Version[:]), text(name.Machine[:])}, " ")
}

// processor names the CPU as Linux does: by its model on amd64, and by numbers on arm64.
func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // without it the architecture has to do
	first, _, _ := strings.Cut(string(info), "\n\n")
	words := []string{runtime.GOARCH}
	for line := range strings.Lines(first) {
		key, value, _ := strings.Cut(line, ":")
		switch key := strings.TrimSpace(key); key {
		case "model name":
			words = append(words, strings.TrimSpace(value))
		case "CPU implementer", "CPU part":
			words = append(words, key+" "+strings.TrimSpace(value))
		}
	}
	return fmt.Sprintf("%s; this rank may use %d", strings.Join(words, ", "), runtime.NumCPU())
}

func lockedMemory() string {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); err != nil {
		return "unknown: " + err.Error()
	}
	text := func(bytes uint64) string {
		if bytes >= math.MaxInt {
			return "unlimited"
		}
		return sizeText(int(bytes))
	}
	return fmt.Sprintf("%s (hard limit: %s)", text(limit.Cur), text(limit.Max))
}
