package railtest

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
)

// Each direction of an abrupt connection has room for this many pieces of this size.
const abruptPieces, abruptPieceSize = 16, 16 << 10

// An Abrupt is a network in memory whose connections behave as QUIC's do. The acceptor
// sees one only with its first byte. Closing either end drops all that has not been read,
// in both directions. Closing a listener does that to every connection of its rank, as
// when they share a UDP socket. The zero value is ready for use.
type Abrupt struct {
	mu        sync.Mutex
	listeners []*AbruptListener
}

// An AbruptListener is one rank's place in an [Abrupt] network.
type AbruptListener struct {
	network *Abrupt
	address string
	conns   chan net.Conn
	open    context.Context
	shut    context.CancelFunc
}

// Listen returns a listener with a new address.
func (n *Abrupt) Listen() *AbruptListener {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &AbruptListener{network: n, address: strconv.Itoa(len(n.listeners)), conns: make(chan net.Conn)}
	l.open, l.shut = context.WithCancel(context.Background())
	n.listeners = append(n.listeners, l)
	return l
}

func (n *Abrupt) find(address string) *AbruptListener {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.listeners {
		if l.address == address && l.open.Err() == nil {
			return l
		}
	}
	return nil
}

// Accept returns the next connection whose dialler has written.
func (l *AbruptListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

// Close ends the connections that l has accepted or dialled too.
func (l *AbruptListener) Close() error {
	l.shut()
	return nil
}

// Addr returns the address to dial.
func (l *AbruptListener) Addr() net.Addr { return &net.UnixAddr{Name: l.address} }

// Dial connects to another listener of the network.
func (l *AbruptListener) Dial(_ context.Context, address string) (net.Conn, error) {
	to := l.network.find(address)
	if to == nil {
		return nil, fmt.Errorf("nobody listens at %.20q", address)
	}
	near, nearRelay := net.Pipe()
	far, farRelay := net.Pipe()
	open, shut := context.WithCancel(l.open)
	stop := context.AfterFunc(to.open, shut)
	end := func() {
		stop()
		shut()
		nearRelay.Close()
		farRelay.Close()
	}
	context.AfterFunc(open, end)
	relay(open, nearRelay, farRelay, func() {
		select {
		case to.conns <- abruptConn{far, end}:
		case <-open.Done():
		}
	})
	relay(open, farRelay, nearRelay, func() {})
	return abruptConn{near, end}, nil
}

// relay copies through a buffer, and calls first before it passes on the first byte.
func relay(open context.Context, from, to net.Conn, first func()) {
	pieces := make(chan []byte, abruptPieces)
	go func() {
		defer close(pieces)
		buf := make([]byte, abruptPieceSize)
		for {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			select {
			case pieces <- append([]byte(nil), buf[:n]...):
			case <-open.Done():
				return
			}
		}
	}()
	go func() {
		first = sync.OnceFunc(first)
		for piece := range pieces {
			first()
			if _, err := to.Write(piece); err != nil {
				return
			}
		}
	}()
}

type abruptConn struct {
	net.Conn
	end func()
}

func (c abruptConn) Close() error {
	c.end()
	return c.Conn.Close()
}
