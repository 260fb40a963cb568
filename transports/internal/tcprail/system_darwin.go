package tcprail

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// The socket option that bounds the wait for an ack, and its unit.
const ackTimeoutOption, ackTimeoutUnit = unix.TCP_RXT_CONNDROPTIME, time.Second

// prepareBind binds a socket to the device, if one is named. Of the two options,
// only that of the socket's IP version takes effect.
func prepareBind(fd int, device string) {
	if ifc, err := net.InterfaceByName(device); err == nil {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BOUND_IF, ifc.Index)
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_BOUND_IF, ifc.Index)
	}
}

// linkSpeed is 0: not known.
func linkSpeed(string) int64 { return 0 }
