package tcprail

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The socket option that bounds the wait for an ack, and its unit.
const ackTimeoutOption, ackTimeoutUnit = unix.TCP_USER_TIMEOUT, time.Millisecond

// prepareBind readies a socket that will be bound to an address and then connected.
// It binds it to the device too, if one is named and the kernel allows it.
func prepareBind(fd int, device string) {
	// Otherwise bind takes a port for this connection alone, and a host has too few.
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
	if device != "" {
		_ = unix.BindToDevice(fd, device)
	}
}

// linkSpeed returns an interface's speed in bytes a second, or 0 if it is not known.
func linkSpeed(name string) int64 {
	text, _ := os.ReadFile(filepath.Join("/sys/class/net", name, "speed"))
	megabits, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || megabits < 0 {
		return 0
	}
	return megabits * 1e6 / 8
}
