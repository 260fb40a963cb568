package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// capture records every packet of its network namespace until its input ends, and
// then prints how many bytes it saw, and how many markers.
func capture() error {
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK, int(all))
	if err != nil {
		return err
	}
	// The kernel keeps the packets, so none is lost for want of processor time.
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 256<<20); err != nil {
		return err
	}
	fmt.Println("capturing")
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	var seen, markers int
	for packet := make([]byte, 128<<10); ; {
		n, err := unix.Read(fd, packet)
		if errors.Is(err, unix.EAGAIN) {
			fmt.Println("captured", seen, markers)
			return nil
		} else if err != nil {
			return err
		}
		seen += n
		markers += bytes.Count(packet[:n], []byte(marker))
	}
}

// startCapture returns a function that ends the capture.
func startCapture(t *testing.T, h *host) func() (seen, markers int) {
	cmd := playing(t, "capture")
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	p := h.start(cmd)
	p.await("capturing\n")
	return func() (seen, markers int) {
		input.Close()
		if _, err := fmt.Sscanf(p.succeed(), "capturing\ncaptured %d %d", &seen, &markers); err != nil {
			t.Fatal(err)
		}
		return seen, markers
	}
}
