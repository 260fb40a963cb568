package pairing

import (
	"encoding/binary"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// gatewayInterfaces returns the names of the interfaces that a route of any table
// leaves by towards a gateway. It is empty where the kernel will not say.
func gatewayInterfaces() map[string]bool {
	dump, _ := syscall.NetlinkRIB(unix.RTM_GETROUTE, unix.AF_UNSPEC)
	routes, _ := syscall.ParseNetlinkMessage(dump)
	indexes := make(map[int]bool)
	for _, route := range routes {
		attributes, _ := syscall.ParseNetlinkRouteAttr(&route)
		device, gateway := 0, false
		for _, a := range attributes {
			switch a.Attr.Type {
			case unix.RTA_OIF:
				device = int(binary.NativeEndian.Uint32(a.Value))
			case unix.RTA_GATEWAY, unix.RTA_VIA:
				gateway = true
			case unix.RTA_MULTIPATH:
				markHops(a.Value, indexes)
			}
		}
		if gateway {
			indexes[device] = true
		}
	}
	names := make(map[string]bool)
	all, _ := net.Interfaces()
	for _, ifc := range all {
		names[ifc.Name] = indexes[ifc.Index]
	}
	return names
}

// markHops marks the devices in a list of struct rtnexthop.
func markHops(list []byte, indexes map[int]bool) {
	for {
		var hop unix.RtNexthop
		n, err := binary.Decode(list, binary.NativeEndian, &hop)
		if err != nil || int(hop.Len) < n || int(hop.Len) > len(list) {
			return
		}
		indexes[int(hop.Ifindex)] = true
		list = list[hop.Len:]
	}
}
