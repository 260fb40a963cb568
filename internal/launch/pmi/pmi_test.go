package pmi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

// strict fails the test on a write that Slurm would misread.
type strict struct {
	net.Conn
	t *testing.T
}

func (s strict) Write(p []byte) (int, error) {
	if len(p) >= 1024 || bytes.IndexByte(p, '\n') != len(p)-1 {
		s.t.Errorf("a write is not one line of under 1,024 bytes: %q", p)
	}
	return s.Conn.Write(p)
}

func connect(t *testing.T, s *Server) (*Client, <-chan error) {
	t.Helper()
	ours, theirs := net.Pipe()
	served := make(chan error, 1)
	go func() { served <- s.Serve(theirs) }()
	c, err := Open(t.Context(), strict{ours, t})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c, served
}

func TestAnyBytesOfAnyLengthComeBack(t *testing.T) {
	c, served := connect(t, NewServer(1))
	for _, size := range []int{0, 1, 382, 383, 384, 385, 766, 767, 64 << 10} {
		want := bytes.Repeat([]byte(" =\n\x00\xff"), size)[:size]
		if err := c.Put(t.Context(), "k", want); err != nil {
			t.Fatal(err)
		}
		if got, err := c.Get(t.Context(), "k", size); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
	if _, err := c.Get(t.Context(), "k", 1000); err == nil {
		t.Error("a value over the limit was accepted")
	}
	if _, err := c.Get(t.Context(), "absent", 1); err == nil || !strings.Contains(err.Error(), "key_not_found") {
		t.Errorf("a missing key: %v", err)
	}
	if err := errors.Join(c.Finalize(t.Context()), <-served); err != nil {
		t.Error(err)
	}
}

// script is a launcher whose answers are fixed.
type script struct {
	net.Conn
	answers io.Reader
}

func (s script) Read(p []byte) (int, error) { return s.answers.Read(p) }
func (script) Write(p []byte) (int, error)  { return len(p), nil }

func scripted(answers string) Conn {
	conn, _ := net.Pipe()
	return script{conn, strings.NewReader(answers)}
}

const hydraGreeting = "cmd=response_to_init pmi_version=1 pmi_subversion=2 rc=0\n" +
	"cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024\ncmd=my_kvsname kvsname=kvs_1_0\n"

func TestHydrasDialectIsUnderstood(t *testing.T) {
	c, err := Open(t.Context(), scripted(hydraGreeting+"cmd=barrier_out\ncmd=get_result rc=0 msg=success value=zaGk\n"))
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Barrier(t.Context()); err != nil {
		t.Error(err)
	}
	if got, err := c.Get(t.Context(), "k", 2); string(got) != "hi" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNoAnswerIsTrustedAfterOneWasMissed(t *testing.T) {
	s := NewServer(2)
	defer s.Break(io.EOF)
	c, _ := connect(t, s)
	ctx, cancel := context.WithCancel(t.Context())
	c.conn = cancelling{c.conn, cancel}
	if err := c.Barrier(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("Barrier: %v", err)
	}
	if err := c.Put(t.Context(), "k", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("Put: %v", err)
	}
}

type cancelling struct {
	Conn
	cancel func()
}

func (c cancelling) Write(p []byte) (int, error) {
	defer c.cancel()
	return c.Conn.Write(p)
}

func TestBreakFailsTheBarrier(t *testing.T) {
	s := NewServer(2)
	c, _ := connect(t, s)
	go s.Break(errors.New("rank 1 has ended"))
	for range 2 {
		if err := c.Barrier(t.Context()); err == nil || !strings.Contains(err.Error(), "rank_1_has_ended") {
			t.Errorf("Barrier: %v", err)
		}
	}
}

func TestAbortCarriesItsCode(t *testing.T) {
	c, served := connect(t, NewServer(1))
	if err := c.Abort(7); err != nil {
		t.Fatal(err)
	}
	if abort, ok := errors.AsType[*AbortError](<-served); !ok || abort.Code != 7 {
		t.Errorf("got %v", abort)
	}
}

func FuzzClient(f *testing.F) {
	f.Add(hydraGreeting + "cmd=get_result value=maGk\ncmd=get_result value=z\n")
	f.Add(strings.Repeat("x", 2*maxLine))
	f.Fuzz(func(t *testing.T, answers string) {
		c, err := Open(t.Context(), scripted(answers))
		if err != nil {
			return
		}
		if value, _ := c.Get(t.Context(), "k", 8); len(value) > 8 {
			t.Errorf("got %d bytes", len(value))
		}
	})
}

func FuzzServer(f *testing.F) {
	f.Add("cmd=init pmi_version=1\ncmd=put key=k value=a b\ncmd=barrier_in\ncmd=get key=k\ncmd=finalize\n")
	f.Add("cmd=spawn\n")
	f.Fuzz(func(t *testing.T, requests string) {
		var answers bytes.Buffer
		_ = NewServer(1).Serve(struct {
			io.Reader
			io.Writer
		}{strings.NewReader(requests), &answers})
		if bytes.Count(answers.Bytes(), []byte("\n")) > strings.Count(requests, "\n") {
			t.Errorf("more answers than requests: %q", &answers)
		}
	})
}
