package stream

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig makes the Config of each of a job's ranks.
type rig func(t *testing.T, ranks int) []Config

func overTCP(t *testing.T, ranks int) []Config {
	configs := make([]Config, ranks)
	for i := range configs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		configs[i] = Config{Listener: l, Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}}
	}
	return configs
}

// A wrapped connection hides its type, as one under TLS does.
type wrapped struct{ net.Conn }

func (w wrapped) NetConn() net.Conn { return w.Conn }

type wrappingListener struct{ net.Listener }

func (l wrappingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return wrapped{conn}, err
}

func overWrappedTCP(t *testing.T, ranks int) []Config {
	configs := overTCP(t, ranks)
	for i, c := range configs {
		configs[i].Listener = wrappingListener{c.Listener}
		configs[i].Dial = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := c.Dial(ctx, address)
			return wrapped{conn}, err
		}
	}
	return configs
}

func eventDriven(t *testing.T, ranks int) []Config {
	configs := overTCP(t, ranks)
	for i := range configs {
		drive(&configs[i])
	}
	return configs
}

func drive(cfg *Config) {
	cfg.Engine = func(c net.Conn) (io.ReadWriteCloser, error) { return c, nil }
}

func overAbrupt(_ *testing.T, ranks int) []Config {
	network, configs := new(railtest.Abrupt), make([]Config, ranks)
	for i := range configs {
		l := network.Listen()
		configs[i] = Config{Listener: l, Dial: l.Dial}
	}
	return configs
}

func overTLS(t *testing.T, ranks int) []Config {
	configs := overTCP(t, ranks)
	for i := range configs {
		configs[i].tls = tlsAlways
	}
	return configs
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { l.once.Do(func() { close(l.closed) }); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func overPipes(_ *testing.T, ranks int) []Config {
	listeners := make(map[string]*pipeListener)
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case listeners[address].conns <- far:
			return near, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	configs := make([]Config, ranks)
	for i := range configs {
		l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		listeners[strconv.Itoa(i)] = l
		configs[i] = Config{Listener: l, Dial: dial, Card: []byte(strconv.Itoa(i))}
	}
	return configs
}

func onEveryRig(t *testing.T, test func(*testing.T, rig)) {
	rigs := map[string]rig{
		"tcp": overTCP, "tls": overTLS, "wrapped": overWrappedTCP, "pipe": overPipes, "event-driven": eventDriven, "abrupt": overAbrupt,
	}
	for name, r := range rigs {
		t.Run(name, func(t *testing.T) { test(t, r) })
	}
}

func start(t *testing.T, configs []Config) *railtest.Job {
	modules := make([]btl.Module, len(configs))
	for i, c := range configs {
		var err error
		if modules[i], err = New(railtest.Config(t, i, len(configs), nil), c); err != nil {
			t.Fatal(err)
		}
	}
	return railtest.Start(t, modules...)
}

func note(text string) *btl.Frame { return &btl.Frame{Header: []byte(text)} }

// greet passes a frame each way between ranks 0 and 1, starting with from.
func greet(j *railtest.Job, from int) {
	j.T.Helper()
	for range 2 {
		before := len(j.Ranks[1-from].Log().Frames)
		j.Send(from, 1-from, note("hello"))
		j.Await(1-from, before+1)
		from = 1 - from
	}
}

func firstFailure(j *railtest.Job, rank int) error {
	j.T.Helper()
	j.Until("a failure", func() bool { return len(j.Ranks[rank].Log().Failures) > 0 })
	return j.Ranks[rank].Log().Failures[0]
}

func wantFailures(j *railtest.Job, want ...int) {
	j.T.Helper()
	for rank, n := range want {
		if got := j.Ranks[rank].Log().Failures; len(got) != n {
			j.T.Errorf("rank %d reported the failures %v, want %d", rank, got, n)
		}
	}
}
