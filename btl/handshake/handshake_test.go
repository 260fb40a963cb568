package handshake

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	testKey   = [32]byte{1, 2, 3}
	testHello = Hello{From: Identity{Rank: 3, Incarnation: 1}, To: Identity{Rank: 7, Incarnation: 2, Rail: 1}, Serial: 9}
)

// against runs far at the other end of the connection that it returns, and
// gives a function that waits for far's error.
func against(t *testing.T, far func(net.Conn) error) (net.Conn, func() error) {
	near, other := net.Pipe()
	t.Cleanup(func() { near.Close() })
	result := make(chan error, 1)
	go func() {
		defer other.Close()
		result <- far(other)
	}()
	return near, func() error { return <-result }
}

func admitting(ctx context.Context, session *Session) func(net.Conn) error {
	return func(c net.Conn) error {
		r, err := accept(ctx, c, testKey, testHello.To)
		if err != nil {
			return err
		}
		if r.Hello != testHello {
			return errors.New("the hello changed on its way")
		}
		*session, err = r.Admit(ctx, 11)
		return err
	}
}

func TestBothEndsGetOneFreshSession(t *testing.T) {
	seen := map[[32]byte]bool{testKey: true, {}: true}
	for range 3 {
		var theirs Session
		conn, wait := against(t, admitting(t.Context(), &theirs))
		ours, err := Dial(t.Context(), conn, testKey, testHello)
		if err := errors.Join(err, wait()); err != nil {
			t.Fatal(err)
		}
		if ours != theirs || ours.Serial != 11 || seen[ours.Key] {
			t.Fatalf("sessions %v and %v, want one with serial 11 and a new key", ours, theirs)
		}
		seen[ours.Key] = true
	}
}

// A trailer sends a byte more with its nth write, as a hasty peer's kernel would.
type trailer struct {
	net.Conn
	n int
}

func (c *trailer) Write(p []byte) (int, error) {
	c.n--
	if c.n == 0 {
		_, err := c.Conn.Write(append(bytes.Clone(p), '!'))
		return len(p), err
	}
	return c.Conn.Write(p)
}

func TestNothingIsReadPastTheEnd(t *testing.T) {
	conn, wait := against(t, func(c net.Conn) error {
		return admitting(t.Context(), new(Session))(&trailer{c, 2})
	})
	if _, err := Dial(t.Context(), conn, testKey, testHello); err != nil {
		t.Fatal(err)
	}
	if rest, err := io.ReadAll(conn); string(rest) != "!" || err != nil || wait() != nil {
		t.Errorf("after the verdict the dialler read %q, %v", rest, err)
	}

	conn, wait = against(t, func(c net.Conn) error {
		_, err := Dial(t.Context(), &trailer{c, 2}, testKey, testHello)
		return err
	})
	r, err := accept(t.Context(), conn, testKey, testHello.To)
	if err != nil {
		t.Fatal(err)
	}
	var rest [8]byte
	if n, err := conn.Read(rest[:]); string(rest[:n]) != "!" {
		t.Errorf("after the hello the acceptor read %q, %v", rest[:n], err)
	}
	if _, err := r.Admit(t.Context(), 0); err != nil || wait() != nil {
		t.Errorf("the handshake failed: %v", err)
	}
}

func TestBothEndsNameTheFault(t *testing.T) {
	for name, tc := range map[string]struct {
		key  [32]byte
		to   Identity
		want error
	}{
		"secret":      {[32]byte{9}, testHello.To, ErrSecret},
		"rank":        {testKey, Identity{8, 2, 1}, ErrWrongPeer},
		"incarnation": {testKey, Identity{7, 1, 1}, ErrWrongPeer},
		"rail":        {testKey, Identity{7, 2, 0}, ErrWrongPeer},
	} {
		conn, wait := against(t, admitting(t.Context(), new(Session)))
		_, err := Dial(t.Context(), conn, tc.key, Hello{To: tc.to})
		if theirs := wait(); !errors.Is(err, tc.want) || !errors.Is(theirs, tc.want) {
			t.Errorf("wrong %s: the dialler got %v and the acceptor %v, want %v", name, err, theirs, tc.want)
		}
	}
}

// A script is a connection that reads fixed bytes and records what is written.
type script struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.out.Write(p) }
func (*script) SetDeadline(time.Time) error   { return nil }

