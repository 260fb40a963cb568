//go:build !linux

package disk

import "golang.org/x/sys/unix"

// On BSD, flock's locks are fcntl's too, but are those of an open file and not of a process.

const getLock = unix.F_GETLK

func setLock(fd uintptr, kind int16) error {
	how := map[int16]int{unix.F_WRLCK: unix.LOCK_EX, unix.F_RDLCK: unix.LOCK_SH, unix.F_UNLCK: unix.LOCK_UN}[kind]
	return unix.Flock(int(fd), how|unix.LOCK_NB)
}
