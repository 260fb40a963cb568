package netpoll

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/cloudwego/netpoll"
	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl/socket"
)

// lingerLimit bounds the wait of Close for the kernel to deliver what was written.
const lingerLimit = 250 * time.Millisecond

// A connection makes netpoll's safe to close while it is being read and written.
// netpoll's Close frees its buffers whoever is using them, so that comes last.
//
// It has no OnRequest callback: with one, netpoll closes the connection by itself
// when the peer hangs up, and may drop the last bytes. Reads and writes each come
// from one goroutine that may block, as netpoll needs.
type connection struct {
	fd socket.FD

	mu    sync.RWMutex // held for reading while inner is in use
	inner netpoll.Connection
}

// adopt moves a socket from Go's poller to netpoll's.
func adopt(conn net.Conn) (io.ReadWriteCloser, error) {
	fd, err := socket.Detach(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	inner, err := netpoll.NewFDConnection(int(fd)) // If it fails, it has closed fd.
	if err != nil {
		return nil, err
	}
	return &connection{fd: fd, inner: inner}, nil
}

func (c *connection) Read(p []byte) (int, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.inner == nil {
		return 0, net.ErrClosed
	}
	n, err := c.inner.Read(p)
	if err != nil && c.inner.Reader().Len() > 0 {
		n, err = c.inner.Read(p) // The news of the end overtook the last bytes.
	}
	if errors.Is(err, netpoll.ErrEOF) {
		err = io.EOF
	}
	return n, err
}

func (c *connection) Write(p []byte) (int, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.inner == nil {
		return 0, net.ErrClosed
	}
	return c.inner.Write(p)
}

// Close is called once.
func (c *connection) Close() error {
	for start := time.Now(); c.fd.Undelivered() > 0 && time.Since(start) < lingerLimit; {
		time.Sleep(time.Millisecond)
	}
	// The poller takes this for a hang-up, and ends the calls that are blocked.
	// It fails only if there has been one already.
	_ = unix.Shutdown(int(c.fd), unix.SHUT_RDWR)
	c.mu.Lock()
	defer c.mu.Unlock()
	inner := c.inner
	c.inner = nil
	return inner.Close()
}
