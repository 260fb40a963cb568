package tcp_test

import (
	"fmt"

	"github.com/railyard-mpi/railyard/transports/tcp"
)

func ExampleTransport() {
	for _, s := range tcp.Transport().Settings {
		fmt.Printf("%s = %q\n", s.Key, s.Default)
	}
	// Output:
	// ports = ""
	// advertise = ""
	// unsent_limit = "1 MiB"
	// ack_timeout = "3s"
	// connections = "4"
}
