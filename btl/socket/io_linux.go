package socket

import (
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls here are raw, since they never block and telling the scheduler
// would cost a good part of each. They use the socket calls, which skip the
// checks that read and write make for files. The kernel touches the slices only
// during a call, within their lengths, and a raw call cannot move the stack.

// Read fills a and then b with what has arrived. It returns
// 0 and no error if nothing has, and io.EOF at the end.
func (fd FD) Read(a, b []byte) (int, error) {
	var (
		n     uintptr
		errno unix.Errno
	)
	if len(a) == 0 {
		n, _, errno = unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_DONTWAIT, 0, 0)
	} else {
		n, errno = fd.vectored(unix.SYS_RECVMSG, a, b, unix.MSG_DONTWAIT)
	}
	switch {
	case errno != 0:
		return 0, failure("read", errno)
	case n == 0:
		if len(a)+len(b) == 0 {
			return 0, nil
		}
		return 0, io.EOF
	}
	raceAcquire()
	return int(n), nil
}

// Write sends as much of a and then b as there is room for, which may be nothing.
func (fd FD) Write(a, b []byte) (int, error) {
	const flags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
	var (
		n     uintptr
		errno unix.Errno
	)
	raceRelease()
	if len(b) == 0 {
		n, _, errno = unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a)), flags, 0, 0)
	} else {
		n, errno = fd.vectored(unix.SYS_SENDMSG, a, b, flags)
	}
	if errno != 0 {
		return 0, failure("write", errno)
	}
	return int(n), nil
}

func (fd FD) vectored(call uintptr, a, b []byte, flags uintptr) (uintptr, unix.Errno) {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(a)}, {Base: unsafe.SliceData(b)}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	return n, errno
}

// failure is nil for the errors that only mean "not now".
func failure(op string, errno unix.Errno) error {
	if errno == unix.EAGAIN || errno == unix.EINTR {
		return nil
	}
	return os.NewSyscallError(op, errno)
}
