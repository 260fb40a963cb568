// Command conform is `railyard conform` for the udp transport.
package main

import (
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/examples/udp"
)

func main() { conformance.Main(conformance.Harness{New: udp.Transport}) }
