package handshake

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// serve runs an acceptor that admits everyone, until the test ends.
func serve(t *testing.T, a *Acceptor, l net.Listener) {
	a.Key, a.Self = testKey, testHello.To
	a.Handle = func(ctx context.Context, r *Request) {
		defer r.Conn.Close()
		_, _ = r.Admit(ctx, 0) // The dialler reports a failure.
	}
	done := make(chan error)
	go func() { done <- a.Serve(t.Context(), l) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func connect(t *testing.T, l net.Listener) net.Conn {
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestAThousandSilentConnectionsKeepNoPeerOut(t *testing.T) {
	const silent = 1000
	refusals := make(chan error, silent)
	l := listen(t)
	serve(t, &Acceptor{Timeout: time.Hour, Refused: func(why error) { refusals <- why }}, l)
	oldest := connect(t, l)
	for range silent - 1 {
		connect(t, l)
	}
	if _, err := Dial(t.Context(), connect(t, l), testKey, testHello); err != nil {
		t.Fatal(err)
	}
	if n := len(refusals); n <= silent-defaultMaxPending {
		t.Errorf("%d strangers are still held, beside the peer; the limit is %d", silent-n, defaultMaxPending)
	}
	if why := <-refusals; !errors.Is(why, errEvicted) {
		t.Errorf("a stranger was refused with %v", why)
	}
	if _, err := io.ReadAll(oldest); err != nil {
		t.Errorf("the oldest stranger read %v, want the end", err)
	}
}

func TestASilentConnectionTimesOut(t *testing.T) {
	refusals := make(chan error, 1)
	l := listen(t)
	serve(t, &Acceptor{Timeout: time.Millisecond, Refused: func(why error) { refusals <- why }}, l)
	connect(t, l)
	if why := <-refusals; !errors.Is(why, errSilent) {
		t.Errorf("refused with %v", why)
	}
}

// A starved listener lacks a descriptor for its first few connections.
type starved struct {
	net.Listener
	failures int
}

func (l *starved) Accept() (net.Conn, error) {
	l.failures--
	if l.failures >= 0 {
		return nil, os.NewSyscallError("accept", syscall.EMFILE)
	}
	return l.Listener.Accept()
}

func TestALackOfDescriptorsIsReportedAndOutlived(t *testing.T) {
	stalls := make(chan error, 3)
	l := &starved{listen(t), cap(stalls)}
	serve(t, &Acceptor{Stalled: func(why error) { stalls <- why }}, l)
	if _, err := Dial(t.Context(), connect(t, l), testKey, testHello); err != nil {
		t.Fatal(err)
	}
	if len(stalls) != cap(stalls) || !errors.Is(<-stalls, syscall.EMFILE) {
		t.Error("the stalls were not reported")
	}
}

func TestServeReportsAListenerThatHasGone(t *testing.T) {
	l := listen(t)
	l.Close()
	if err := new(Acceptor).Serve(t.Context(), l); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
