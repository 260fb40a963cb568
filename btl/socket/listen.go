package socket

import (
	"context"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// Listen listens on a TCP port that, on Linux, is free again once Close has returned.
//
// Closing alone does not give that. A child that the program is starting shares
// the socket until it calls exec, and a job that follows could not have the port.
func Listen(ctx context.Context, lc net.ListenConfig, address string) (net.Listener, error) {
	l, err := lc.Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &listener{TCPListener: l.(*net.TCPListener)}, nil
}

type listener struct {
	*net.TCPListener
	closing sync.Mutex // keeps a second Close from returning before the port is free
}

// Close shuts the socket down through a second descriptor, so that Accept sees
// net.ErrClosed first. With no descriptor to spare, it only closes.
func (l *listener) Close() error {
	l.closing.Lock()
	defer l.closing.Unlock()
	if fd, err := duplicate(l.TCPListener); err == nil {
		defer fd.Close()
		defer unix.Shutdown(int(fd), unix.SHUT_RDWR) //nolint:errcheck // Only Linux does this for a listener.
	}
	return l.TCPListener.Close()
}
