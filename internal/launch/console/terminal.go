package console

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// terminalTick is how often a wait for the terminal looks whether it is still
// wanted, or allowed.
const terminalTick = 100 * time.Millisecond

// IsTerminal reports whether a file is a terminal.
func IsTerminal(f *os.File) (is bool) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, err := unix.IoctlGetWinsize(int(fd), unix.TIOCGWINSZ)
			is = err == nil
		})
	}
	return is
}

// A terminal is read only while the launcher is in its foreground, so that a job
// in the background is not stopped, and only until done is closed, so that nothing
// typed later is taken. It also serves to read a pipe until then.
type terminal struct {
	fd   int
	done <-chan struct{}
}

func (t terminal) Read(p []byte) (int, error) {
	for {
		ready, err := t.wait()
		select {
		case <-t.done:
			return 0, io.EOF
		default:
		}
		n := 0
		if ready {
			n, err = unix.Read(t.fd, p)
		}
		switch {
		case n > 0:
			return n, nil
		case errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN):
		case err != nil:
			return 0, err
		case ready:
			return 0, io.EOF
		}
	}
}

// wait reports, within a tick, whether to read now. It uses select, because poll
// does not work on macOS's terminals.
func (t terminal) wait() (bool, error) {
	if t.fd >= unix.FD_SETSIZE {
		return true, nil
	}
	var set unix.FdSet
	set.Set(t.fd)
	tick := unix.NsecToTimeval(int64(terminalTick))
	if n, err := unix.Select(t.fd+1, &set, nil, nil, &tick); n <= 0 {
		return false, err
	}
	if owner, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP); err == nil && owner != unix.Getpgrp() {
		time.Sleep(terminalTick)
		return false, nil
	}
	return true, nil
}
