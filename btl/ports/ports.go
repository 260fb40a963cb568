// Package ports keeps a transport's listeners within the ports that a firewall lets
// through. The transport declares [Setting], reads it with [Of], and listens with [Bind].
package ports

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/railyard-mpi/railyard/btl"
)

const key = "ports"

// Setting declares the setting "ports", which a user gives as RAILYARD_<NAME>_PORTS.
func Setting() btl.Setting {
	return btl.Setting{Key: key, Usage: "the ports to listen on, as in 40000-40099; any by default"}
}

// A Range is the ports from First to Last. The zero value stands for any port.
type Range struct {
	First, Last uint16
	// start is how far into the range the search begins, so that the ranks of
	// one host do not all try the same ports.
	start uint
}

// Of returns the range that the user has set for a transport that declares [Setting].
// An error wraps [btl.ErrSetting].
func Of(cfg *btl.Config) (Range, error) {
	text := cfg.Settings.Text(key)
	if text == "" {
		return Range{}, nil
	}
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	r := Range{First: parsePort(low), Last: parsePort(high), start: uint(cfg.Rank)}
	if r.First == 0 || r.Last < r.First {
		return Range{}, fmt.Errorf("%w %q: %.40q is not a port from 1 to 65535, or a range such as 40000-40099", btl.ErrSetting, key, text)
	}
	return r, nil
}

// parsePort returns 0 for what is not a port.
func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// Bind calls listen with addr and each port of r in turn, for as long as it fails with
// EADDRINUSE or EACCES, and returns what the last call did. For the zero Range it calls
// once, with port 0. If no port is free, the error wraps [btl.ErrSetting].
func Bind[Socket any](r Range, addr netip.Addr, listen func(netip.AddrPort) (Socket, error)) (Socket, error) {
	if r.First == 0 && r.Last == 0 {
		return listen(netip.AddrPortFrom(addr, 0))
	}
	var none Socket
	if r.First == 0 || r.Last < r.First {
		return none, fmt.Errorf("%w %q: %d-%d is not a range of ports", btl.ErrSetting, key, r.First, r.Last)
	}
	var taken error
	count := uint(r.Last-r.First) + 1
	for i := range count {
		socket, err := listen(netip.AddrPortFrom(addr, r.First+uint16((r.start+i)%count)))
		if !errors.Is(err, syscall.EADDRINUSE) && !errors.Is(err, syscall.EACCES) {
			return socket, err
		}
		taken = err
	}
	return none, fmt.Errorf("%w %q: no port from %d to %d is free, and each rank of a host needs one: %w", btl.ErrSetting, key, r.First, r.Last, taken)
}
