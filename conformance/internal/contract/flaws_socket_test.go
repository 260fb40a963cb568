package contract_test

import (
	"errors"
	"net"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// socketFlaws use real sockets, and so real time.
var socketFlaws = []flaw{
	{"listens at an address of its own choice", rule.Interfaces, "config-interfaces", "listens at 127.0.0.1", sound, func(b *broken) {
		b.listen(func(net.Conn) {})
		b.change(func(cfg *btl.Config) { cfg.Node = "" })
		b.changePeers(func(p *btl.Peer) { p.Node = "" })
	}},
	{"does not look at the error of its listener", rule.OpenFails, "open-fails", "too many open files", sound, func(b *broken) { b.listen(func(net.Conn) {}) }},
	{"closes the listener of tcp", rule.Listener, "config-listener", "closed the listener: true", sound, func(b *broken) {
		if b.cfg.Listener != nil {
			b.cfg.Listener.Close()
		}
	}},
	{"connects in AddPeers", rule.Lazy, "reach-lazy", "opened a connection", sound, func(b *broken) {
		l := b.listen(func(net.Conn) {})
		b.changePeers(func(*btl.Peer) {
			if conn, err := new(net.Dialer).DialContext(b.t.Context(), "tcp", l.Addr().String()); err == nil {
				b.t.Cleanup(func() { conn.Close() })
			}
		})
	}},
	{"does not count noise", rule.Refused, "stray-traffic", "Sink.Refused", sound, func(b *broken) { b.listen(func(net.Conn) {}) }},
	{"does not count a stranger", rule.Refused, "stranger-counted", "Sink.Refused", sound, func(b *broken) {
		b.listen(func(net.Conn) {})
		b.refused = func(error) {}
		b.send = func(int, *btl.Frame) (btl.Result, error) { return btl.Copied, nil }
	}},
	{"shakes hands in its accepting goroutine", rule.SilentStranger, "silent-caller", "gave up waiting", sound, func(b *broken) {
		b.listen(func(conn net.Conn) {
			b.job.flag.Store(true)
			defer b.job.flag.Store(false)
			_, _ = conn.Read(make([]byte, 1))
		})
		b.poll = func() bool { return !b.job.flag.Load() && b.Module.Poll() }
	}},
	{"dials its peers one after another", rule.SlowPeer, "silent-peer", "gave up waiting", sound, func(b *broken) {
		b.listen(func(net.Conn) {})
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			result, err := b.Module.Send(rank, f)
			if err != nil {
				b.send = func(int, *btl.Frame) (btl.Result, error) { return btl.Full, nil }
			}
			return result, err
		}
	}},
}

// listen gives the module a socket on loopback, until it closes. One goroutine serves each caller in turn.
func (b *broken) listen(serve func(net.Conn)) net.Listener {
	l, err := new(net.ListenConfig).Listen(b.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	b.closing = func() { l.Close() }
	go func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				_ = conn.SetDeadline(time.Now().Add(time.Minute))
				serve(conn)
				conn.Close()
			}
		}
	}()
	return l
}
