package socket

import "golang.org/x/sys/unix"

// queued counts the bytes that the peer has not acknowledged.
func queued(fd int, _ bool) (int, error) {
	return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
}
