package tcprail

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"
)

// options are what the settings ask of every connection. 0 leaves one as it is.
type options struct {
	unsentLimit int
	ackTimeout  time.Duration
}

// tune sets the options. A connection works without them, so a kernel that lacks
// one is no reason to fail.
func (o options) tune(conn net.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	_ = tcp.SetNoDelay(true)
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { o.set(int(fd)) })
	}
}

func (o options) set(fd int) {
	if o.unsentLimit > 0 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, o.unsentLimit)
	}
	if o.ackTimeout > 0 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, ackTimeoutOption, int(max(o.ackTimeout/ackTimeoutUnit, 1)))
	}
}

// A dialer makes a rail's connections leave by that rail.
type dialer struct {
	options
	device  string
	sources []netip.Prefix // none leaves the choice to the kernel

	// loose keeps the next dials from binding to the device. A bound socket hears nothing
	// that comes in by another device, and answers may do that where two devices share a
	// subnet. The link then looks dead, so after each time-out the dialer switches between
	// binding and not binding.
	loose atomic.Bool
}

func (d *dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	nd := net.Dialer{KeepAlive: -1}
	nd.SetMultipathTCP(false)
	source, onLink := d.source(to.Addr())
	loose := d.loose.Load()
	if source.IsValid() {
		device := ""
		if onLink && !loose {
			device = d.device
		}
		nd.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
		nd.Control = func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { prepareBind(int(fd), device) })
		}
	}
	conn, err := nd.DialContext(ctx, "tcp", address)
	if err != nil {
		if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() && onLink {
			d.loose.Store(!loose)
		}
		return nil, err
	}
	d.tune(conn)
	return conn, nil
}

// source returns the rail's address from which to dial to, if there is a choice to
// make, and whether the two share a subnet. If not, the routes pick the device.
func (d *dialer) source(to netip.Addr) (source netip.Addr, onLink bool) {
	for _, p := range d.sources {
		switch from := p.Addr(); {
		case from == to || to.IsLoopback():
			return netip.Addr{}, false
		case onLink || from.IsLoopback() || from.Is4() != to.Is4():
		case p.Contains(to):
			source, onLink = from, true
		case !source.IsValid():
			source = from
		}
	}
	return source, onLink
}
