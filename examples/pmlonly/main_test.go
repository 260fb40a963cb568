package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMessageGoesRoundTheRing(t *testing.T) {
	program := filepath.Join(t.TempDir(), "pmlonly")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	for ranks, want := range map[string]string{
		"1":    "0 > 0\n",
		"4":    "0 > 1 > 2 > 3 > 0\n",
		"many": "pmlonly: give the number of ranks, from 1 to 64\n",
	} {
		out, err := exec.CommandContext(t.Context(), program, ranks).CombinedOutput()
		if string(out) != want || (err != nil) != strings.HasPrefix(want, "pmlonly:") {
			t.Errorf("pmlonly %s printed %q, with the error %v; want %q", ranks, out, err, want)
		}
	}
}
