package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheProgramFollowsTheFlagsOfRailyardRun(t *testing.T) {
	dir := t.TempDir()
	for module, pkg := range map[string]string{".": ".", "../..": "./cmd/railyard"} {
		if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", module, "-o", dir, pkg).CombinedOutput(); err != nil {
			t.Fatalf("go build: %v\n%s", err, out)
		}
	}
	for flags, want := range map[string]string{
		"-n 1":                            "the message visited [0], and the ranks add up to 0\nit left by self (confidential: true)\n",
		"-n 5 --transports tcp --tls off": "the message visited [0 1 2 3 4], and the ranks add up to 10\nit left by tcp (confidential: false)\n",
		"-n 4 --transports tcp --tls on":  "the message visited [0 1 2 3], and the ranks add up to 6\nit left by tcp (confidential: true)\n",
		"-n 2 --transports self":          "tcp was left out: RAILYARD_TRANSPORTS does not name it",
	} {
		args := append(strings.Fields("run "+flags), filepath.Join(dir, "pmlonly"))
		out, err := exec.CommandContext(t.Context(), filepath.Join(dir, "railyard"), args...).CombinedOutput()
		if !strings.Contains(string(out), want) || (err != nil) != strings.Contains(want, "left out") {
			t.Errorf("with %s it printed %q, with the error %v; want %q", flags, out, err, want)
		}
	}
}
