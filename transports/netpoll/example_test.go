package netpoll_test

import (
	"fmt"

	"github.com/railyard-mpi/railyard/transports/netpoll"
)

// The transport stays out of use until RAILYARD_TRANSPORTS or an option names it.
func ExampleTransport() {
	t := netpoll.Transport()
	fmt.Println(t.Name, t.OptIn)
	// Output: netpoll true
}
