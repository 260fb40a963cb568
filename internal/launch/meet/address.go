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

// putFirst returns a launcher's addresses, which have one port, with one more or one of them in front.
func putFirst(addresses []string, ip netip.Addr) []string {
	given, _ := netip.ParseAddrPort(addresses[0])
	first := netip.AddrPortFrom(ip, given.Port()).String()
	return slices.Insert(slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return a == first }), 0, first)
}
