package socket

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestListeningEndsWithCloseThoughAChildHasTheSocket(t *testing.T) {
	first, err := Listen(t.Context(), net.ListenConfig{}, "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	// A child has such a copy of every descriptor between fork and exec.
	inherited, err := duplicate(first.(syscall.Conn))
	if err != nil {
		t.Fatal(err)
	}
	defer inherited.Close()
	accepted := make(chan error)
	go func() {
		_, err := first.Accept()
		accepted <- err
	}()
	if err := first.Close(); err != nil {
		t.Error(err)
	}
	if err := <-accepted; !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept gave %v", err)
	}
	if listening, err := syscall.GetsockoptInt(int(inherited), syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); listening != 0 || err != nil {
		t.Errorf("the child's copy still listens (%v)", err)
	}
}
