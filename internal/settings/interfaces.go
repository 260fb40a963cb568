package settings

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
)

// HostInterfaces returns this machine's network interfaces that are up and
// have an address, in the system's order.
func HostInterfaces() ([]btl.Interface, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	var up []btl.Interface
	for _, nic := range all {
		if nic.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := nic.Addrs()
		if err != nil {
			continue // it has gone since it was listed
		}
		found := btl.Interface{Name: nic.Name}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				found.Addrs = append(found.Addrs, prefix)
			}
		}
		if len(found.Addrs) > 0 {
			up = append(up, found)
		}
	}
	return up, nil
}

// ChooseInterfaces returns at most btl.MaxRails of a host's interfaces, each
// with the addresses that network rails may use. Unless the user named some,
// a job on one machine gets loopback alone, and any other job gets loopback
// only if there is nothing else.
func (s *Settings) ChooseInterfaces(host []btl.Interface, oneMachine bool) ([]btl.Interface, error) {
	l, err := parseList(s.Text(Interfaces))
	if err != nil {
		return nil, s.Blame(Interfaces, err)
	}
	listed, err := matcher(l.items)
	if err != nil {
		return nil, s.Blame(Interfaces, err)
	}

	if l.only {
		chosen := keep(host, func(name string, a netip.Addr) bool {
			// An IPv6 link-local address means nothing to a peer without a zone.
			return listed(name, a) && (a.IsGlobalUnicast() || a.IsLoopback() || a.Is4() && a.IsLinkLocalUnicast())
		})
		switch {
		case len(chosen) == 0:
			return nil, s.Blame(Interfaces, fmt.Errorf("%q selects no usable address; the interfaces that are up are: %s",
				s.Text(Interfaces), describe(host)))
		case len(chosen) > btl.MaxRails:
			return nil, s.Blame(Interfaces, fmt.Errorf("%q selects %d interfaces; the limit is %d",
				s.Text(Interfaces), len(chosen), btl.MaxRails))
		}
		return chosen, nil
	}

	loopback := keep(host, func(name string, a netip.Addr) bool { return a.IsLoopback() && !listed(name, a) })
	chosen := keep(host, func(name string, a netip.Addr) bool { return a.IsGlobalUnicast() && !listed(name, a) })
	// A job on one machine leaves loopback only when told to, never because it is down.
	loopbackRefused := len(loopback) == 0 && len(keep(host, func(_ string, a netip.Addr) bool { return a.IsLoopback() })) > 0
	if len(chosen) == 0 || oneMachine && !loopbackRefused {
		chosen = loopback
	}
	return chosen[:min(len(chosen), btl.MaxRails)], nil
}

// ExcludedInterfaces returns the items of a list of interfaces to leave out.
func (s *Settings) ExcludedInterfaces() []string {
	if l, err := parseList(s.Text(Interfaces)); err == nil && !l.only {
		return l.items
	}
	return nil
}

// matcher returns a test for whether an address of an interface is among the
// items, which are names, addresses and CIDRs.
func matcher(items []string) (func(name string, a netip.Addr) bool, error) {
	var subnets []netip.Prefix
	for _, item := range items {
		if a, err := netip.ParseAddr(item); err == nil {
			subnets = append(subnets, netip.PrefixFrom(a, a.BitLen()))
		} else if strings.Contains(item, "/") {
			subnet, err := netip.ParsePrefix(item)
			if err != nil {
				return nil, fmt.Errorf("%q is not an interface name or a CIDR such as 10.1.0.0/16 or fd00::/64", item)
			}
			subnets = append(subnets, subnet)
		}
	}
	return func(name string, a netip.Addr) bool {
		return slices.Contains(items, strings.ToLower(name)) ||
			slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Contains(a) })
	}, nil
}

// keep returns the interfaces that have a wanted address, with only those addresses.
func keep(host []btl.Interface, wanted func(name string, a netip.Addr) bool) []btl.Interface {
	var kept []btl.Interface
	for _, nic := range host {
		nic.Addrs = slices.DeleteFunc(slices.Clone(nic.Addrs), func(p netip.Prefix) bool { return !wanted(nic.Name, p.Addr()) })
		if len(nic.Addrs) > 0 {
			kept = append(kept, nic)
		}
	}
	return kept
}

func describe(host []btl.Interface) string {
	if len(host) == 0 {
		return "none"
	}
	var each []string
	for _, nic := range host {
		each = append(each, fmt.Sprint(nic.Name, " ", nic.Addrs))
	}
	return strings.Join(each, ", ")
}
