package socket

import (
	"errors"
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

func connected(t *testing.T) (FD, net.Conn) {
	near, far := railtest.Connected(t)
	if _, err := Detach(struct{ *net.TCPConn }{near.(*net.TCPConn)}); !errors.Is(err, errors.ErrUnsupported) {
		t.Fatalf("detaching a wrapper gave %v", err)
	}
	fd, err := Detach(near)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { fd.Close() })
	if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); flags&unix.FD_CLOEXEC == 0 || near.Close() == nil {
		t.Error("the descriptor would leak to children, or the connection is still open")
	}
	return fd, far
}

func TestReadsAndWritesTakeTwoPiecesAndNeverBlock(t *testing.T) {
	fd, far := connected(t)
	a, b := make([]byte, 2), make([]byte, 8)
	if n, err := fd.Read(nil, b); n != 0 || err != nil {
		t.Fatalf("reading nothing gave %d, %v", n, err)
	}
	if n, err := fd.Write([]byte("he"), []byte("llo")); n != 5 || err != nil {
		t.Fatalf("wrote %d, %v", n, err)
	}
	if _, err := io.CopyN(far, io.LimitReader(far, 5), 5); err != nil {
		t.Fatal(err)
	}
	if n, err := fd.Read(nil, nil); n != 0 || err != nil {
		t.Fatalf("reading into nothing gave %d, %v", n, err)
	}
	far.Close()
	var (
		n   int
		err error
	)
	for n == 0 && err == nil {
		n, err = fd.Read(a, b)
	}
	if n != 5 || string(a)+string(b[:3]) != "hello" {
		t.Fatalf("read %d bytes into %q and %q, %v", n, a, b, err)
	}
	for err == nil {
		_, err = fd.Read(nil, b)
	}
	if !errors.Is(err, io.EOF) {
		t.Errorf("the end gave %v", err)
	}
}

func TestUndeliveredCountsWhatThePeerHasNoRoomFor(t *testing.T) {
	fd, far := connected(t)
	if _, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD); err != nil {
		testenv.Unavailable(t, "SIOCOUTQNSD: "+err.Error())
	}
	total := 0
	for n := 1; n > 0; total += n {
		var err error
		if n, err = fd.Write(make([]byte, 1<<20), nil); err != nil {
			t.Fatal(err)
		}
	}
	if n := fd.Undelivered(); n <= 0 || n > total {
		t.Errorf("%d of %d bytes are undelivered on a full socket", n, total)
	}
	if _, err := io.CopyN(io.Discard, far, int64(total)); err != nil || fd.Undelivered() != 0 {
		t.Errorf("%d bytes are undelivered after all were read (%v)", fd.Undelivered(), err)
	}
}
