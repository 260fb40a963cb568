package bootstrap

import (
	"net"

	"golang.org/x/sys/unix"
)

// limitResends covers the time in which data is unacknowledged, when TCP sends no
// probes and would try for a quarter of an hour.
func limitResends(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceLimit.Milliseconds()))
		})
	}
}
