package disk

import "golang.org/x/sys/unix"

// These are fcntl's locks, because flock's succeed and hold only within a node on GPFS, and
// on Lustre with localflock. They are those of an open file, and not of a process, so they
// also keep apart two jobs in one process.

const getLock = unix.F_OFD_GETLK

func setLock(fd uintptr, kind int16) error {
	return unix.FcntlFlock(fd, unix.F_OFD_SETLK, &unix.Flock_t{Type: kind})
}
