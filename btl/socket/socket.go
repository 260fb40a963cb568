// Package socket works on stream sockets by their descriptors, outside Go's
// poller. A polled btl.Module calls [Detach] on a connection, adds the descriptor to a
// poller of package btl/poller, and reads and writes it from Poll and Send. The reads
// and writes exist only on Linux.
//
// They show the race detector that a write comes before the read that sees it. They do
// not show it which bytes the kernel touched, so it misses a race on their buffers.
package socket

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// An FD is a connected stream socket that does not block.
type FD int

// Detach takes the socket out of Go's poller, where every packet would wake a
// thread, and closes conn. After an error conn is as it was.
//
// It takes only the standard library's own TCP and Unix connections: going
// round a wrapper's Read and Write would change what is on the wire.
func Detach(conn net.Conn) (FD, error) {
	var owner syscall.Conn
	switch c := conn.(type) {
	case *net.TCPConn:
		owner = c
	case *net.UnixConn:
		owner = c
	default:
		return -1, errors.ErrUnsupported
	}
	fd, err := duplicate(owner)
	if err == nil {
		conn.Close()
	}
	return fd, err
}

// duplicate returns a second descriptor for a socket, which no child keeps after exec.
func duplicate(owner syscall.Conn) (FD, error) {
	raw, err := owner.SyscallConn()
	if err != nil {
		return -1, err
	}
	var (
		dup    int
		dupErr error
	)
	const aboveStderr = 3
	err = raw.Control(func(fd uintptr) { dup, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, aboveStderr) })
	if err := errors.Join(err, os.NewSyscallError("fcntl", dupErr)); err != nil {
		return -1, err
	}
	return FD(dup), nil
}

// Close closes the descriptor, which must not be used or closed again.
func (fd FD) Close() error { return os.NewSyscallError("close", unix.Close(int(fd))) }

// Undelivered returns how many written bytes could still be lost if the socket
// were closed now: TCP answers input for a closed socket with a reset, and
// throws its output away. It is 0 for other sockets, and after a failure.
func (fd FD) Undelivered() int {
	var loopback bool
	switch peer, _ := unix.Getpeername(int(fd)); a := peer.(type) {
	case *unix.SockaddrInet4:
		loopback = net.IP(a.Addr[:]).IsLoopback()
	case *unix.SockaddrInet6:
		loopback = net.IP(a.Addr[:]).IsLoopback()
	default:
		return 0
	}
	n, err := queued(int(fd), loopback)
	if err != nil {
		return 0
	}
	return n
}
