package bootstrap

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

var errTaken = errors.New("this rank has joined its job already, in this process or in another that shares its environment, " +
	"and can do so once: to start a job of its own, a child process needs railyard run or an environment without PMI_* and RAILYARD_LAUNCHER_*")

// claim takes an inherited descriptor for this caller alone, and keeps it from
// child processes.
//
// The close-on-exec flag is the mark: an inherited descriptor cannot have it, and
// every descriptor that Go opens does. So a second claim fails, also after the
// number has been used again. ForkLock, which guards that flag, makes the test
// and the marking one step.
func claim(fd int) error {
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil || flags&unix.FD_CLOEXEC != 0 {
		return errTaken
	}
	unix.CloseOnExec(fd)
	return nil
}

// pollable returns a socket as a file that has deadlines.
func pollable(fd int, name string) (*os.File, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
