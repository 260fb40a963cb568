package guard

import (
	"os"
	"os/exec"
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

func TestACommandWaitsUntilItIsGuarded(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "ran")
	ran := func() bool {
		_, err := os.Stat(mark)
		return err == nil
	}
	guard := &slowGuard{then: func() {
		if ran() {
			t.Error("the command ran before the guard knew of it")
		}
	}}
	c := exec.Command("touch", mark)
	if _, err := (Post{input: guard}).Start(c); err != nil {
		t.Fatal(err)
	}
	if err := c.Wait(); err != nil || !ran() {
		t.Errorf("the command gave %v, and ran: %t", err, ran())
	}
}
