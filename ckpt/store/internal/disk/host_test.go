package disk

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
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
	if err := RemoveTree(Host{}, inside); err != nil || !Exists(Host{}, outside+"/file") {
		t.Errorf("RemoveAll gave %v, or followed a link", err)
	}
}

func TestLockEndsWithCloseThoughAChildHasTheFile(t *testing.T) {
	path := t.TempDir() + "/lock"
	first, err := Host{}.Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	// A child has such a copy of every descriptor between fork and exec.
	inherited, err := syscall.Dup(int(first.(interface{ Fd() uintptr }).Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inherited)
	if _, err := (Host{}).Lock(path); !errors.Is(err, fault.ErrLocked) {
		t.Errorf("a second lock beside the first gave %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	second, err := Host{}.Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := second.Close(); err != nil {
		t.Error(err)
	}
}
