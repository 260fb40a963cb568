package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts this binary on PATH as "railyard", and as the program "plugged".
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"railyard": main, "plugged": plugged})
}

// prepare sets what every script needs, since a script inherits no environment.
func prepare(env *testscript.Env) {
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	env.Setenv("QEMU_LD_PREFIX", os.Getenv("QEMU_LD_PREFIX")) // where an emulator finds the loader
}

func TestScripts(t *testing.T) {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
			prepare(env)
			return nil
		},
	})
}
