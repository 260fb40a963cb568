package meet

import (
	"context"
	"net"
	"net/netip"
	"slices"
)

// isLocal reports whether an address names this machine.
func isLocal(ctx context.Context, address string) bool {
	host, _, _ := net.SplitHostPort(address)
	named, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // the call that follows reports the error
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(named, func(ip netip.Addr) bool {
		return ip.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
			prefix, _ := netip.ParsePrefix(a.String())
			return prefix.Addr() == ip.Unmap()
		})
	})
}
