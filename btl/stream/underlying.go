package stream

import (
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl/socket"
)

// maxWrappers bounds the search for a socket, in case a wrapper leads back to itself.
const maxWrappers = 8

// socketUnder returns the stream socket that conn is or wraps, or nil if it shows none.
func socketUnder(conn io.Closer) syscall.RawConn {
	for range maxWrappers {
		if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
			conn = wrapper.NetConn()
		}
	}
	owner, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := owner.SyscallConn()
	if err != nil {
		return nil
	}
	kind := 0
	// A protocol on top of UDP may show its socket too. After a failure, kind is not a stream's.
	_ = raw.Control(func(fd uintptr) { kind, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TYPE) })
	if kind != unix.SOCK_STREAM {
		return nil
	}
	return raw
}

// undeliveredBy counts the bytes that a socket, which may be nil, has yet to deliver.
func undeliveredBy(raw syscall.RawConn) (n int) {
	if raw != nil {
		_ = raw.Control(func(fd uintptr) { n = socket.FD(fd).Undelivered() }) // If it is closed, nothing waits.
	}
	return n
}
