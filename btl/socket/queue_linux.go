package socket

import "golang.org/x/sys/unix"

// queued counts the bytes that the peer has not acknowledged. Loopback loses
// nothing that was sent, so there it is no use waiting for a delayed ack.
func queued(fd int, loopback bool) (int, error) {
	if loopback {
		return unix.IoctlGetInt(fd, unix.SIOCOUTQNSD)
	}
	return unix.IoctlGetInt(fd, unix.SIOCOUTQ)
}
