package tcprail

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/socket"
)

const portsKey = "ports"

// A portRange is the ports that a firewall lets through. The zero value stands
// for any port.
type portRange struct {
	first, last int
	// start is how far into the range the search begins, so that the ranks of
	// one host do not all try the same ports.
	start int
}

func parsePorts(text string) (portRange, error) {
	if text == "" {
		return portRange{}, nil
	}
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	r := portRange{first: parsePort(low), last: parsePort(high)}
	if r.first == 0 || r.last < r.first {
		return portRange{}, fmt.Errorf("%w %q: %.40q is not a port from 1 to 65535, or a range such as 40000-40099", btl.ErrSetting, portsKey, text)
	}
	return r, nil
}

// parsePort returns 0 for what is not a port.
func parsePort(text string) int {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// listen takes a free port of the range.
func (r portRange) listen(ctx context.Context, addr netip.Addr) (l net.Listener, err error) {
	// The stack does its own probing, striping and failover.
	lc := net.ListenConfig{KeepAlive: -1}
	lc.SetMultipathTCP(false)
	count := r.last - r.first + 1
	for i := range count {
		l, err = socket.Listen(ctx, lc, netip.AddrPortFrom(addr, uint16(r.first+(r.start+i)%count)).String())
		if r.first == 0 || !errors.Is(err, syscall.EADDRINUSE) && !errors.Is(err, syscall.EACCES) {
			return l, err
		}
	}
	return nil, fmt.Errorf("%w %q: no port from %d to %d is free, and each rank of a host needs one: %w", btl.ErrSetting, portsKey, r.first, r.last, err)
}

// portOf returns the range of the one port that a listener has, if it has one.
func portOf(l net.Listener) portRange {
	at, _ := netip.ParseAddrPort(l.Addr().String())
	return portRange{first: int(at.Port()), last: int(at.Port())}
}
