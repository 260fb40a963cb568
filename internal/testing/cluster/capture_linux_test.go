package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

// startCapture records every packet of a host. The function that it returns counts
// the bytes so far, and the markers in them.
func startCapture(t *testing.T, h *host) func() (seen, markers int) {
	var (
		fd  int
		err error
	)
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	h.Do(func() {
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(all))
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	// The kernel keeps the packets, so none is lost for want of processor time.
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 256<<20); err != nil {
		t.Fatal(err)
	}
	return func() (seen, markers int) {
		for packet := make([]byte, 128<<10); ; {
			n, err := unix.Read(fd, packet)
			if errors.Is(err, unix.EAGAIN) {
				return seen, markers
			} else if err != nil {
				t.Fatal(err)
			}
			seen += n
			markers += bytes.Count(packet[:n], []byte(marker))
		}
	}
}
