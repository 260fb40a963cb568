package tcprail

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
)

const advertiseKey = "advertise"

// resolveAdvertised returns the addresses of a list of hosts and host:ports. A
// port of 0 means that the NAT keeps ports as they are.
func resolveAdvertised(ctx context.Context, list string, ports portRange) ([]netip.AddrPort, error) {
	if list == "" {
		return nil, nil
	}
	items := strings.Split(list, ",")
	if len(items) > maxAdvertised {
		return nil, fmt.Errorf("%w %q: it has %d items; the limit is %d", btl.ErrSetting, advertiseKey, len(items), maxAdvertised)
	}
	var public []netip.AddrPort
	for _, item := range items {
		found, err := resolve(ctx, strings.TrimSpace(item), ports)
		if err != nil {
			return nil, fmt.Errorf("%w %q: %.300q: %w", btl.ErrSetting, advertiseKey, item, err)
		}
		public = append(public, found...)
	}
	return public[:min(len(public), maxAdvertised)], nil
}

var errNotAHost = errors.New("it is not a host or a host:port that a peer could dial, such as 203.0.113.5, [2001:db8::5]:31000 or gateway.example")

func resolve(ctx context.Context, item string, ports portRange) ([]netip.AddrPort, error) {
	host, port := strings.Trim(item, "[]"), 0
	if h, p, err := net.SplitHostPort(item); err == nil {
		host, port = h, parsePort(p)
		if port == 0 {
			return nil, errNotAHost
		}
	}
	if host == "" {
		return nil, errNotAHost
	}
	if port != 0 && ports.first == 0 {
		return nil, fmt.Errorf("a port needs the setting %q too, to say where the NAT sends it", portsKey)
	}
	if port+ports.last-ports.first > math.MaxUint16 {
		return nil, fmt.Errorf("the range of %d ports does not fit above port %d", ports.last-ports.first+1, port)
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var found []netip.AddrPort
	for _, addr := range addrs {
		addr = addr.Unmap()
		if unicast(netip.PrefixFrom(addr, 0)) {
			found = append(found, netip.AddrPortFrom(addr, uint16(port)))
		}
	}
	if len(found) == 0 {
		return nil, errNotAHost
	}
	return found, nil
}

// advertise puts each public address on the card of the first rail that has an
// address of its IP version, or else of the first rail. A NAT that moves ports
// moves the whole range.
func advertise(rails []*rail, public []netip.AddrPort, ports portRange) {
	for _, at := range public {
		alike := func(e endpoint) bool { return !e.advertised && e.addr().Is4() == at.Addr().Is4() }
		r := rails[max(0, slices.IndexFunc(rails, func(r *rail) bool { return slices.ContainsFunc(r.card.endpoints, alike) }))]
		behind := r.card.endpoints[max(0, slices.IndexFunc(r.card.endpoints, alike))]
		e := advertisedAt(at.Addr(), at.Port())
		if e.port == 0 {
			e.port = behind.port
		} else {
			e.port += behind.port - uint16(ports.first)
		}
		r.card.endpoints = append(r.card.endpoints, e)
		r.notes = append(r.notes, fmt.Sprintf("%v is advertised as %v", behind, e))
	}
}
