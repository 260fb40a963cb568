package contract_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// linkFlaws break a stream over TCP, since they need a link that the suite can stand in.
var linkFlaws = []flaw{
	{"keeps its connection through Reset", rule.Reopens, "link-silent", "gave up waiting", sound, func(b *broken) {
		b.overTCP(nil)
		b.reset = func(int) {}
	}},
	{"trusts what it reads", rule.Garbled, "link-garbled", "panic", sound, func(b *broken) {
		b.overTCP(nil)
		b.fail = func(_ int, err error) { panic(err) }
	}},
	{"takes a short read for a failure", rule.Unharmed, "link-trickles", "a few at a time", sound, func(b *broken) {
		b.overTCP(func(n int, err error) error {
			if b.heard.Load() && n < 8 {
				return io.ErrUnexpectedEOF
			}
			return err
		})
	}},
	{"trusts a length", rule.Garbled, "link-damaged", "panic", sound, func(b *broken) {
		b.overTCP(nil)
		b.fail = func(_ int, err error) { panic(err) }
	}},
	{"leaves it to the reader to report a failed write", rule.Room, "link-write-fails", "after a write had failed", sound, func(b *broken) {
		b.overTCP(nil)
		b.fail = func(rank int, err error) {
			if !errors.Is(err, syscall.EPIPE) {
				b.sink.Fail(rank, err)
			}
		}
	}},
	{"shakes hands with one caller at a time", rule.SlowPeer, "link-stalls", "held up", sound, func(b *broken) {
		var callers atomic.Int32
		b.overTCP(nil)
		b.accepting = func() {
			if callers.Inc() == 2 && b.cfg.Rank == 1 {
				time.Sleep(650 * time.Millisecond)
			}
		}
	}},
	{"takes frames for a peer that refuses, and says nothing", rule.FailedDial, "full-failed-dial", "after a dial to a peer that had closed", sound, func(b *broken) {
		b.overTCP(nil)
		b.send = func(int, *btl.Frame) (btl.Result, error) { return btl.Copied, nil }
	}},
	{"parses on from where a reset left off", rule.Sound, "link-resync", "arrived 2 times", sound, func(b *broken) {
		b.overTCP(nil)
		var last func()
		b.frame = func(from int, header, payload []byte) {
			header, payload = bytes.Clone(header), bytes.Clone(payload)
			last = func() { b.sink.Frame(from, header, payload) }
			last()
		}
		b.reset = func(rank int) {
			b.Module.Reset(rank)
			b.polling = sync.OnceFunc(last)
		}
	}},
	{"does not report a handshake that was cut", rule.Room, "link-opening", "Sink.Room or Sink.Fail", sound, func(b *broken) {
		b.overTCP(nil)
		b.fail = func(int, error) {}
	}},
}

// overTCP puts a stream in the place of the reference. If afterRead is not nil, it gives the error of each read.
func (b *broken) overTCP(afterRead func(n int, err error) error) {
	b.open = func(cfg *btl.Config) (btl.Module, error) {
		l, err := new(net.ListenConfig).Listen(b.t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		return stream.New(cfg, stream.Config{
			Listener: hookedListener{l, b},
			Dial: func(ctx context.Context, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if err != nil || afterRead == nil {
					return conn, err
				}
				return hookedConn{conn, afterRead}, nil
			},
		})
	}
}

type hookedListener struct {
	net.Listener
	b *broken
}

func (l hookedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		call(l.b.accepting)
	}
	return conn, err
}

type hookedConn struct {
	net.Conn
	afterRead func(n int, err error) error
}

func (c hookedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.afterRead(n, err)
}

func (c hookedConn) NetConn() net.Conn { return c.Conn }