func TestStrangersAreNamedByTheirFirstBytes(t *testing.T) {
	for first, want := range map[string]error{"G": ErrGarbage, "RLYX": ErrGarbage, "RLYD\x01\x00\x00\x00": ErrVersion, "RL": io.EOF} {
		if _, err := accept(t.Context(), &script{in: strings.NewReader(first)}, testKey, testHello.To); !errors.Is(err, want) {
			t.Errorf("Accept of %q: %v, want %v", first, err, want)
		}
		conn := &script{in: strings.NewReader(first)}
		_, err := Dial(t.Context(), conn, testKey, testHello)
		if !errors.Is(err, want) {
			t.Errorf("Dial of %q: %v, want %v", first, err, want)
		}
		if errors.Is(err, ErrVersion) && !bytes.Equal(conn.out.Bytes(), preamble()) {
			t.Errorf("Dial wrote %q to an acceptor of another version", conn.out.Bytes())
		}
	}
}

// A tap records what is read from a connection.
type tap struct {
	net.Conn
	read bytes.Buffer
}

func (c *tap) Read(p []byte) (int, error) { return io.TeeReader(c.Conn, &c.read).Read(p) }

func TestARecordedHandshakeProvesNothing(t *testing.T) {
	var fromDialler, fromAcceptor tap
	conn, wait := against(t, func(c net.Conn) error {
		fromDialler.Conn = c
		return admitting(t.Context(), new(Session))(&fromDialler)
	})
	fromAcceptor.Conn = conn
	if _, err := Dial(t.Context(), &fromAcceptor, testKey, testHello); err != nil || wait() != nil {
		t.Fatal(err)
	}
	replay := &script{in: &fromDialler.read}
	if _, err := accept(t.Context(), replay, testKey, testHello.To); !errors.Is(err, ErrSecret) {
		t.Errorf("a replayed hello gave %v", err)
	}
	if reply := replay.out.Bytes()[challengeSize:]; !bytes.Equal(reply, make([]byte, verdictSize)) {
		t.Errorf("a stranger was told %x", reply)
	}
	if _, err := Dial(t.Context(), &script{in: &fromAcceptor.read}, testKey, testHello); !errors.Is(err, ErrSecret) {
		t.Errorf("a replayed verdict gave %v", err)
	}
}

func TestTheDiallerSeesWhyItWasRefused(t *testing.T) {
	long := "x" + strings.Repeat("é", MaxReason)
	for sent, want := range map[Refusal]Refusal{
		{"not yet", true}: {"not yet", true},
		{long, false}:     {long[:MaxReason-1], false},
	} {
		conn, wait := against(t, func(c net.Conn) error {
			r, err := accept(t.Context(), c, testKey, testHello.To)
			if err == nil {
				r.Refuse(t.Context(), sent)
			}
			return err
		})
		_, err := Dial(t.Context(), conn, testKey, testHello)
		conn.Close()
		if got, ok := errors.AsType[*Refusal](err); !ok || *got != want || wait() != nil {
			t.Errorf("got %v, want %+v", err, want)
		}
	}
}

func TestAnEndedContextInterruptsTheHandshake(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	conn, wait := against(t, func(c net.Conn) error {
		_, err := accept(t.Context(), c, testKey, testHello.To)
		cancel()
		_, _ = io.Copy(io.Discard, c)
		return err
	})
	if _, err := Dial(ctx, conn, testKey, testHello); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	conn.Close()
	if err := wait(); err != nil {
		t.Error(err)
	}
}

// A timeless connection takes deadlines and ignores them.
type timeless struct{ net.Conn }

func (timeless) SetDeadline(time.Time) error { return nil }

func TestAConnectionThatIgnoresDeadlinesIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		conn, _ := net.Pipe()
		if _, err := Dial(ctx, timeless{conn}, testKey, testHello); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}

func FuzzNoFixedBytesPassForAPeer(f *testing.F) {
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Add(append(preamble(), make([]byte, helloSize+verdictSize)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bytes.NewReader(data)
		if _, err := accept(t.Context(), &script{in: in}, testKey, Identity{}); err == nil || len(data)-in.Len() > helloSize {
			t.Errorf("Accept read %d bytes and returned %v", len(data)-in.Len(), err)
		}
		if _, err := Dial(t.Context(), &script{in: bytes.NewReader(data)}, testKey, Hello{}); err == nil {
			t.Error("Dial succeeded")
		}
	})
}
