package launch

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// slowGuard takes its time over the first thing that it is told.
type slowGuard struct {
	told bool
	then func()
}

func (g *slowGuard) Write(line []byte) (int, error) {
	if !g.told {
		g.told = true
		time.Sleep(200 * time.Millisecond)
		g.then()
	}
	return len(line), nil
}

func TestTheCompilerWaitsUntilItIsGuarded(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "go"), []byte("#!/bin/sh\n: >ran\nexit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	ran := func() bool {
		_, err := os.Stat(filepath.Join(dir, "ran"))
		return err == nil
	}
	guard := &slowGuard{then: func() {
		if ran() {
			t.Error("the compiler ran before the guard knew of it")
		}
	}}
	p := &program{name: "it", dir: dir, target: ".", scratch: filepath.Join(dir, "scratch")}
	if f := p.build(t.Context(), &Config{}, post{input: guard}); f == nil || !ran() {
		t.Errorf("the build gave %v, and the compiler ran: %t", f, ran())
	}
}
