package tcprail

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"

	"github.com/railyard-mpi/railyard/btl/ports"
	"github.com/railyard-mpi/railyard/btl/socket"
)

// listen takes a free port of the range.
func listen(ctx context.Context, allowed ports.Range, addr netip.Addr) (net.Listener, error) {
	// The stack does its own probing, striping and failover.
	lc := net.ListenConfig{KeepAlive: -1}
	lc.SetMultipathTCP(false)
	return ports.Bind(allowed, addr, func(at netip.AddrPort) (net.Listener, error) { return socket.Listen(ctx, lc, at.String()) })
}

// portOf returns the range of the one port that a listener has, if it has one.
func portOf(l net.Listener) ports.Range {
	at, _ := netip.ParseAddrPort(l.Addr().String())
	return ports.Range{First: at.Port(), Last: at.Port()}
}

// A tunedListener sets the options of each connection that it accepts.
type tunedListener struct {
	net.Listener
	options options
}

func (l tunedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.options.tune(conn)
	}
	return conn, err
}

// A mergedListener accepts for all the addresses of one interface.
type mergedListener struct {
	listeners []net.Listener
	arrivals  chan arrival
	closed    chan struct{}
	closing   sync.Once
	accepting sync.WaitGroup
}

type arrival struct {
	conn net.Conn
	err  error
}

func merge(listeners []net.Listener) net.Listener {
	if len(listeners) == 1 {
		return listeners[0]
	}
	m := &mergedListener{listeners: listeners, arrivals: make(chan arrival), closed: make(chan struct{})}
	for _, l := range listeners {
		m.accepting.Go(func() { m.forward(l) })
	}
	return m
}

// forward passes errors on too, so it retries only as fast as Accept is called.
func (m *mergedListener) forward(l net.Listener) {
	for {
		conn, err := l.Accept()
		select {
		case m.arrivals <- arrival{conn, err}:
		case <-m.closed:
			if err == nil {
				conn.Close()
			}
			return
		}
	}
}

func (m *mergedListener) Accept() (net.Conn, error) {
	select {
	case a := <-m.arrivals:
		return a.conn, a.err
	case <-m.closed:
		return nil, net.ErrClosed
	}
}

func (m *mergedListener) Addr() net.Addr { return m.listeners[0].Addr() }

func (m *mergedListener) Close() (err error) {
	m.closing.Do(func() {
		close(m.closed)
		for _, l := range m.listeners {
			err = errors.Join(err, l.Close())
		}
		m.accepting.Wait()
	})
	return err
}
