package handshake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/railtest"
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
	if err := (&Acceptor{Handle: func(context.Context, *Request) {}}).Serve(t.Context(), l); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestServeNeedsAHandler(t *testing.T) {
	l := listen(t)
	if err := new(Acceptor).Serve(t.Context(), l); err == nil || l.Close() == nil {
		t.Errorf("got %v, or the listener was left open", err)
	}
}

// A fickle listener fails before each connection, as often as Serve allows.
type fickle struct {
	net.Listener
	calls int
}

func (l *fickle) Accept() (net.Conn, error) {
	l.calls++
	if l.calls%maxFailures != 0 {
		return nil, fmt.Errorf("the caller gave up before its first stream: %w", net.ErrClosed)
	}
	return l.Listener.Accept()
}

func TestAnAcceptThatFailsForOneCallerIsOutlived(t *testing.T) {
	l := &fickle{Listener: listen(t)}
	serve(t, new(Acceptor), l)
	for range 2 {
		if _, err := Dial(t.Context(), connect(t, l), testKey, testHello); err != nil {
			t.Fatal(err)
		}
	}
}

// A tardy connection reads only when everyone else has done all that they can.
type tardy struct{ net.Conn }

func (c tardy) Read(p []byte) (int, error) {
	time.Sleep(time.Millisecond) // The clock is virtual.
	return c.Conn.Read(p)
}

// refuseOverAbrupt runs an acceptor that refuses everyone, and returns a connection to it.
func refuseOverAbrupt(t *testing.T) net.Conn {
	l := new(railtest.Abrupt).Listen()
	a := &Acceptor{Key: testKey, Self: testHello.To, Handle: func(ctx context.Context, r *Request) {
		r.Refuse(ctx, Refusal{Reason: "not yet", Retry: true})
	}}
	go a.Serve(t.Context(), l) //nolint:errcheck // It ends with the test.
	conn, err := l.Dial(t.Context(), l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	return tardy{conn}
}

func TestEveryNoArrivesThoughCloseDropsWhatIsUnread(t *testing.T) {
	for want, tc := range map[string]struct {
		key [32]byte
		to  Identity
	}{
		"not yet":            {testKey, testHello.To},
		ErrSecret.Error():    {[32]byte{9}, testHello.To},
		ErrWrongPeer.Error(): {testKey, Identity{Rank: 8}},
	} {
		synctest.Test(t, func(t *testing.T) {
			conn, start := refuseOverAbrupt(t), time.Now()
			if _, err := Dial(t.Context(), conn, tc.key, Hello{To: tc.to}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			if _, err := conn.Read(make([]byte, 1)); err == nil || time.Since(start).Round(time.Second) != defaultTimeout {
				t.Errorf("a dialler that stayed read %v after %v", err, time.Since(start))
			}
		})
	}
}

func TestADiallerOfAnotherVersionGetsOurs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := refuseOverAbrupt(t)
		if _, err := io.WriteString(conn, "RLYD\xff\x00\x00\x00"); err != nil {
			t.Fatal(err)
		}
		if _, err := readOpening(conn, challengeSize); err != nil {
			t.Error(err)
		}
	})
}
