package tcprail

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/pairing"
	"github.com/railyard-mpi/railyard/btl/ports"
)

const advertiseKey = "advertise"

// resolveAdvertised returns the addresses of a list of hosts and host:ports. A
// port of 0 means that the NAT keeps ports as they are.
func resolveAdvertised(ctx context.Context, list string, allowed ports.Range) ([]netip.AddrPort, error) {
	if list == "" {
		return nil, nil
	}
	items := strings.Split(list, ",")
	if len(items) > pairing.MaxAdvertised {
		return nil, fmt.Errorf("%w %q: it has %d items; the limit is %d", btl.ErrSetting, advertiseKey, len(items), pairing.MaxAdvertised)
	}
	var public []netip.AddrPort
	for _, item := range items {
		found, err := resolve(ctx, strings.TrimSpace(item), allowed)
		if err != nil {
			return nil, fmt.Errorf("%w %q: %.300q: %w", btl.ErrSetting, advertiseKey, item, err)
		}
		public = append(public, found...)
	}
	return public[:min(len(public), pairing.MaxAdvertised)], nil
}

var errNotAHost = errors.New("it is not a host or a host:port that a peer could dial, such as 203.0.113.5, [2001:db8::5]:31000 or gateway.example")

func resolve(ctx context.Context, item string, allowed ports.Range) ([]netip.AddrPort, error) {
	host, port := strings.Trim(item, "[]"), uint64(0)
	if h, p, err := net.SplitHostPort(item); err == nil {
		host = h
		port, err = strconv.ParseUint(strings.TrimSpace(p), 10, 16)
		if err != nil || port == 0 {
			return nil, errNotAHost
		}
	}
	if host == "" {
		return nil, errNotAHost
	}
	if port != 0 && allowed.First == 0 {
		return nil, fmt.Errorf("a port needs the setting %q too, to say where the NAT sends it", ports.Setting().Key)
	}
	if more := uint64(allowed.Last - allowed.First); port+more > math.MaxUint16 {
		return nil, fmt.Errorf("the range of %d ports does not fit above port %d", more+1, port)
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var found []netip.AddrPort
	for _, addr := range addrs {
		addr = addr.Unmap()
		if len(pairing.Dialable([]netip.Prefix{netip.PrefixFrom(addr, 0)})) > 0 {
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
func advertise(rails []*rail, public []netip.AddrPort, allowed ports.Range) {
	for _, at := range public {
		alike := func(e pairing.Endpoint) bool { return !e.Advertised && e.Prefix.Addr().Is4() == at.Addr().Is4() }
		r := rails[max(0, slices.IndexFunc(rails, func(r *rail) bool { return slices.ContainsFunc(r.endpoints, alike) }))]
		behind := r.endpoints[max(0, slices.IndexFunc(r.endpoints, alike))]
		e := pairing.Endpoint{Prefix: netip.PrefixFrom(at.Addr(), 0), Port: at.Port(), Advertised: true}
		if e.Port == 0 {
			e.Port = behind.Port
		} else {
			e.Port += behind.Port - allowed.First
		}
		r.endpoints = append(r.endpoints, e)
		r.notes = append(r.notes, fmt.Sprintf("%v is advertised as %v", behind, e))
	}
}
