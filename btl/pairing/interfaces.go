package pairing

import (
	"net/netip"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// GatewaysFirst puts ahead the interfaces through which other subnets are reached,
// so that those are the first to be paired with a peer's on another subnet. A
// container bridge leads to no gateway. Only Linux tells which those are.
func GatewaysFirst(interfaces []btl.Interface) []btl.Interface {
	if len(interfaces) < 2 {
		return interfaces
	}
	gateways := gatewayInterfaces()
	var ahead, behind []btl.Interface
	for _, ifc := range interfaces {
		if gateways[ifc.Name] {
			ahead = append(ahead, ifc)
		} else {
			behind = append(behind, ifc)
		}
	}
	return append(ahead, behind...)
}

// Dialable returns those of an interface's addresses that may be an [Endpoint], up to
// MaxOwn of them. It leaves out any that a peer could not dial, such as a link-local one
// of IPv6.
func Dialable(prefixes []netip.Prefix) []netip.Prefix {
	prefixes = slices.DeleteFunc(slices.Clone(prefixes), func(p netip.Prefix) bool { return !unicast(p) })
	return prefixes[:min(len(prefixes), MaxOwn)]
}
