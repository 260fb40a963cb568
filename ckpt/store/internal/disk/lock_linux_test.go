package disk

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// Those are the locks that hold across the nodes of a parallel file system.
func TestTheLockIsOneOfFcntls(t *testing.T) {
	path := t.TempDir() + "/lock"
	other, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	set := func(kind int16) error { return unix.FcntlFlock(other.Fd(), unix.F_SETLK, &unix.Flock_t{Type: kind}) }
	if err := set(unix.F_WRLCK); err != nil {
		t.Fatal(err)
	}
	if _, err := (Host{}).Lock(path); !errors.Is(err, fault.ErrLocked) {
		t.Errorf("beside another's lock it gave %v", err)
	}
	if err := set(unix.F_UNLCK); err != nil || !(Host{}).Unlocked(path) {
		t.Fatalf("it is still locked: %v", err)
	}
	lock, err := Host{}.Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := set(unix.F_WRLCK); !errors.Is(err, unix.EAGAIN) || (Host{}).Unlocked(path) {
		t.Errorf("another's lock beside it gave %v", err)
	}
}
