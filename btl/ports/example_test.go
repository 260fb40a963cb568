package ports_test

import (
	"fmt"
	"log"
	"net"
	"net/netip"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/ports"
)

// A transport that declares the setting listens on a port of the user's range.
func Example() {
	// The stack does this, with the transport's Settings and RAILYARD_<NAME>_PORTS.
	settings, err := btl.ParseSettings([]btl.Setting{ports.Setting()}, map[string]string{"ports": "40000-40099"})
	if err != nil {
		log.Panic(err)
	}

	allowed, err := ports.Of(&btl.Config{Settings: settings})
	if err != nil {
		log.Panic(err)
	}
	conn, err := ports.Bind(allowed, netip.MustParseAddr("127.0.0.1"), func(at netip.AddrPort) (*net.UDPConn, error) {
		return net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
	})
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	port := conn.LocalAddr().(*net.UDPAddr).Port
	fmt.Println(port >= 40000 && port <= 40099)
	// Output: true
}
