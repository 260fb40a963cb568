package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// Lock implements FS.
func (h Host) Lock(path string) (io.Closer, error) {
	kind := int16(unix.F_WRLCK)
	f, err := h.Open(path, Write)
	if err != nil {
		// A directory that we may only read can still have a live job.
		var again error
		f, again = h.Open(path, Read)
		if again != nil {
			return nil, err
		}
		kind = unix.F_RDLCK
	}
	lock := hostLock{f.(hostFile).File}
	if err = setLock(lock.Fd(), kind); err == nil {
		return lock, nil
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		err = fault.ErrLocked
	}
	return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, f.Close())
}

// Unlocked implements FS.
func (h Host) Unlocked(path string) bool {
	f, err := h.Open(path, Read)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	holder := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(f.(hostFile).Fd(), getLock, &holder) == nil && holder.Type == unix.F_UNLCK
}

type hostLock struct{ *os.File }

// Close unlocks first. A child that the program is starting shares the open file until
// it calls exec, and closing alone would leave the lock to it.
func (l hostLock) Close() error { return errors.Join(setLock(l.Fd(), unix.F_UNLCK), l.File.Close()) }
