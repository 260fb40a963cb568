package stream

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl/socket"
)

func TestASocketIsReadableOnlyOnceMuchOfItsFrameHasCome(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer listener.Close()
	sender, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer sender.Close()
	conn, err := listener.Accept()
	must(err)
	fd, err := socket.Detach(conn)
	must(err)
	defer fd.Close()
	readable := func(milliseconds int) bool {
		for {
			if n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, milliseconds); err == nil {
				return n > 0
			}
		}
	}
	const minute = 60_000

	var set lowWaters
	w := &lowWater{fd: fd}
	_, err = sender.Write([]byte{0})
	must(err)
	readable(minute)
	set.note(w, minBatch)
	set.raise()
	if readable(0) {
		t.Error("one byte of a long frame would wake the module")
	}
	set.lower()
	if !readable(0) {
		t.Error("a sweep would not find that byte")
	}
	set.raise()
	_, err = sender.Write(make([]byte, minBatch-1))
	must(err)
	if !readable(minute) {
		t.Error("the end of the frame would not wake the module")
	}
	_, err = fd.Read(make([]byte, minBatch-1), nil)
	must(err)
	set.note(w, 1)
	set.raise()
	if !readable(0) || len(set.partial) != 0 {
		t.Error("the mark has outlasted its frame")
	}
}
