package machine

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxLeftOver is the most that a pipe or a socket can hold unread.
const maxLeftOver = 1 << 20

// An end is the launcher's end of a pipe or a socket to a rank. Since the rank's
// children may keep the other end open, the launcher can cut it off: reading then
// gives what had been written, and io.EOF.
type end struct {
	*os.File
	fd       int
	leftOver int // read since the cut
}

func (e *end) cut() { _ = e.SetDeadline(time.Unix(0, 1)) }

// Read must not overlap Close.
func (e *end) Read(p []byte) (int, error) {
	n, err := e.File.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	n, _ = unix.Read(e.fd, p)
	if n <= 0 || e.leftOver >= maxLeftOver {
		return 0, io.EOF
	}
	e.leftOver += n
	return n, nil
}

// A wiring makes the descriptors of one rank. Its first error sticks, so that it
// is checked once.
type wiring struct {
	ours   []*end
	theirs []int
	err    error
}

// pair makes two descriptors that no other child can inherit.
func (w *wiring) pair(create func() ([2]int, error)) (fds [2]int, ok bool) {
	if w.err != nil {
		return fds, false
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, w.err = create()
	if w.err != nil {
		return fds, false
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return fds, true
}

// connect makes a pair, and returns the first as ours and the second as the rank's.
func (w *wiring) connect(create func() ([2]int, error)) (ours *end, theirs int) {
	fds, ok := w.pair(create)
	if !ok {
		return nil, -1
	}
	w.err = unix.SetNonblock(fds[0], true)
	ours = &end{File: os.NewFile(uintptr(fds[0]), "rank"), fd: fds[0]}
	w.ours, w.theirs = append(w.ours, ours), append(w.theirs, fds[1])
	return ours, fds[1]
}

// filled returns, for the rank, a pipe that holds a short text and then ends.
func (w *wiring) filled(text []byte) int {
	fds, ok := w.pair(pipeFromRank)
	if !ok {
		return -1
	}
	defer unix.Close(fds[1])
	_, w.err = unix.Write(fds[1], text)
	w.theirs = append(w.theirs, fds[0])
	return fds[0]
}

// finish closes the rank's descriptors, and ours too if it did not start.
func (w *wiring) finish(started bool) {
	for _, fd := range w.theirs {
		unix.Close(fd)
	}
	if !started {
		for _, e := range w.ours {
			e.Close()
		}
	}
}

func socketPair() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) }

func pipeFromRank() (fds [2]int, err error) {
	err = unix.Pipe(fds[:])
	return fds, err
}

func pipeToRank() ([2]int, error) {
	fds, err := pipeFromRank()
	return [2]int{fds[1], fds[0]}, err
}

// reserveDescriptors grows the table of descriptors in one step, for this process
// and for those that it forks before release. Each later growth would make a
// threaded process on Linux sleep for several milliseconds.
func reserveDescriptors(open *os.File, highest int) (release func()) {
	fd, err := unix.FcntlInt(open.Fd(), unix.F_DUPFD_CLOEXEC, highest)
	if err != nil {
		return func() {}
	}
	return func() { unix.Close(fd) }
}
