package disk

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestLinksAndPipesAreNeitherFollowedNorWaitedFor(t *testing.T) {
	inside, outside := t.TempDir(), t.TempDir()
	err := errors.Join(
		os.WriteFile(outside+"/file", []byte("theirs"), 0o600),
		os.Symlink(outside+"/file", inside+"/link"),
		os.Symlink(outside, inside+"/dir"),
		syscall.Mkfifo(inside+"/pipe", 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"link", "dir", "pipe"} {
		for _, mode := range []Mode{Read, Write, Reuse} {
			if _, err := (Host{}).Open(inside+"/"+name, mode); err == nil {
				t.Errorf("%s was opened in mode %d", name, mode)
			}
		}
	}
	if err := RemoveAll(Host{}, inside); err != nil || !Exists(Host{}, outside+"/file") {
		t.Errorf("RemoveAll gave %v, or followed a link", err)
	}
}
